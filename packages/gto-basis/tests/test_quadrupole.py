import numpy as np
import pytest
import torch

import gto_basis


@pytest.mark.parametrize("lmax", range(4))
def test_the_quadrupole_is_the_integral_on_a_lattice(lmax):
    rng, origin = np.random.default_rng(lmax), np.array([0.3, -0.2, 0.5])
    parts = rng.normal(size=(3, 3)) / 2, rng.uniform(0.8, 1.6, (3, 2))
    coefficients = rng.normal(size=(3, 2, (lmax + 1) ** 2))
    field = gto_basis.Expansion(*map(torch.tensor, (*parts, coefficients)))
    points = 0.4 * (np.indices((33,) * 3).reshape(3, -1).T - 16.0)
    second = (points - origin).T * field(points).numpy() @ (points - origin) * 0.4**3
    exact = (3 * second - second.trace() * np.eye(3)) / 2
    np.testing.assert_allclose(field.quadrupole(origin), exact, atol=1e-4)
