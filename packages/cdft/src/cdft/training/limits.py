"""Fields that need no simulation: a cavity too small for two particles."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sim_data.fields import Fluid, Potential, pairs, potentials

from ..grid import Grid
from ..solver.landscape import Landscape
from .examples import Field

_VOXELS = 14
_WIDEST = 0.415  # the cavity's radius, in diameters at T = 1
_OVERFULL = 0.35  # the share of cavities that are given more than one particle
_HIGHEST = 55.0  # mu_ex / T of the fullest of those


def cavities(fluid: Fluid, temperatures: Sequence[float], count: int, seed: int) -> Iterator[Field]:
    """Cavities with a mean occupancy n, in which mu_ex = -T ln(1 - n) whatever their shape.

    No chemical potential gives n > 1. Such cavities come with a high one, as a lower bound.
    """
    rng, (pair,) = np.random.default_rng(seed), fluid.pairs
    size = float(pairs.diameter(pair, 1.0))
    for _ in range(count):
        temperature = math.exp(rng.uniform(*np.log(temperatures)))
        side = _VOXELS * float(rng.choice([0.235, 0.25]))
        grid, centre = Grid((side,) * 3, side / _VOXELS), potentials.Distance((side / 2,) * 3)
        radius = _WIDEST * size * min(rng.uniform(0.3, 1.4), 1) * min(3 / temperature, 1) ** 0.1
        bump = potentials.Gaussian(temperature * rng.uniform(-3, 5), radius * rng.uniform(0.4, 0.8))
        terms = (
            potentials.Term(centre, potentials.Hard(), radius, -1),
            potentials.Term(centre, bump),
        )
        potential = Potential((side, side, side), terms)
        energy = Landscape.on(grid, potential, temperature, 1, grid.shape).voxel_potential()[0]
        factors = _symmetrised(np.exp(-energy / temperature))
        with np.errstate(divide="ignore"):
            energy = -temperature * np.log(factors)
        if rng.random() < _OVERFULL:
            n = 1.015 + 0.25 * rng.random() ** 2
            excess, susceptibility = min(4 + 500 * (n - 1), _HIGHEST), 0.0
        else:
            n = 1 - 0.003 ** (rng.random() ** 1.5)
            excess, susceptibility = -math.log(1 - n), 1 - n
        activity = n / (factors.sum() * grid.voxel_volume)
        mu = temperature * (math.log(activity) + excess)
        definitions = (potential.to_json(),)
        yield Field(
            grid,
            activity * factors[None],
            energy,
            temperature,
            mu,
            fluid,
            definitions,
            susceptibility,
        )


def _symmetrised(values: np.ndarray) -> np.ndarray:
    """The mean over the symmetries of a cube, which the quadrature keeps only roughly."""
    for axis in range(3):
        values = (values + np.flip(values, axis)) / 2
    return np.mean([values.transpose(order) for order in itertools.permutations(range(3))], axis=0)
