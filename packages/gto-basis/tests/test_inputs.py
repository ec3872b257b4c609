"""Arrays and lists serve as well as tensors, and voxel means are exact."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gto_basis
from gto_basis import Shell

SHELLS = [Shell.normalised(l, [40.0, 3.0], [0.4, 0.7]) for l in range(4)]
BASIS, ATOMS = gto_basis.Basis({1: SHELLS}), {1: gto_basis.FreeAtom(SHELLS)}
PLACES = np.array([[0.0, 0, 0], [0, 1, 1]])
POINTS, WEIGHTS = np.array([[0.0, 0.1, 0.2], [0, 1, 0.7]]), np.cos(np.arange(32.0))


def results(given):
    numbers, places, points = given(np.array([1, 1])), given(PLACES), given(POINTS)
    expansion = gto_basis.Expansion(places, given(np.ones((2, 4))), given(WEIGHTS.reshape(2, 4, 4)))
    shell = Shell(0, given(WEIGHTS[:2]), given(WEIGHTS[:2]))
    return [
        *gto_basis.becke_quadrature(numbers, places, 0),
        gto_basis.solid_harmonics(points, 2),
        BASIS.expansion(numbers, places, given(WEIGHTS))(points),
        expansion.potential(points),
        expansion.site_values(given(POINTS[:, None])),
        gto_basis.Promolecule(ATOMS, numbers, places).with_gradient(points)[1],
        gto_basis.Promolecule({1: gto_basis.FreeAtom([shell])}, numbers, places)(points),
        gto_basis.OrbitalDensity(BASIS, numbers, places, given(WEIGHTS[:, None]))(points),
    ]


def reversed_view(array):
    view = array[::-1].copy()[::-1]
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("given", [np.array, np.ndarray.tolist, reversed_view])
def test_arrays_and_lists_give_what_tensors_give(given):
    for found, expected in zip(results(given), results(torch.tensor), strict=True):
        assert found.dtype == torch.float64 and torch.equal(found, expected)


def test_whole_numbers_are_positions_too():
    found = gto_basis.becke_quadrature([1, 1], [[0, 0, 0], [0, 1, 1]], 0)
    assert torch.equal(found.weights, gto_basis.becke_quadrature([1, 1], PLACES, 0).weights)


def test_corrected_values_are_the_means_that_quadrature_gives():
    field = BASIS.expansion([1, 1], PLACES, WEIGHTS) + gto_basis.Promolecule(ATOMS, [1, 1], PLACES)
    origin, spacing, shape = np.array([-0.33, -0.21, 0.05]), 0.3, (3, 4, 2)
    centres = origin + spacing * np.indices(shape).reshape(3, -1).T
    nodes, weights = np.polynomial.legendre.leggauss(12)
    within = np.indices((12,) * 3).reshape(3, -1).T
    values = field((centres[:, None] + spacing / 2 * nodes[within]).reshape(-1, 3)).numpy()
    means = values.reshape(len(centres), -1) @ (weights[within] / 2).prod(axis=1)
    found = field(centres) + field.voxel_correction(origin, spacing, shape).flatten()
    assert_allclose(found, means, atol=1e-7)
    assert not field.voxel_correction([50, 0, 0], spacing, shape).any()
