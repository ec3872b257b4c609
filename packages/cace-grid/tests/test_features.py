import itertools

import numpy as np
import pytest
import torch

import cace_grid
from cace_grid import Features, Invariants, Stencil

GROUP = [
    (order, mirrored)
    for order in itertools.permutations(range(3))
    for count in range(4)
    for mirrored in itertools.combinations(range(3), count)
]


def random_field(*shape, device="cpu", seed=0):
    return torch.tensor(np.random.default_rng(seed).random(shape), device=device)


def transform(field, order, mirrored):
    return field.permute(0, *(axis + 1 for axis in order)).flip([axis + 1 for axis in mirrored])


def test_the_papers_settings_give_its_15_features_from_123_voxels():
    features = Features()
    assert (features.count, len(features.offsets)) == (15, 123)


@pytest.mark.parametrize("shape", [(7, 8, 9), (2, 1, 5)], ids=["roomy", "thinner than the stencil"])
def test_moments_equal_the_direct_sum(shape, device):
    stencil = Stencil.shells(2.5, 2)
    features = Features(stencil, degree=3, channels=2, device=device)
    field = random_field(2, *shape, device=device)
    moments, values = features.moments(field).cpu().numpy(), field.cpu().numpy()
    for moment, (channel, powers) in zip(moments, features.invariants.moments, strict=True):
        species, radial = divmod(channel, 2)
        expected = sum(
            weight * np.prod(offset**powers) * np.roll(values[species], -offset, (0, 1, 2))
            for offset, weight in zip(stencil.offsets, stencil.weights[radial], strict=True)
        )
        np.testing.assert_allclose(moment, expected, atol=1e-12)


@pytest.mark.parametrize(("degree", "order", "channels"), [(3, 2, 1), (2, 3, 2), (1, 4, 1)])
def test_features_follow_all_48_operations_and_shifts(degree, order, channels, device):
    features = Features(Stencil.shells(2, 1), degree, order, channels, device=device)
    field = random_field(channels, 4, 5, 6, device=device)
    original = features(field)
    assert len(GROUP) == 48
    for operation in GROUP:
        moved = features(transform(field, *operation))
        torch.testing.assert_close(moved, transform(original, *operation))
    torch.testing.assert_close(features(field.roll(2, -1)), original.roll(2, -1))


@pytest.mark.parametrize("degrees", [(3,), (2, 1, 0), (4, 1)])
def test_the_invariants_are_complete_and_independent(degrees):
    """Molien's count: the group average of the character of each symmetric power."""
    invariants = Invariants(degrees, 3)
    totals = np.zeros(3)
    for order, mirrored in GROUP:
        matrix = np.zeros((len(invariants.moments),) * 2)
        for row, (channel, powers) in enumerate(invariants.moments):
            column = invariants.moments.index((channel, tuple(powers[axis] for axis in order)))
            matrix[row, column] = (-1) ** sum(powers[axis] for axis in mirrored)
        a, b, c = (np.trace(np.linalg.matrix_power(matrix, n)) for n in (1, 2, 3))
        totals += a, (a * a + b) / 2, (a**3 + 3 * a * b + 2 * c) / 6
    assert invariants.counts == (totals / 48).tolist()
    values = invariants(random_field(len(invariants.moments), 2000) - 0.5, dim=0)
    assert torch.linalg.matrix_rank(values) == len(invariants.labels)


def test_gradients_batches_and_the_adjoint(device):
    features = Features(Stencil.ball(1.5), 2, device=device)
    fields = random_field(2, 1, 3, 2, 4, device=device).requires_grad_()
    torch.testing.assert_close(features(fields)[1], features(fields[1]))
    # A GPU adds in no fixed order, so two equal calls may differ by rounding.
    assert torch.autograd.gradgradcheck(features, fields[0], fast_mode=True, nondet_tol=1e-10)
    spectra = cace_grid.kernel_spectra(features.offsets, features.kernels, (3, 2, 4))
    moments = random_field(10, 3, 2, 4, device=device, seed=1)
    left = (cace_grid.correlate(fields[0, 0], spectra) * moments).sum()
    right = (cace_grid.correlate_adjoint(moments, spectra) * fields[0, 0]).sum()
    torch.testing.assert_close(left, right)
    adjoint_inputs = moments.requires_grad_(), spectra
    assert torch.autograd.gradcheck(cace_grid.correlate_adjoint, adjoint_inputs, fast_mode=True)


def test_no_tensor_is_made_on_the_default_device(device):
    field = random_field(1, 4, 4, 4, device=device).float()
    with torch.device("meta"):
        result = Features(device=device)(field)
    torch.testing.assert_close(result, Features(device=device)(field))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stencil(np.array([[1, 0, 0], [-1, 0, 0]]), np.ones((1, 2))), "cubic symmetry"),
        (lambda: Stencil(Stencil.ball(1).offsets, np.arange(7.0)[None]), "cubic symmetry"),
        (lambda: Stencil(np.zeros((1, 3)), np.ones((1, 1))), "integers"),
        (lambda: Features()(torch.zeros(4, 4, 4)), r"shape \[..., 1, x, y, z\]"),
        (lambda: Features(degree=-1), "degrees must be 0 or more"),
        (lambda: Features(degree=9, order=6), "products"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
