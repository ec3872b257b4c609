import numpy as np
import pytest
import torch

import gto_basis
from gto_basis import Basis, Expansion, Shell


def random_expansion(device, sites=3, lmax=3, seed=0):
    random = np.random.default_rng(seed)
    arrays = (
        random.normal(size=(sites, 3)),
        random.uniform(0.4, 3.0, size=(sites, 2)),
        random.normal(size=(sites, 2, (lmax + 1) ** 2)),
    )
    return [torch.tensor(array, device=device, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("name", ["aug-cc-pvqz-jkfit", "aug-cc-pvdz", "cc-pv5z"])
def test_values_and_gradients_match_pyscf(molecule, points, device, name):
    mol = molecule(name)
    weights = np.random.default_rng(1).normal(size=mol.nao)
    expansion = Basis.from_pyscf(mol).expansion(
        mol.atom_charges(),
        torch.tensor(mol.atom_coords(), device=device),
        torch.tensor(weights, device=device),
    )
    expected = mol.eval_gto("GTOval_sph_deriv1", points, cutoff=1e-30) @ weights
    values, gradients = expansion.with_gradient(points)
    np.testing.assert_allclose(values.cpu(), expected[0], atol=1e-10, rtol=0)
    np.testing.assert_allclose(gradients.cpu(), expected[1:].T, atol=1e-10, rtol=0)
    np.testing.assert_allclose(expansion(points).cpu(), expected[0], atol=1e-10, rtol=0)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-10), (torch.float32, 1e-6)])
def test_compact_tiles_keep_their_digits_at_steep_cores(molecule, device, dtype, error):
    mol, random = molecule("aug-cc-pvdz"), np.random.default_rng(2)
    weights, nuclei = random.normal(size=mol.nao), mol.atom_coords()
    offsets = random.normal(size=(900, 1, 3)) * np.geomspace(1e-4, 2, 900)[:, None, None]
    points = (nuclei + offsets).reshape(-1, 3)
    exact = Basis.from_pyscf(mol).expansion(
        mol.atom_charges(), *(torch.tensor(each, device=device) for each in (nuclei, weights))
    )
    expansion = Expansion(exact.centres, exact.exponents, exact.coefficients.to(dtype))
    values, gradients = expansion.with_gradient(points)
    expected = mol.eval_gto("GTOval_sph_deriv1", points, cutoff=1e-30) @ weights
    for found, wanted in (values, expected[0]), (gradients.T, expected[1:]):
        np.testing.assert_allclose(found.cpu(), wanted, atol=error * abs(wanted).max(), rtol=0)


@pytest.mark.parametrize("l", range(9))
def test_harmonics_match_pyscf_and_e3nn(pyscf, device, l):
    o3 = pytest.importorskip("e3nn.o3")
    vectors = torch.tensor(np.random.default_rng(l).normal(size=(30, 3)) / 2, device=device)
    ours = gto_basis.solid_harmonics(vectors, l)[:, l * l :]
    theirs = o3.spherical_harmonics(l, vectors, normalize=False, normalization="integral")
    torch.testing.assert_close(theirs @ gto_basis.e3nn_to_pyscf(l, device=device).T, ours)

    atom = pyscf.gto.M(atom="He", basis=[[l, [1.0, 1.0]]])
    radial = pyscf.gto.gto_norm(l, 1.0) * (-vectors.square().sum(1, keepdim=True)).exp()
    expected = atom.eval_gto("GTOval_sph", vectors.cpu().numpy())
    np.testing.assert_allclose((ours * radial).cpu(), expected, atol=1e-12)


@pytest.mark.parametrize("lmax", [0, 1, 5])
def test_moments_match_quadrature(device, lmax):
    expansion = Expansion(*(tensor.detach() for tensor in random_expansion(device, lmax=lmax)))
    grid = gto_basis.becke_quadrature([6, 6, 6], expansion.centres, level=5, seed=0)
    charges = grid.weights * expansion(grid.points)
    torch.testing.assert_close(expansion.charge(), charges.sum(), atol=1e-4, rtol=0)
    torch.testing.assert_close(expansion.dipole(), charges @ grid.points, atol=1e-4, rtol=0)


def test_derivatives_match_finite_differences(points, device):
    def outputs(*tensors):
        expansion = Expansion(*tensors)
        values, gradients = expansion.with_gradient(points)
        return values.sum(), gradients.sum(dim=0), expansion.charge(), expansion.dipole()

    assert torch.autograd.gradcheck(outputs, random_expansion(device), fast_mode=True)


def test_zero_coefficients_still_get_derivatives(points, device):
    centres, exponents, coefficients = random_expansion(device)
    zeros = torch.zeros_like(coefficients, requires_grad=True)
    gradients = [
        torch.autograd.grad(Expansion(centres, exponents, c)(points).sum(), c)
        for c in (zeros, coefficients)
    ]
    torch.testing.assert_close(*gradients)


def test_screening_changes_nothing_on_a_long_chain(device):
    centres, exponents, coefficients = (t.detach() for t in random_expansion(device, sites=60))
    centres[:, 0] += 4 * torch.arange(60, device=device)
    points = np.random.default_rng(0).uniform([-40, -3, -3], [400, 3, 3], size=(9000, 3))
    expansion = Expansion(centres, exponents, coefficients)
    unscreened = expansion.site_values(centres.new_tensor(points).expand(60, -1, -1)).sum(dim=0)
    torch.testing.assert_close(expansion(points), unscreened, atol=1e-12, rtol=0)
    assert expansion(points[:0]).shape == (0,)


def test_every_tensor_follows_its_input_device(points):
    tensors = random_expansion("cpu")
    with torch.device("meta"):
        values, gradients = Expansion(*tensors).with_gradient(points)
    assert values.isfinite().all() and gradients.isfinite().all()


def test_bad_input_is_named(device):
    centres, exponents, coefficients = random_expansion(device)
    with pytest.raises(ValueError, match=r"got \[3, 3\], \[3, 2\] and \[3, 2, 5\]"):
        Expansion(centres, exponents, coefficients[..., :5])
    with pytest.raises(ValueError, match="positive"):
        Expansion(centres, -exponents, coefficients)([[0, 0, 0]])
    with pytest.raises(ValueError, match="NaN"):
        Expansion(centres, exponents, coefficients)([[0, 0, np.nan]])
    with pytest.raises(ValueError, match=r"\[n, 3\]"):
        Expansion(centres, exponents, coefficients)([0, 0, 0])
    with pytest.raises(ValueError, match="no element 8"):
        Basis({1: [Shell.normalised(0, [1.0])]}).size([8])


def test_close_points_far_from_the_origin_match_pyscf(molecule, device):
    """They take the route that is written about the middle of each tile."""
    mol, random = molecule("cc-pvtz"), np.random.default_rng(2)
    weights, points = random.normal(size=mol.nao), random.uniform(-3, 4, size=(5000, 3))
    centres = torch.tensor(mol.atom_coords() + 500, device=device)
    expansion = Basis.from_pyscf(mol).expansion(
        mol.atom_charges(), centres, centres.new_tensor(weights)
    )
    expected = mol.eval_gto("GTOval_sph", points, cutoff=1e-30) @ weights
    np.testing.assert_allclose(expansion(points + 500).cpu(), expected, atol=1e-10, rtol=0)


def test_the_potential_matches_pyscf(pyscf, molecule, points, device):
    mol = molecule("aug-cc-pvqz-jkfit")
    weights, points = np.random.default_rng(1).normal(size=mol.nao), points[-60:]
    centres = torch.tensor(mol.atom_coords(), device=device)
    expansion = Basis.from_pyscf(mol).expansion(
        mol.atom_charges(), centres, centres.new_tensor(weights)
    )
    expected = weights @ pyscf.gto.intor_cross(
        "int2c2e", mol, pyscf.gto.fakemol_for_charges(points)
    )
    np.testing.assert_allclose(expansion.potential(points).cpu(), expected, atol=1e-9, rtol=0)


def test_blurring_is_the_convolution_with_a_gaussian(device):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(2, 3)), rng.uniform(0.4, 3, (2, 3)), rng.normal(size=(2, 3, 16))
    field = gto_basis.Expansion(*(torch.tensor(each, device=device) for each in arrays))
    points, weights = gto_basis.becke_quadrature([6, 6], field.centres, 3)
    places = torch.tensor(rng.normal(0, 2, (5, 3)), device=device)
    exact = (-0.2 * torch.cdist(places, points) ** 2).exp() @ (weights * field(points))
    torch.testing.assert_close(field.blurred(0.2)(places), exact, atol=1e-4, rtol=1e-4)
