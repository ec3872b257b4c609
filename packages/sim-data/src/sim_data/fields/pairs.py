"""What a fluid is made of: one or two species, and the pair potentials between them."""

import dataclasses
import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

LONGEST_CUTOFF = 3.2
_DIAMETERS = 0.75, 1.3
_CORE = 20.0  # the least energy at which a table may begin
_CLOSEST = 0.4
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
        """Weeks, Chandler and Andersen's repulsion: cut off at the minimum."""
        cls(n, m, epsilon, sigma)
        return cls(n, m, epsilon, sigma, (n / m) ** (1 / (n - m)))

    @property
    def reach(self) -> float:
        return self.cutoff * self.sigma

    def __call__(self, r: Any) -> Any:
        n, m, inverse = self.n, self.m, 1 / np.clip(r / self.sigma, _CLOSEST, self.cutoff)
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

        # Through asinh the steep core is nearly straight, so the spline does not ring.
        return CubicSpline(
            self.distances, np.arcsinh(np.subtract(self.energies, self.energies[-1]))
        )


Pair = Mie | Table


@dataclass(frozen=True, init=False)
class Fluid:
    """``Fluid(pair)``, or a binary mixture ``Fluid(aa, ab, bb)``, in reduced units.

    Two Mie potentials alone get their cross term from Lorentz and Berthelot's rules.
    """

    pairs: tuple[Pair, ...]

    def __init__(self, *pairs: Pair) -> None:
        if len(pairs) == 2:
            pairs = pairs[0], _mixed(*pairs), pairs[1]
        if len(pairs) not in (1, 3):
            raise ValueError(f"a fluid has one or two species, so 1 to 3 pairs, got {len(pairs)}")
        object.__setattr__(self, "pairs", pairs)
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

    @property
    def species(self) -> int:
        return (len(self.pairs) + 1) // 2

    @property
    def cutoff(self) -> float:
        return max(pair.reach for pair in self.pairs)

    def to_json(self) -> str:
        return json.dumps([{"kind": type(p).__name__, **dataclasses.asdict(p)} for p in self.pairs])

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(*({"Mie": Mie, "Table": Table}[p.pop("kind")](**p) for p in json.loads(text)))

    def rough_chemical_potentials(self, densities: np.ndarray, temperature: float) -> np.ndarray:
        """From hard spheres of the mean volume with mean-field attraction, to spread states."""
        volumes = np.array([math.pi / 6 * diameter(p, temperature) ** 3 for p in self.pairs[::2]])
        packing, species = volumes @ densities, np.arange(self.species)
        cohesions = np.array(list(map(cohesion, self.pairs)))[species[:, None] + species]
        excess = packing * (4 - 3 * packing) / (1 - packing) ** 2
        excess = excess + densities.sum() * volumes * (4 - 2 * packing) / (1 - packing) ** 3
        return temperature * (np.log(densities) + excess) + cohesions @ densities


def attraction(pair: Pair, r: Any) -> Any:
    """The attractive part, in the split of Weeks, Chandler and Andersen."""
    return pair(np.maximum(r, _bottom(pair)))


def cohesion(pair: Pair) -> float:
    """The integral of `attraction` over space."""
    r = np.linspace(0, pair.reach, 2001)
    return float(np.trapezoid(4 * np.pi * r**2 * attraction(pair, r), r))


def diameter(pair: Pair, temperature: Any) -> Any:
    """Barker and Henderson's for the repulsive part, less 2.5%, which suits dense fluid."""
    repulsion = (pair(_RADII) - attraction(pair, _RADII)) / np.expand_dims(temperature, -1)
    return 0.975 * (_CLOSEST - np.trapezoid(np.expm1(-repulsion), _RADII))


def _bottom(pair: Pair) -> float:
    if isinstance(pair, Mie):
        return Mie.wca(pair.n, pair.m, sigma=pair.sigma).reach
    return float(_RADII[pair(_RADII).argmin()])


def _mixed(first: Pair, second: Pair) -> Mie:
    if not (isinstance(first, Mie) and isinstance(second, Mie)):
        raise ValueError("a mixture with a table needs three pair potentials: A-A, A-B and B-B")
    mean = {key: (value + vars(second)[key]) / 2 for key, value in vars(first).items()}
    return Mie(**mean | {"epsilon": math.sqrt(first.epsilon * second.epsilon)})


LENNARD_JONES = Fluid(Mie())
