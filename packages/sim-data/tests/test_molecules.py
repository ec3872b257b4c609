import ase.io
import numpy as np
import pytest
from ase.build import molecule

import sim_data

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
        (WATER.format("")[:-20], "ASE can read"),
        (WATER.format("").replace("3", "1", 1), "ASE can read"),
        (WATER.format("Charge=2"), r"charge \+2"),
        (WATER.format("multiplicity=3"), "unpaired"),
        (WATER.format('Lattice="5 0 0 0 5 0 0 0 5"'), "periodic"),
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
