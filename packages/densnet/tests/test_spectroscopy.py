import json
import os
import re
import shutil
import subprocess

import ase
import ase.io
import numpy as np
import pandas as pd
import pytest
from ase import units
from ase.build import molecule

import densnet
import sim_data
import spectra
from densnet.cli import main
from densnet.modes.assignment import FACTORS, Composition
from densnet.modes.coordinates import internal_coordinates
from densnet.modes.symmetry import symmetry_counts
from densnet.properties.electrostatics import chelpg_charges
from densnet.properties.isotopes import substituted
from densnet.report.page import write_page


@pytest.fixture(scope="module")
def model():
    return densnet.load("ethanol")


@pytest.fixture(scope="module")
def conformers(model):
    return densnet.ensemble(model, model.example(), 300)


@pytest.mark.parametrize(
    "smiles", ["CC(=O)NC", "C=C=C", "CC#CC", "C#N", "c1ccsc1", "C1CC1", "CS(=O)(=O)N", "N", "Cl"]
)
def test_the_coordinates_span_just_the_vibrations(smiles):
    atoms = sim_data.from_smiles(smiles)
    gradients = [each.gradient for each in internal_coordinates(atoms)]
    rigid = 5 if smiles in ("C#N", "Cl") else 6
    assert np.linalg.matrix_rank(gradients, 0.02) == 3 * len(atoms) - rigid


def test_ethanol_has_the_assignments_of_the_textbooks(conformers):
    modes = conformers.modes[0]
    names = [re.match(r"(.*?) \d+%", text)[1] for text in modes.assignment.values]
    assert names[-1] == "O-H stretch" and {*names[:2]} == {"O-H torsion", "CH3 torsion"}
    assert all(re.fullmatch("CH[23] (anti)?symmetric stretch", name) for name in names[-6:-1])
    np.testing.assert_allclose(modes.share.sum("motion"), 1)
    # The gas absorbs at 3660 to 3676 cm^-1, and ethanol did not enter the scale factors.
    assert modes.fundamental[-1] == pytest.approx(3660, abs=25)


def test_one_factor_for_all_kinds_scales_every_wavenumber(conformers):
    modes, kinds = conformers.modes[0], json.loads(FACTORS.read_bytes())["factors"]
    scaled = Composition(modes).scaled(dict.fromkeys(kinds, 0.9))
    np.testing.assert_allclose(scaled, 0.9 * modes.wavenumber, rtol=1e-6)


def test_another_theory_gets_no_fundamentals(model):
    other = densnet.load("ethanol")
    other.card = model.card | {"theory": {"functional": "b3lyp", "basis": "aug-cc-pvdz"}}
    assert densnet.vibrations(other, model.example()).fundamental.isnull().all()


@pytest.mark.parametrize(
    ("name", "counts"),
    [("H2O", (2, 2)), ("CH4", (12, 12)), ("C6H6", (12, 12)), ("H2O2", (2, 0)), ("C2H2", (2, 2))],
)
def test_the_orders_of_point_groups(name, counts):
    atoms = molecule(name)
    atoms.rotate(37, (1, 2, 3))
    assert symmetry_counts(atoms) == counts


def test_a_deuterium_lowers_the_symmetry():
    assert symmetry_counts(substituted(molecule("CH4"), ["1=D"])) == (3, 3)


def test_the_entropy_of_water_is_the_measured_one():
    water = densnet.vibrations(densnet.load("organics"), molecule("H2O"))
    found, joule = densnet.thermochemistry(water), units.J / units.mol
    assert found.entropy / joule == pytest.approx(188.8, abs=0.6)
    assert found.heat_capacity / joule == pytest.approx(33.6, abs=0.3)


def test_gauche_ethanol_counts_twice(conformers):
    assert len(conformers.populations) == 2
    gauche, trans = (symmetry_counts(atoms)[1] for atoms in conformers.geometries)
    assert (gauche, trans) == (0, 1) and 0.55 < conformers.populations[0] < 0.72
    area = conformers.spectrum("harmonic", 4).integrate("wavenumber")
    totals = [modes.intensity.sum() for modes in conformers.modes]
    assert area == pytest.approx(conformers.populations @ totals, rel=5e-3)


@pytest.mark.parametrize(("text", "heavy"), [("OH=D", 1), ("ch=d", 5), ("H=2H", 6), ("1=13C", 1)])
def test_isotopes(model, text, heavy):
    gains = substituted(model.example(), [text]).get_masses() - model.example().get_masses()
    assert sorted(gains.round())[::-1] == [1] * heavy + [0] * (9 - heavy)


@pytest.mark.parametrize("text", ["NH=D", "0=D", "C=C", "99=D", "D", "O=13C", "C=99C"])
def test_a_substitution_that_does_not_fit_is_refused(model, text):
    with pytest.raises(ValueError, match=r"matches no|isotope"):
        substituted(model.example(), [text])


def test_a_pair_of_starts_gives_every_mode_its_thermal_energy(conformers):
    starts = densnet.thermal_starts(conformers, 2, 1e-3, seed=3)
    modes = next(m for m in conformers.modes if np.array_equal(m.positions, starts[0].positions))
    speeds = [np.tensordot(modes.displacement.values, each.get_momenta()) for each in starts]
    np.testing.assert_allclose(np.square(speeds).mean(axis=0) / 2, units.kB * 300, rtol=1e-4)


def test_in_the_cold_a_pair_gives_the_harmonic_area(model):
    cold = densnet.ensemble(model, model.example(), 1)
    run = densnet.simulate(model, densnet.thermal_starts(cold, 2, 1.0), 1, 300, 1.0, 2, warm_up=0)
    band = spectra.infrared(run.dipole).sel(wavenumber=slice(3400, 4100))
    assert band.integrate("wavenumber") == pytest.approx(
        cold.modes[0].intensity[-1].item(), rel=0.02
    )


def test_equipartition_gives_the_harmonic_areas_from_the_wrong_energies(model):
    cold = densnet.ensemble(model, model.example(), 1)
    starts = densnet.thermal_starts(cold, 8, 1.0)
    for atoms, factor in zip(starts, np.linspace(0.8, 1.8, 8), strict=True):
        atoms.set_momenta(factor * atoms.get_momenta())
    run = densnet.simulate(model, starts, 1, 360, 1.0, 8, warm_up=0, frame_every=3)
    corrected, plain = densnet.thermal_spectrum(run), spectra.infrared(run.dipole)
    for ends in ((600, 2000), (2500, 3350), (3350, 4100)):
        modes, within = cold.modes[0].swap_dims(mode="wavenumber"), {"wavenumber": slice(*ends)}
        exact = modes.intensity.sel(within).sum().item()
        assert corrected.sel(within).integrate("wavenumber") == pytest.approx(exact, rel=0.05)
        assert plain.sel(within).integrate("wavenumber") > 1.3 * exact
    assert (
        corrected.equipartition
        and not densnet.thermal_spectrum(run.isel(replica=[0, 1])).equipartition
    )
    highest = cold.bands(corrected).isel(peak=-1)
    assert highest.assignment.item().startswith("O-H stretch")
    assert highest.area_error < 0.03 * highest.area


@pytest.mark.parametrize("seed", range(2))
def test_point_charges_are_recovered_from_their_potential(seed):
    atoms, charges = molecule("CH3COF"), np.random.default_rng(seed).normal(size=7)
    charges -= charges.mean()

    def potential(points):
        return 14.399645 / np.linalg.norm(points[:, None] - atoms.positions, axis=2) @ charges

    found = chelpg_charges(atoms.numbers, atoms.positions, potential)
    np.testing.assert_allclose(found, charges, atol=1e-5)


def test_the_multipoles_give_the_distant_potential(model):
    found, rng = model.predict(atoms := model.example()), np.random.default_rng(0)
    directions = rng.normal(size=(20, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    near, far = (atoms.get_center_of_mass() + side * 15 * directions for side in (1, -1))
    even = (found.electrostatic_potential(near) + found.electrostatic_potential(far)) / 2
    expected = np.einsum("ni,ij,nj->n", directions, found.quadrupole, directions)
    np.testing.assert_allclose(even * 15**3 / 14.399645, expected, atol=0.04)


def test_charges_and_the_surface(model):
    atoms = model.example()
    atoms.calc = densnet.Calculator(model, charges="esp")
    found = model.predict(atoms)
    np.testing.assert_allclose(atoms.get_charges() @ atoms.positions, found.dipole, atol=0.02)
    points, potential = found.surface(0.002)
    np.testing.assert_allclose(found.density(points) * units.Bohr**3, 0.002, rtol=0.01)
    nearest = np.linalg.norm(atoms.positions - points[potential.argmin()], axis=1).argmin()
    assert atoms[int(nearest)].symbol == "O"


def test_modes_writes_files_that_viewers_read(tmp_path, capsys):
    folder = tmp_path / "modes"
    assert main(["modes", "ethanol", "--isotope", "OH=D", "-o", str(folder)]) == 0
    table = pd.read_csv(folder / "modes.csv")
    assert (
        table.assignment[15].startswith("O-D stretch") and "population" in capsys.readouterr().out
    )
    sections = dict(re.findall(r"\[(.*?)\].*\n([^[]*)", (folder / "modes.molden").read_text()))
    np.testing.assert_allclose(np.array(sections["FREQ"].split(), float), table.iloc[:, 0])
    frames = ase.io.read(sorted((folder / "animations").iterdir())[15], ":")
    lengths = [frame.get_distance(2, 3) for frame in frames]
    assert np.ptp(lengths) > 0.5 and np.ptp([frame.get_distance(0, 1) for frame in frames]) < 0.01
    assert set(pd.read_csv(folder / "spectrum.csv").positions) == {"estimated fundamentals"}


def test_identify_tells_isomers_apart(conformers, tmp_path, capsys):
    spectra.write_spectrum(conformers.spectrum(width=40), tmp_path / "sample.jdx")
    arguments = [str(tmp_path / "sample.jdx"), "COC", "CCO", "-o", str(tmp_path / "out")]
    assert main(["identify", *arguments]) == 0
    assert pd.read_csv(tmp_path / "out" / "ranking.csv").candidate.tolist() == ["CCO", "COC"]


TITLE = "</title></script><script>document.title='run'</script> $data"


@pytest.fixture(scope="module")
def page(model, conformers, tmp_path_factory):
    spectrum, path = conformers.spectrum("harmonic", 50), tmp_path_factory.mktemp("page") / "a.html"
    peaks = conformers.assign(spectra.fit_peaks(spectrum))
    assert peaks.assignment[-1] == "O-H stretch 100%" and peaks.modes[-1] == "0:20 1:20"
    write_page(path, TITLE, spectrum, peaks, conformers, model)
    return path


def test_the_page_keeps_a_title_as_text_and_needs_no_other_file(page):
    text = page.read_text(encoding="utf-8")
    assert TITLE not in text and "&lt;/title&gt;" in text and "default-src 'none'" in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_click_on_a_band_shows_its_mode_in_a_browser(page):
    click = """<script>
    const box = element("spectrum").getBoundingClientRect();
    const clientX = box.left + box.width * xOf(3700) / 1000;
    element("spectrum").dispatchEvent(new MouseEvent("click", {clientX, clientY: box.top + 50}));
    motion.stopAnimate();
    const atoms = motion.getModel().selectedAtoms({});
    const moved = atoms.filter(a => Math.hypot(a.dx, a.dy, a.dz) > 0.5).map(a => a.elem);
    document.body.replaceChildren(`${element("chosen").textContent}; ${moved} moves`);
    </script>"""
    (clicked := page.with_name("b.html")).write_text(page.read_text("utf-8") + click, "utf-8")
    quiet = "background-networking", "component-update", "sync", "quic"
    flags = ["--headless", "--no-first-run", "--enable-unsafe-swiftshader", "--dump-dom"]
    flags += [f"--user-data-dir={page.parent}/profile", *(f"--disable-{each}" for each in quiet)]
    flags += ["--no-sandbox"] * (getattr(os, "geteuid", lambda: 1)() == 0)
    shown = subprocess.run(["chromium", *flags, clicked.as_uri()], capture_output=True, timeout=200)
    assert re.search(r"<body>\d+ cm⁻¹: O-H stretch 100%; H moves", shown.stdout.decode())
