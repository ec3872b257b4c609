import numpy as np
import pytest
from ase.io.cube import read_cube
from ase.units import Bohr, Hartree
from numpy.testing import assert_allclose

import densnet
import sim_data
from densnet.cli import main
from densnet.labels import Labels


def test_ase_reads_the_cubes_back_in_place(model, ethanol, tmp_path):
    atoms, folder = ethanol(0, (5, -3, 1)), tmp_path / "cubes"
    densnet.write_cubes(model, atoms, folder, spacing=0.4, margin=1)
    found = model.predict(atoms)
    for name, function, unit in (
        ("total", found.density, Bohr**-3),
        ("deformation", found.deformation_density, Bohr**-3),
        ("potential", found.electrostatic_potential, Hartree),
    ):
        with (folder / f"{name}.cube").open() as file:
            cube = read_cube(file)
        assert_allclose(cube["spacing"], 0.4 * np.eye(3), atol=1e-5)
        assert_allclose(cube["atoms"].positions, atoms.positions, atol=1e-5)
        points = cube["origin"] + np.indices(cube["data"].shape).reshape(3, -1).T @ cube["spacing"]
        assert_allclose(unit * cube["data"].ravel(), function(points), rtol=1e-3, atol=1e-3)
    assert (folder / "slice.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(FileExistsError):
        densnet.write_cubes(model, atoms, folder)
    with pytest.raises(ValueError, match="wider spacing"):
        densnet.write_cubes(model, atoms, tmp_path / "huge", spacing=1e-4)


def test_the_potential_is_pyscfs(model, datasets):
    kohn_sham = pytest.importorskip("sim_data.labels.kohn_sham")
    label = Labels.read(datasets / "test").items[0]
    atoms, orbitals = label.atoms, label.orbitals
    directions = np.random.default_rng(0).normal(size=(40, 3))
    points = 3.5 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    molecule = kohn_sham.build(atoms.numbers.tolist(), atoms.positions, sim_data.Method())
    integrals = molecule.intor("int1e_grids", grids=points / Bohr)
    nuclei = Bohr / np.linalg.norm(points[:, None] - atoms.positions, axis=2) @ atoms.numbers
    exact = Hartree * (nuclei - 2 * np.einsum("puv,un,vn->p", integrals, orbitals, orbitals))
    found = model.predict(atoms).electrostatic_potential(points)
    assert abs(found - exact).mean() < 0.03 * abs(exact).mean()


def test_the_error_density_is_a_small_part_of_the_deformation(tmp_path):
    pytest.importorskip("pyscf")
    assert main(["cube", "ethanol", "--error", "--spacing", "0.5", "-o", str(tmp_path / "c")]) == 0
    sizes = []
    for name in ("error", "deformation"):
        with (tmp_path / "c" / f"{name}.cube").open() as file:
            sizes.append(abs(read_cube(file)["data"]).sum())
    assert 0 < sizes[0] < 0.01 * sizes[1]
