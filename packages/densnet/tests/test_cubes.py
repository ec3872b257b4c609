import numpy as np
import pytest
from ase.io.cube import read_cube
from ase.units import Bohr, Hartree
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import densnet
import sim_data
from densnet.cli import main
from densnet.training.labels import Labels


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
        distances = cdist(points, atoms.positions).min(axis=1)
        plain = distances > (0 if name == "potential" else 1.5)  # nearer voxels hold their means
        values = unit * cube["data"].ravel()[plain]
        assert_allclose(values, function(points[plain]), rtol=1e-3, atol=1e-3)
    assert (folder / "slice.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(FileExistsError):
        densnet.write_cubes(model, atoms, folder)
    with pytest.raises(ValueError, match="wider spacing"):
        densnet.write_cubes(model, atoms, tmp_path / "huge", spacing=1e-4)


@pytest.mark.parametrize("spacing", [0.15, 0.3, 0.6])
def test_a_cube_holds_all_electrons_in_any_orientation(spacing, tmp_path):
    model = densnet.load("ethanethiol")
    atoms = model.example()
    atoms.positions = Rotation.random(None, round(100 * spacing)).apply(atoms.positions)
    densnet.write_cubes(model, atoms, tmp_path / "cubes", spacing=spacing)
    for name, electrons in (("total", 34), ("deformation", 0)):
        with (tmp_path / "cubes" / f"{name}.cube").open() as file:
            found = read_cube(file)["data"].sum() * (spacing / Bohr) ** 3
        assert found == pytest.approx(electrons, abs=0.005)
    assert "model ethanethiol" in (tmp_path / "cubes" / "total.cube").read_text()[:100]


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
