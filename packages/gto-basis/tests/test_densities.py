import numpy as np
import pytest
import torch

from gto_basis import Basis, FreeAtom, OrbitalDensity, Promolecule, becke_quadrature


def pyscf_density(mol, matrix, points):
    from pyscf.dft import numint

    functions = mol.eval_gto("GTOval_sph_deriv1", points, cutoff=1e-30)
    return numint.eval_rho(mol, functions, matrix, xctype="GGA")


def assert_matches(field, points, expected):
    values, gradients = field.with_gradient(points)
    np.testing.assert_allclose(values.cpu(), expected[0], atol=1e-10, rtol=1e-12)
    np.testing.assert_allclose(gradients.cpu(), expected[1:].T, atol=1e-10, rtol=1e-12)


def test_orbital_density_matches_pyscf(molecule, points, device):
    mol = molecule("aug-cc-pvtz")
    random = np.random.default_rng(0)
    orbitals, occupations = random.normal(size=(mol.nao, 7)) / 10, random.uniform(0, 2, size=7)
    positions = torch.tensor(mol.atom_coords(), device=device)
    with torch.device("meta"):
        density = OrbitalDensity(
            Basis.from_pyscf(mol), mol.atom_charges(), positions, orbitals, occupations
        )
        density(points)
    assert_matches(density, points, pyscf_density(mol, orbitals * occupations @ orbitals.T, points))
    assert density([[500.0, 0, 0]]) == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_promolecule_matches_pyscf_atomic_guess(pyscf, molecule, points, device):
    mol = molecule("cc-pvdz")
    matrix = np.asarray(pyscf.scf.hf.init_guess_by_atom(mol))
    basis, numbers = Basis.from_pyscf(mol), mol.atom_charges()
    atoms = {
        number: FreeAtom.from_density_matrix(basis, number, matrix[start:stop, start:stop])
        for number, (_, _, start, stop) in zip(numbers, mol.aoslice_by_atom(), strict=True)
    }
    sad = Promolecule(atoms, numbers, torch.tensor(mol.atom_coords(), device=device))
    assert_matches(sad, points, pyscf_density(mol, matrix, points))
    assert_matches(sad + sad, points, pyscf_density(mol, 2 * matrix, points))
    potential = np.einsum("puv,uv->p", mol.intor("int1e_grids", grids=points[-200:]), matrix)
    np.testing.assert_allclose(sad.potential(points[-200:]).cpu(), potential, rtol=1e-7)


@pytest.mark.parametrize("index", [0, 7, 17])
def test_the_papers_water_labels(pyscf, reference_data, index):
    """Their orbitals and their density fit both give their dipole, in any orientation."""
    stored = np.load(reference_data / "molecules" / "h2o_static.npz")
    numbers, centres = stored["numbers"], stored["positions_angstrom"][index] / 0.52917721
    atoms, positions = list(zip(numbers.tolist(), centres, strict=True)), torch.tensor(centres)
    orbital, fitting = (
        Basis.from_pyscf(pyscf.gto.M(atom=atoms, unit="bohr", basis=name))
        for name in ("aug-cc-pvdz", "aug-cc-pvqz-jkfit")
    )
    grid = becke_quadrature(numbers, positions, 4)
    exact = OrbitalDensity(orbital, numbers, positions, stored["mo_coeff_occupied"][index])
    fit = fitting.expansion(numbers, positions, positions.new_tensor(stored["df_coeff"][index]))
    electrons = grid.weights * exact(grid.points)
    dipole = stored["dipole_debye"][index] / 2.541746
    assert float(electrons.sum()) == pytest.approx(10, abs=1e-5)
    np.testing.assert_allclose(
        numbers @ centres - (electrons @ grid.points).numpy(), dipole, atol=1e-4
    )
    np.testing.assert_allclose(numbers @ centres - fit.dipole().numpy(), dipole, atol=2e-3)
    assert (grid.weights * fit(grid.points) - electrons).abs().sum() < 0.1


@pytest.mark.parametrize(("level", "tolerance"), [(1, 3e-3), (3, 1e-4), (5, 1e-6)])
@pytest.mark.parametrize("seed", [None, 1])
def test_quadrature_integrates_cusps(molecule, device, level, tolerance, seed):
    mol = molecule("sto-3g")
    positions = torch.tensor(mol.atom_coords(), device=device)
    with torch.device("meta"):
        grid = becke_quadrature(mol.atom_charges(), positions, level, seed)
    distances = (grid.points[:, None] - positions).norm(dim=2)
    charges = positions.new_tensor(mol.atom_charges())
    hydrogenic = charges**3 / np.pi * (-2 * charges * distances).exp()
    assert (grid.weights > 0).all()
    np.testing.assert_allclose((grid.weights @ hydrogenic).cpu(), 1, atol=tolerance)


def test_quadrature_holds_beyond_its_nearest_atoms(device):
    steps = np.arange(40)
    helix = np.stack([2.2 * np.cos(steps), 2.2 * np.sin(steps), 1.2 * steps], axis=1)
    positions = torch.tensor(helix, device=device)
    grid = becke_quadrature([6] * 40, positions, level=1, seed=0)
    total = grid.weights @ (-torch.cdist(grid.points, positions).square()).exp().sum(dim=1)
    assert float(total) == pytest.approx(40 * np.pi**1.5, rel=3e-4)


def test_seeds_turn_the_grid_reproducibly():
    first, again, other = (becke_quadrature([8], torch.zeros(1, 3), 0, s) for s in (1, 1, 2))
    assert torch.equal(first.points, again.points)
    assert not torch.allclose(first.points, other.points)
    torch.testing.assert_close(first.points.norm(dim=1), other.points.norm(dim=1))
