import pkgutil
import shutil
import subprocess
import sys
from dataclasses import replace

import ase
import numpy as np
import pytest
import torch
from ase.build import molecule
from ase.optimize import BFGS
from ase.units import Debye
from numpy.testing import assert_allclose

import densnet
import sim_data
from densnet.model import compiled as compiled_code
from densnet.training.evaluation import score
from densnet.training.labels import Labels
from sim_data.compute import builds


@pytest.mark.parametrize("name", ["ethanol", "ethanethiol", "resorcinol"])
def test_the_shipped_models_on_unseen_trajectories(name, datasets, device):
    labels = Labels.read(datasets.parent / name / "test")
    errors = score(densnet.load(name, device=device), replace(labels, items=labels.items[::4]))
    assert errors["afe"] < 8e-4 and errors["afe_free_atoms"] > 0.05
    assert errors["force_mae"] < 0.3 and errors["dipole_mae"] < 0.02
    assert densnet.model_for(labels.items[0].atoms).card == densnet.load(name).card


def test_polythiophene_holds_on_chains_longer_than_any_it_saw(datasets, device):
    model = densnet.load("polythiophene", device=device)
    assert set(model.card["formulas"]) == {"C4H4S", "C8H6S2", "C12H8S3"}
    labels = Labels.read(datasets.parent / "polythiophene" / "test" / "md-4.zarr")
    errors = score(model, replace(labels, items=labels.items[:1]))  # densities are slow to compare
    assert errors["afe"] < 8e-4 and errors["force_mae"] < 0.45
    misses = [model.predict(item.atoms).dipole - item.dipole for item in labels.items]
    assert len(misses) == 3 and np.linalg.norm(misses, axis=1).mean() / Debye < 0.15


def test_a_long_chain_is_treated_unless_it_touches_itself():
    model = densnet.load("polythiophene")
    forces = model.predict(sim_data.oligothiophene(120)).forces
    assert abs(forces.sum(axis=0)).max() < 1e-3 and abs(forces).max() < 3
    with pytest.raises(densnet.ExtrapolationError, match="distant part of its own"):
        model.predict(sim_data.oligothiophene(14, 2.5))


def test_the_model_beats_density_fitting_in_the_gradients_too(model, datasets, tmp_path):
    pytest.importorskip("pyscf")
    shard = sim_data.open_labels(datasets / "test")[0].isel(sample=[0]).drop_encoding()
    shard.to_zarr(tmp_path / "one.zarr", zarr_format=2, write_empty_chunks=True)
    errors = densnet.evaluate(model, tmp_path / "one.zarr")
    assert errors["afe_valence"] == pytest.approx(errors["afe"] * 26 / 20, rel=1e-4)
    assert 4.9e-3 < errors["afe_fitted"] < 6.6e-3  # the paper's range
    assert errors["dipole_mae_fitted"] < 0.02 and errors["dipole_angle"] < 1
    for name in ("gradient_error", "pbe_xc_mae", "von_weizsaecker_mae"):
        assert errors[name] < 0.5 * errors[f"{name}_fitted"]


def test_the_calculator_relaxes_ethanol_and_never_repeats_an_answer(model, ethanol):
    atoms = ethanol()
    atoms.calc = densnet.Calculator(model)
    first = atoms.get_dipole_moment()
    assert BFGS(atoms, logfile=None).run(fmax=0.01, steps=100)
    assert atoms.get_distance(2, 3) == pytest.approx(0.971, abs=0.004)  # PBE's O-H
    assert_allclose(atoms.get_dipole_moment(), model.predict(atoms).dipole)
    assert not np.allclose(first, atoms.get_dipole_moment(), atol=1e-3)
    atoms.positions[0] = np.nan
    for _ in range(2):
        with pytest.raises(ValueError, match="NaN"):
            atoms.get_potential_energy()


def test_a_prediction_keeps_its_geometry(model, ethanol):
    atoms = ethanol()
    found, nucleus = model.predict(atoms), atoms.positions[[2]].copy()
    atoms.translate([9, 0, 0])
    assert found.density(nucleus) > 1500  # e/A^3 on an oxygen


def changed(atoms, **attributes):
    for name, value in attributes.items():
        setattr(atoms, name, value)
    return atoms


def moved(atoms, atom, to):
    atoms.positions[atom] = to
    return atoms


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: molecule("NH3"), "never saw the element N"),
        (lambda a: changed(a, info={"charge": -2}), "charge -2"),
        (lambda a: a[:-1], "odd number of electrons"),
        (lambda a: changed(a, pbc=True, cell=[5, 5, 5]), "periodic"),
        (lambda a: moved(a, 4, a.positions[0]), "overlap"),
        (lambda a: moved(a, 4, np.nan), "NaN"),
        (lambda a: ase.Atoms(), "no atoms"),
        (lambda a: molecule("CH3OH"), "bonded unlike"),
        (lambda a: molecule("C2H6"), "bonded unlike"),
        (lambda a: molecule("CH3OCH3"), "bonded unlike"),
        (lambda a: moved(a, 3, a.positions[3] * 2), "bonded unlike"),
        (lambda a: changed(a, positions=a.positions * 1.2), "longer bond"),
        (lambda a: a + changed(a.copy(), positions=a.positions + np.array([0, 0, 4])), "another"),
    ],
)
def test_what_cannot_be_treated_is_refused(model, ethanol, spoil, message):
    with pytest.raises(ValueError, match=message):
        model.predict([ethanol(), spoil(ethanol())])


def test_saving_and_damage(model, ethanol, tmp_path):
    model.save(tmp_path / "copy")
    assert sum(file.stat().st_size for file in (tmp_path / "copy").iterdir()) < 5e6
    copy = densnet.load(tmp_path / "copy", device=model.device)
    assert_allclose(copy.predict(ethanol()).forces, model.predict(ethanol()).forces, atol=1e-5)
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "copy")
    weights = tmp_path / "copy" / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        densnet.load(tmp_path / "copy")
    with pytest.raises(FileNotFoundError, match="ethanol"):
        densnet.load("nothing")


@pytest.fixture(scope="module")
def compiled():
    if not shutil.which("g++") or torch.__version__ < "2.16":
        pytest.skip("compiling needs a C++ compiler and torch 2.16")
    return densnet.load("ethanol", extrapolate=True).compile()


@pytest.mark.xdist_group("compiled ethanol")
def test_compiled_code_agrees_at_every_size(compiled, ethanol):
    eager = densnet.load("ethanol", extrapolate=True)
    crowd = sum((ethanol(n, (0, 0, 5.5 * n)) for n in range(5)), ase.Atoms())
    for batch in (
        [ethanol()],
        [molecule("H2")],
        [molecule("H2O")],
        [crowd, *map(ethanol, range(40))],
    ):
        for ours, theirs in zip(compiled.predict(batch), eager.predict(batch), strict=True):
            assert ours.energy == pytest.approx(theirs.energy, abs=1e-4)
            assert_allclose(ours.forces, theirs.forces, atol=2e-4)
            assert_allclose(ours.dipole, theirs.dipole, atol=1e-5)


@pytest.mark.xdist_group("compiled ethanol")
@pytest.mark.parametrize(("copies", "ensemble"), [(1, "nve"), (3, "langevin")])
def test_md_finds_the_build_by_itself_and_follows_eager_md(
    compiled, ethanol, copies, ensemble, monkeypatch
):
    """One molecule has a fixed table of all pairs, and three have a neighbour list."""
    atoms = sum((ethanol(n, (0, 0, 12 * n)) for n in range(copies)), ase.Atoms())
    settings = {"steps": 60, "replicas": 3, "warm_up": 5, "ensemble": ensemble}
    eager = densnet.simulate(densnet.load("ethanol"), atoms, **settings)
    monkeypatch.delenv("DENSNET_COMPILE")
    model = densnet.load("ethanol")
    graph, positions = model.batch([atoms])
    eager_calls = []
    model.network.register_forward_hook(lambda *_: eager_calls.append(1))
    model.compute(graph, positions, True)
    run = densnet.simulate(model, atoms, **settings)
    assert len(eager_calls) == 1
    for name, tolerance in {"positions": 1e-4, "dipole": 1e-4, "total_energy": 2e-4}.items():
        assert_allclose(run[name], eager[name], rtol=0, atol=tolerance)


@pytest.mark.xdist_group("compiled ethanol")
def test_an_untested_torch_loads_the_build_by_the_public_call(compiled, ethanol, monkeypatch):
    batch = [ethanol(n) for n in range(12)]
    expected = compiled.predict(batch)
    monkeypatch.setattr(builds, "_TESTED_TORCH", ())
    monkeypatch.setattr(compiled_code._CACHE, "_loaded", {})
    model = densnet.load("ethanol", extrapolate=True).compile()
    build = model.engine.compiled_for(model.batch(batch)[0])
    assert type(build).__name__ == "AOTICompiledModel"
    for ours, theirs in zip(model.predict(batch), expected, strict=True):
        assert ours.energy == theirs.energy
        assert np.array_equal(ours.forces, theirs.forces)
        assert np.array_equal(ours.dipole, theirs.dipole)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_background_build_goes_where_the_model_looks_for_it(dtype, tmp_path, monkeypatch):
    """The background process is replaced by a direct call, and the compiler by a list."""

    def build_aside(path, write, builder, *arguments):
        write(tmp_path / "network")
        pkgutil.resolve_name(builder)(tmp_path / "network", *arguments)
        wanted.append(path)

    wanted, built = [], []
    monkeypatch.setattr(compiled_code._CACHE, "build_aside", build_aside)
    monkeypatch.setattr(compiled_code._CACHE, "build", lambda path, *_: built.append(path))
    network = densnet.load("ethanol", dtype=dtype).network
    compiled_code.CompiledNetwork(network).build_in_background()
    assert len(built) == 1 and built == wanted


@pytest.mark.skipif(torch.__version__ < "2.16", reason="older torch runs eagerly")
def test_a_long_job_runs_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.delenv("DENSNET_COMPILE")
    monkeypatch.setenv("CXX", str(tmp_path / "missing"))
    monkeypatch.setenv("DENSNET_CACHE", str(tmp_path))
    script = (
        "import densnet; m = densnet.load('ethanol');"
        "assert not m.engine.compiled_for(m.batch([m.example()])[0], calls=10**6);"
        "print(m.predict(m.example()).energy)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "going on without compiled code" in done.stderr
    assert float(done.stdout) < -4000 and not list(tmp_path.iterdir())
