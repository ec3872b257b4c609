"""What a fluid is made of: its species, and the pair potentials between them."""

import dataclasses
import itertools
import json
import math
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

LONGEST_CUTOFF = 3.2
_MOST_SPECIES = 8
_DIAMETERS = 0.75, 1.3
_CORE = 20.0  # the lowest energy with which a table may begin
_CLOSEST = 0.4  # potentials are held constant below this distance
_RADII = np.linspace(_CLOSEST, LONGEST_CUTOFF, 5601)


@dataclass(frozen=True)
class Mie:
    """C epsilon ((sigma / r)^n - (sigma / r)^m), of depth epsilon, shifted to 0 at ``cutoff``.

    The cutoff is in units of ``sigma``. The defaults give Lennard-Jones.
    """

    n: float = 12.0
    m: float = 6.0
    epsilon: float = 1.0
    sigma: float = 1.0
    cutoff: float = 2.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, float(value))
        if not (0 < self.m < self.n <= 50 and 0 < self.epsilon <= 3 and self.cutoff > 1):
            raise ValueError(f"need 0 < m < n <= 50, 0 < epsilon <= 3 and cutoff > 1, got {self}")

    @classmethod
    def wca(cls, n: float = 12.0, m: float = 6.0, epsilon: float = 1.0, sigma: float = 1.0) -> Self:
        """The Weeks-Chandler-Andersen (WCA) repulsion: the potential cut off at its minimum."""
        cls(n, m, epsilon, sigma)
        return cls(n, m, epsilon, sigma, (n / m) ** (1 / (n - m)))

    @property
    def reach(self) -> float:
        return self.cutoff * self.sigma

    def __call__(self, r: Any, xp: Any = np) -> Any:
        n, m, inverse = self.n, self.m, 1 / xp.clip(r / self.sigma, _CLOSEST, self.cutoff)
        scale = self.epsilon * n / (n - m) * (n / m) ** (m / (n - m))
        return scale * (inverse**n - self.cutoff**-n - (inverse**m - self.cutoff**-m))


@dataclass(frozen=True)
class Table:
    """A spline through ``energies`` at rising ``distances``, shifted to 0 at the last one."""

    distances: tuple[float, ...]
    energies: tuple[float, ...]

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            object.__setattr__(self, name, tuple(map(float, values)))
        r, u = np.array(self.distances), np.array(self.energies)
        if not (10 <= len(r) == len(u) and np.isfinite([r, u]).all() and (np.diff(r) > 0).all()):
            raise ValueError("a table needs 10 or more finite energies, at rising distances")
        if not (u[0] >= _CORE and u[0] > u[1] and abs(u[-1]) < 0.1 and u.min() > -3):
            raise ValueError(
                f"a table must fall from a core above {_CORE:g} to within 0.1 of zero, never below "
                f"-3, in units of epsilon: it begins at {u[0]:g}, dips to {u.min():g} and ends at "
                f"{u[-1]:g}"
            )

    @property
    def reach(self) -> float:
        return self.distances[-1]

    def __call__(self, r: Any) -> Any:
        return np.sinh(self._spline(np.clip(r, self.distances[0], self.reach)))

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        # After an asinh transform the steep core is nearly straight, so the spline does not ring.
        return CubicSpline(
            self.distances, np.arcsinh(np.subtract(self.energies, self.energies[-1]))
        )


Pair = Mie | Table


@dataclass(frozen=True, init=False)
class Fluid:
    """``Fluid(pair)``, or a binary mixture ``Fluid(aa, ab, bb)``, in reduced units.

    Given only two Mie potentials, for A-A and B-B, the cross term follows from the
    Lorentz-Berthelot rules. For more species, give the upper triangle of the matrix of pairs, row
    by row: ``Fluid(aa, ab, ac, bb, bc, cc)``.
    """

    pairs: tuple[Pair, ...]

    def __init__(self, *pairs: Pair) -> None:
        if len(pairs) == 2:
            pairs = pairs[0], _lorentz_berthelot(*pairs), pairs[1]
        object.__setattr__(self, "pairs", pairs)
        species = self.species
        if not (1 <= species <= _MOST_SPECIES and species * (species + 1) // 2 == len(pairs)):
            raise ValueError(
                "a fluid needs 1 pair potential for one species, 2 or 3 for two, 6 for three and "
                f"so on, up to {_MOST_SPECIES} species, but got {len(pairs)} pairs"
            )
        for pair in pairs:
            if not 0 < pair.reach <= LONGEST_CUTOFF:
                raise ValueError(
                    f"a pair potential must end within {LONGEST_CUTOFF}, in units of about one "
                    f"diameter, but one reaches {pair.reach:g}"
                )
            if not _DIAMETERS[0] <= (size := float(diameter(pair, 1.0))) <= _DIAMETERS[1]:
                raise ValueError(
                    f"particles must have a hard core {_DIAMETERS[0]} to {_DIAMETERS[1]} wide, "
                    f"but one is {size:.2f}: give lengths in units of about one diameter"
                )

    @classmethod
    def lorentz_berthelot(cls, like_pairs: Sequence[Mie]) -> Self:
        """A mixture of any number of species, from each one's Mie potential with itself."""
        couples = itertools.combinations_with_replacement(like_pairs, 2)
        return cls(*(a if a is b else _lorentz_berthelot(a, b) for a, b in couples))

    @property
    def species(self) -> int:
        """The number of species."""
        return math.isqrt(2 * len(self.pairs))

    @property
    def pair_index(self) -> np.ndarray:
        """A symmetric matrix: species i and j interact by ``pairs[pair_index[i, j]]``."""
        index = np.zeros((self.species, self.species), int)
        index[np.triu_indices(self.species)] = range(len(self.pairs))
        return np.maximum(index, index.T)

    @property
    def like_pairs(self) -> list[Pair]:
        """For each species, the potential between two of its particles."""
        return [self.pairs[index] for index in self.pair_index.diagonal()]

    @property
    def cutoff(self) -> float:
        return max(pair.reach for pair in self.pairs)

    def to_json(self) -> str:
        return json.dumps([{"kind": type(p).__name__, **dataclasses.asdict(p)} for p in self.pairs])

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(*({"Mie": Mie, "Table": Table}[p.pop("kind")](**p) for p in json.loads(text)))

    def rough_chemical_potentials(self, densities: np.ndarray, temperature: float) -> np.ndarray:
        """Estimate each species' chemical potential, well enough to spread random states.

        The model is hard spheres of the mean volume, with mean-field attraction.
        """
        volumes = np.array([math.pi / 6 * diameter(p, temperature) ** 3 for p in self.like_pairs])
        packing = volumes @ densities
        cohesions = np.array(list(map(cohesion, self.pairs)))[self.pair_index]
        excess = packing * (4 - 3 * packing) / (1 - packing) ** 2
        excess = excess + densities.sum() * volumes * (4 - 2 * packing) / (1 - packing) ** 3
        return temperature * (np.log(densities) + excess) + cohesions @ densities


def species_labels(count: int) -> list[str]:
    """The names of a mixture's species in results: A, B and so on."""
    return list(string.ascii_uppercase[:count])


def attraction(pair: Pair, r: Any) -> Any:
    """The attractive part of a pair potential, in the Weeks-Chandler-Andersen split."""
    return pair(np.maximum(r, _position_of_minimum(pair)))


def cohesion(pair: Pair) -> float:
    """The integral of `attraction` over space."""
    r = np.linspace(0, pair.reach, 2001)
    return float(np.trapezoid(4 * np.pi * r**2 * attraction(pair, r), r))


def diameter(pair: Pair, temperature: Any) -> Any:
    """The Barker-Henderson diameter of the repulsive part, reduced by 2.5% to suit dense fluid."""
    repulsion = (pair(_RADII) - attraction(pair, _RADII)) / np.expand_dims(temperature, -1)
    return 0.975 * (_CLOSEST - np.trapezoid(np.expm1(-repulsion), _RADII))


def _position_of_minimum(pair: Pair) -> float:
    if isinstance(pair, Mie):
        return Mie.wca(pair.n, pair.m, sigma=pair.sigma).reach
    return float(_RADII[pair(_RADII).argmin()])


def _lorentz_berthelot(first: Pair, second: Pair) -> Mie:
    if not (isinstance(first, Mie) and isinstance(second, Mie)):
        raise ValueError("a mixture with a table needs three pair potentials: A-A, A-B and B-B")
    mean = {key: (value + vars(second)[key]) / 2 for key, value in vars(first).items()}
    return Mie(**mean | {"epsilon": math.sqrt(first.epsilon * second.epsilon)})


LENNARD_JONES = Fluid(Mie())
