import ase.io
import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.collections import g2
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import sim_data
from sim_data.cli import main

WATER = "3\n{}\nO 0 0 0.119\nH 0 0.763 -0.477\nH 0 -0.763 -0.477\n"


@pytest.mark.parametrize("comment", ["", "water", "7", "i = 1, E = -17.2", "Bob's \"water"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" 0", "\t0").lower(),
        lambda text: "\n" + text + "\n\n",
        lambda text: text.replace("O ", "8 ").replace("H ", "1 "),
    ],
)
def test_xyz_files_as_people_save_them(tmp_path, comment, save):
    frame = save(WATER.format(comment))
    (tmp_path / "water.XYZ").write_bytes((frame + frame.lstrip("\ufeff")).encode())
    frames = sim_data.read_molecules(tmp_path / "water.XYZ")
    assert [atoms.numbers.tolist() for atoms in frames] == [[8, 1, 1]] * 2
    np.testing.assert_allclose(frames[1].positions, molecule("H2O").positions, atol=1e-3)


@pytest.mark.parametrize("suffix", ["traj", "pdb", "extxyz", "json"])
def test_other_formats(tmp_path, suffix):
    ase.io.write(tmp_path / f"water.{suffix}", molecule("H2O"))
    (atoms,) = sim_data.read_molecules(tmp_path / f"water.{suffix}")
    np.testing.assert_allclose(atoms.positions, molecule("H2O").positions, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no geometry"),
        (WATER.format("")[:-20], "counts 3 atoms, but 2 follow"),
        (WATER.format("").replace("3", "1", 1), "line 4 should be a count"),
        (WATER.format("Charge=2"), r"charge \+2"),
        (WATER.format("multiplicity=3"), "unpaired"),
        (WATER.format('Lattice="4 0 0 0 4 0 0 0 4"'), "periodic"),
        (WATER.format("").replace("0.119", "nan"), "NaN"),
        (WATER.format("").replace("-0.763", "0.763"), "overlap"),
        (WATER.format("").replace("O", "N"), "odd number of electrons"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "bad.xyz").write_text(text)
    with pytest.raises(ValueError, match=message):
        sim_data.read_molecules(tmp_path / "bad.xyz")


def test_sampled_geometries_are_thermal_and_seeded():
    pytest.importorskip("tblite")
    first, again = (sim_data.sample_geometries(molecule("H2O"), 20, interval=20) for _ in range(2))
    lengths = [atoms.get_distance(0, 1) for atoms in first]
    assert 0.93 < np.mean(lengths) < 1.0 and 0.01 < np.std(lengths) < 0.06
    np.testing.assert_allclose(first[-1].positions, again[-1].positions, atol=1e-4)


def test_no_hot_molecule_is_taken_for_a_mistake():
    random = np.random.default_rng(0)
    closed = [atoms for atoms in g2 if not atoms.get_initial_magnetic_moments().any()]
    argon = ase.Atoms("Ar4", 1.33 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]))
    chain = ase.Atoms("H6", np.outer(range(6), [0, 0, 1.3]))
    assert len(closed) > 100
    for atoms in (*closed, molecule("C60"), argon, chain, sim_data.oligothiophene(9)):
        for spread in (0, *[0.06] * 5):  # bonds then vary as they do at about 2000 K
            shifts = random.normal(0, spread, (len(atoms), 3))
            sim_data.check_molecule(ase.Atoms(atoms.numbers, atoms.positions + shifts))


@pytest.mark.parametrize("seed", range(20))
def test_a_molecule_in_any_box_of_vacuum_is_made_whole(seed):
    random, whole = np.random.default_rng(seed), sim_data.oligothiophene(1 + seed % 3)
    whole.positions = Rotation.random(None, random).apply(whole.positions) + random.normal(0, 30, 3)
    cell = [*random.uniform(22, 30, 3), *random.uniform(75, 105, 3)]
    boxed = ase.Atoms(whole, cell=cell, pbc=[True, True, seed % 2])
    sim_data.check_molecule(boxed)
    boxed.positions[1::2] += boxed.cell[0]
    with pytest.raises(ValueError, match="isolated_molecule"):
        sim_data.check_molecule(boxed)
    boxed.wrap()
    found = sim_data.isolated_molecule(boxed)
    np.testing.assert_allclose(pdist(found.positions), pdist(whole.positions), atol=1e-9)
    assert boxed.pbc.any() and not found.pbc.any()


@pytest.mark.parametrize(
    "atoms",
    [
        bulk("Si"),
        bulk("Xe"),
        ase.Atoms("C2", [[0, 0, 0], [1.2, 0, 0]], cell=[2.6, 30, 30], pbc=True).repeat((4, 1, 1)),
        ase.Atoms(molecule("C6H6"), cell=[20, 20, 3.6], pbc=True),
        ase.Atoms(molecule("H2O"), cell=[3.1] * 3, pbc=True).repeat(3),
    ],
    ids=["silicon", "xenon", "polymer", "stack", "water"],
)
def test_condensed_matter_is_refused(atoms):
    for check in (sim_data.check_molecule, sim_data.isolated_molecule):
        with pytest.raises(ValueError, match="crystal or a liquid"):
            check(atoms)


def test_every_record_starts_a_trajectory_and_keeps_its_masses(tmp_path):
    pytest.importorskip("tblite")
    (tmp_path / "in.xyz").write_text(
        WATER.format("").replace("H", "D") + "2\n\nH 0 0 0\nF 0 0 0.92\n"
    )
    options = ["-o", str(tmp_path / "out.xyz"), "--interval", "5", "-n"]
    assert main(["geometries", str(tmp_path / "in.xyz"), *options, "1"]) == 1
    assert main(["geometries", str(tmp_path / "in.xyz"), *options, "4"]) == 0
    masses = [atoms.get_masses().sum() for atoms in sim_data.read_molecules(tmp_path / "out.xyz")]
    np.testing.assert_allclose(masses, [20.027, 20.027, 20.006, 20.006], atol=1e-3)


def test_each_input_identifies_a_sampling_job(tmp_path):
    pytest.importorskip("tblite")
    atoms = molecule("H2")
    job = {"atoms": atoms, "count": 1, "interval": 2, "output": tmp_path / "out.xyz"}
    (first,), (again,) = (sim_data.sample_geometries(**job) for _ in range(2))
    np.testing.assert_allclose(again.positions, first.positions, atol=1e-7)
    for change in (
        {"atoms": ase.Atoms(atoms, masses=[2, 2])},
        {"atoms": ase.Atoms("H2", 1.01 * atoms.positions)},
        {"atoms": ase.Atoms("HF", atoms.positions)},
        {"count": 2},
        {"temperature": 600.0001},
        {"interval": 3},
        {"seed": 1},
    ):
        with pytest.raises(FileExistsError):
            sim_data.sample_geometries(**job | change)
