"""Spherical moments and rotational invariants, against closed forms and symmetries."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import spherical_jn

import cace_grid
from cace_grid.spherical import solid_harmonics

CELL = [[3.0, 0, 0], [0.9, 2.8, 0], [-0.7, 0.5, 3.1]]
CHANNELS = (3, 2, 2, 1)


@pytest.fixture
def moments(device):
    module = cace_grid.SphericalMoments(CHANNELS, device=device).double()
    noise = np.random.default_rng(0).normal(size=module.weights.shape)
    module.weights.data += 0.1 * torch.tensor(noise, device=device)
    return module


def tensor(values, device):
    return torch.tensor(np.asarray(values, float), device=device)


def waves(fractions):
    """A field with a few long waves, at fractional coordinates (3, ...)."""
    rng = np.random.default_rng(1)
    orders, phases = rng.integers(-2, 3, (6, 3)), rng.uniform(0, 6, 6)
    return np.cos(2 * np.pi * np.tensordot(fractions, orders.T, (0, 0)) + phases).sum(-1)


def on_grid(shape, device, shift=0.0):
    return tensor(waves((np.indices(shape).T / shape + shift).T), device)


@pytest.mark.parametrize("degree", range(4))
def test_shells_are_spherical_bessel_functions(degree):
    basis = cace_grid.RadialBasis((0.3, 1.0, 2.5))
    k = basis.wavenumbers[basis.wavenumbers < 9]
    exact = spherical_jn(degree, np.outer(basis.radii, k))
    np.testing.assert_allclose(basis.shells(degree)[:, : len(k)] * k**degree, exact, atol=1e-12)


def test_moments_are_means_over_a_shell_in_an_oblique_cell(device):
    module = cace_grid.SphericalMoments(
        (1, 1, 1, 1), cace_grid.RadialBasis((2.0,), 16), device=device
    )
    found = module.double()(on_grid((9, 10, 8), device), tensor(CELL, device))[:, 0, 0, 0]
    heights, weights = np.polynomial.legendre.leggauss(24)
    z, angle = np.meshgrid(heights, np.arange(48) * np.pi / 24, indexing="ij")
    unit = np.array([np.cos(angle) * np.sqrt(1 - z * z), np.sin(angle) * np.sqrt(1 - z * z), z])
    values = waves(np.tensordot(np.linalg.inv(CELL).T, unit, 1)) * weights[:, None] / 96
    harmonics = [h.numpy() for n in range(4) for h in solid_harmonics(n, *torch.tensor(unit))]
    np.testing.assert_allclose(found.numpy(force=True), np.tensordot(harmonics, values), atol=2e-4)


def test_invariants_do_not_depend_on_the_cells_orientation_or_on_the_spacing(moments, device):
    invariants, field = cace_grid.RotationalInvariants(CHANNELS), on_grid((6, 7, 8), device)
    found = invariants(moments(field, tensor(CELL, device)))
    assert len(found) == sum(invariants.counts) == 3 + 7 + 6
    assert (found.flatten(1).std(1) > 1e-6).all()
    mirrored = -np.array(CELL) @ Rotation.random(random_state=0).as_matrix()
    torch.testing.assert_close(invariants(moments(field, tensor(mirrored, device))), found)
    finer = invariants(moments(on_grid((12, 14, 16), device), tensor(CELL, device)))
    torch.testing.assert_close(finer[:, ::2, ::2, ::2], found)


def test_learning_keeps_the_mean_of_a_uniform_field(moments, device):
    found = moments(tensor(np.full((4, 3, 1), 0.7), device), tensor(CELL, device))
    expected = tensor([0.7] * 3 + [0] * (moments.count - 3), device)
    torch.testing.assert_close(found[:, 1, 2, 0], expected)


def test_shifts_interpolate_a_band_limited_field_exactly(device):
    shape, shifts = (6, 7, 8), np.array([[0.25, -0.25, 0.4], [1, 0, -2.5]])
    spectra = cace_grid.shift_spectra(tensor(shifts, device), shape)
    expected = torch.stack([on_grid(shape, device, shift / shape) for shift in shifts])
    torch.testing.assert_close(cace_grid.correlate(on_grid(shape, device), spectra), expected)


@pytest.mark.parametrize("shape", [(3, 4, 4), (2, 3, 5), (4, 3, 1)])
def test_first_and_second_derivatives_match_finite_differences(moments, shape, device):
    spectra = moments.spectra_on(tensor(CELL, device), shape).detach()[2:5]
    field = tensor(np.random.default_rng(0).random(shape), device).requires_grad_()

    def energy(values):
        return cace_grid.correlate_adjoint(cace_grid.correlate(values, spectra).sin(), spectra)

    assert torch.autograd.gradcheck(energy, field, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(energy, field, fast_mode=True)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="degree must be 0 to 3"):
        cace_grid.SphericalMoments((1,) * 5)
    with pytest.raises(ValueError, match="must hold 14 moments"):
        cace_grid.RotationalInvariants((3, 2, 1))(torch.zeros(13, 2, 2, 2))
    with pytest.raises(ValueError, match="cell of shape"):
        cace_grid.wavevectors(torch.ones(3), (4, 4, 4))
