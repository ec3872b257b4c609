"""What the hybrid functional takes from one pair potential, in units of the particle's size."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor

from sim_data.fields import pairs

from .hard_spheres import VIRIAL
from .weights import REACH, coldness, relative_size

TEMPERATURES = 0.4, 6.0
_DIAMETER = 0.99, 0.017  # of Lennard-Jones: a constant, and the slope in the coldness


@dataclass(frozen=True)
class PairTerms:
    size: float  # over that of Lennard-Jones
    reach: float  # of the kernels, in the fluid's own units
    cohesion: float  # half the integral of the attraction
    diameters: list[float]  # like the next, a power series in the coldness
    second_virial: list[float]

    @classmethod
    @functools.cache
    def of(cls, pair: pairs.Pair) -> Self:
        size, temperature = relative_size(pair), np.geomspace(*TEMPERATURES, 60)
        fit = functools.partial(np.polynomial.polynomial.polyfit, coldness(temperature))
        wider = pairs.diameter(pair, temperature) / size - pairs.diameter(pairs.Mie(), temperature)
        r = np.linspace(0, pair.reach, 2001)
        exact = np.trapezoid(-2 * np.pi * r**2 * np.expm1(-pair(r) / temperature[:, None]), r)
        return cls(
            size,
            max(REACH * size, pair.reach),
            pairs.cohesion(pair) / 2 / size**3,
            (fit(wider, 1) + _DIAMETER).tolist(),
            fit(exact / size**3, 7).tolist(),
        )

    def diameter(self, cold: Tensor) -> Tensor:
        return self.diameters[0] + self.diameters[1] * cold

    def bulk(self, table: Tensor, filled: Tensor, temperature: Tensor) -> Tensor:
        """phi over the squared density: what makes B2 exact, and the learned polynomial."""
        cold, fullness = coldness(temperature), 2.6 * filled - 1
        analytic = VIRIAL * math.pi / 6 * self.diameter(cold) ** 3 + self.cohesion / temperature
        learned = _horner(_horner(table.to(cold).T[..., None].unbind(), cold).unbind(), fullness)
        return (_horner(self.second_virial, cold) - analytic) * (
            1 - filled
        ) ** 3 + 2 * filled * learned


def _horner(coefficients: Sequence[Any], x: Tensor) -> Tensor:
    """A power series, from its lowest term."""
    return functools.reduce(lambda total, lower: total * x + lower, reversed(coefficients))
