"""What a functional takes from one pair potential, in units of the particle's size."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from sim_data.fields import pairs

from .hard_spheres import VIRIAL
from .weights import REACH, Scalars, relative_size, scaled_beta


class Span(NamedTuple):
    """The temperatures over which the terms are fitted, and how they depend on `scaled_beta`."""

    temperatures: tuple[float, float]
    diameter: tuple[float, float]  # of Lennard-Jones: a constant, and the slope
    centre: float  # of the values of `scaled_beta` that a model is usually trained on
    half_width: float

    def coldness(self, temperature: Any) -> Any:
        """`scaled_beta`, shifted and scaled to about [-1, 1] for these temperatures."""
        return (scaled_beta(temperature) - self.centre) / self.half_width


NARROW = Span((0.4, 6.0), (0.99, 0.017), 0.0, 1.0)  # of the forms on voxel means
WIDE = Span((0.4, 12.0), (0.99, 0.045), -0.45, 1.6)
_KNOWN = 0.52, 11.0
_SHALLOWEST = 0.25


def relative_depth(pair: pairs.Pair) -> float:
    """The depth of the well, relative to that of Lennard-Jones. A repulsive fluid counts as hot."""
    own, usual = (float(pairs.attraction(each, np.zeros(1))[0]) for each in (pair, pairs.Mie()))
    return max(own / usual, _SHALLOWEST)


@dataclass(frozen=True)
class PairTerms:
    size: float  # the diameter, relative to that of Lennard-Jones
    reach: float  # of the kernels, in the fluid's own units
    cohesion: float  # half the integral of the attraction
    diameters: list[float]  # the hard-sphere diameter, as a power series in `scaled_beta`
    second_virial: list[float]  # B2, as a power series in `scaled_beta`
    span: Span
    depth: float  # the unit of the temperature that the learned terms read

    @classmethod
    @functools.cache
    def of(cls, pair: pairs.Pair, span: Span = NARROW, depth: float = 1.0) -> Self:
        size, temperature = relative_size(pair, depth), np.geomspace(*span.temperatures, 60)
        fit = functools.partial(np.polynomial.polynomial.polyfit, scaled_beta(temperature))
        own = temperature / depth
        wider = pairs.diameter(pair, temperature) / size - pairs.diameter(pairs.Mie(), own)
        wider += span.diameter[1] * (scaled_beta(own) - scaled_beta(temperature))
        r = np.linspace(0, pair.reach, 2001)
        exact = np.trapezoid(-2 * np.pi * r**2 * np.expm1(-pair(r) / temperature[:, None]), r)
        return cls(
            size,
            max(REACH * size, pair.reach),
            pairs.cohesion(pair) / 2 / size**3,
            (fit(wider, 1) + span.diameter).tolist(),
            fit(exact / size**3, 7).tolist(),
            span,
            depth,
        )

    def corresponding(self, temperature: Tensor) -> Tensor:
        """The temperature of the corresponding state of Lennard-Jones, as far as ljts knows it."""
        return temperature if self.depth == 1 else (temperature / self.depth).clamp(*_KNOWN)

    def diameter(self, beta: Tensor) -> Tensor:
        return self.diameters[0] + self.diameters[1] * beta

    def bulk(self, table: Tensor, occupancy: Tensor, temperature: Tensor) -> Tensor:
        """The bulk term of phi / rho^2: a part that makes B2 exact, plus the learned polynomial."""
        beta, coldness = (
            scaled_beta(temperature),
            self.span.coldness(self.corresponding(temperature)),
        )
        analytic = VIRIAL * math.pi / 6 * self.diameter(beta) ** 3 + self.cohesion / temperature
        coefficients = _horner(table.to(beta).T[..., None].unbind(), coldness)
        learned = _horner(coefficients.unbind(), 2.6 * occupancy - 1)
        missing = _horner(self.second_virial, beta) - analytic
        return missing * (1 - occupancy) ** 3 + 2 * occupancy * learned


def pair_energy(
    terms: Sequence[PairTerms],
    tables: Tensor,
    n: Scalars[Tensor],
    cross: Tensor,
    occupancy: Tensor,
    temperature: Tensor,
) -> Tensor:
    """The mean field and the bulk term of phi, summed over the pairs of species.

    ``n`` has a row for each species. ``cross[i]`` holds the density of species i, weighted with its
    attraction to each of the other species in turn.
    """
    density, smooth, attraction = n.voxel.unbind(), n.smooth.unbind(), n.attraction.unbind()
    species_pairs, parts = combinations_with_replacement(range(len(density)), 2), []
    for (i, j), own, table in zip(species_pairs, terms, tables, strict=True):
        if i == j:
            mean_field, product = density[i] * attraction[i], smooth[i] * smooth[i]
        else:  # i < j, and cross[i] has no row for i itself
            mean_field = density[i] * cross[j, i] + density[j] * cross[i, j - 1]
            product = 2 * smooth[i] * smooth[j]
        bulk = product * own.bulk(table, occupancy, temperature)
        parts.append(own.size**3 * (own.cohesion / temperature * mean_field + bulk))
    return sum(parts[1:], parts[0])


def _horner(coefficients: Sequence[Any], x: Tensor) -> Tensor:
    """Evaluate a power series whose coefficients begin with the lowest order."""
    return functools.reduce(lambda total, lower: total * x + lower, reversed(coefficients))
