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
from .weights import REACH, relative_size, scaled_beta

TEMPERATURES = 0.4, 6.0
_DIAMETER = 0.99, 0.017  # of Lennard-Jones: a constant, and the slope in `scaled_beta`


@dataclass(frozen=True)
class PairTerms:
    size: float  # the diameter, relative to that of Lennard-Jones
    reach: float  # of the kernels, in the fluid's own units
    cohesion: float  # half the integral of the attraction
    diameters: list[float]  # the hard-sphere diameter, as a power series in `scaled_beta`
    second_virial: list[float]  # B2, as a power series in `scaled_beta`

    @classmethod
    @functools.cache
    def of(cls, pair: pairs.Pair) -> Self:
        size, temperature = relative_size(pair), np.geomspace(*TEMPERATURES, 60)
        fit = functools.partial(np.polynomial.polynomial.polyfit, scaled_beta(temperature))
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

    def diameter(self, beta: Tensor) -> Tensor:
        return self.diameters[0] + self.diameters[1] * beta

    def bulk(self, table: Tensor, occupancy: Tensor, temperature: Tensor) -> Tensor:
        """The bulk term of phi / rho^2: a part that makes B2 exact, plus the learned polynomial."""
        beta, scaled_occupancy = scaled_beta(temperature), 2.6 * occupancy - 1
        analytic = VIRIAL * math.pi / 6 * self.diameter(beta) ** 3 + self.cohesion / temperature
        learned = _horner(
            _horner(table.to(beta).T[..., None].unbind(), beta).unbind(), scaled_occupancy
        )
        return (_horner(self.second_virial, beta) - analytic) * (
            1 - occupancy
        ) ** 3 + 2 * occupancy * learned


def _horner(coefficients: Sequence[Any], x: Tensor) -> Tensor:
    """Evaluate a power series whose coefficients begin with the lowest order."""
    return functools.reduce(lambda total, lower: total * x + lower, reversed(coefficients))
