"""External potentials in a periodic box: sums of terms ``profile(sign * (shape(r) - edge))``.

Each formula is written once, for a namespace ``xp`` of elementary functions. NumPy evaluates it,
torch differentiates it, and the OpenMM engine turns it into an expression.
"""

import dataclasses
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..storage.atomic import PathLike
from ..storage.text import check_size

Vector = tuple[float, float, float]
_MOST_BYTES = 2**24


@dataclass(frozen=True)
class Distance:
    """Minimum-image distance to a point (``axes="xyz"``), a line ("xy") or a plane ("x")."""

    centre: Vector
    axes: str = "xyz"

    def __post_init__(self) -> None:
        if len(self.centre) != 3 or not self.axes or not set(self.axes) <= set("xyz"):
            raise ValueError(f"a distance needs three coordinates and axes among xyz, got {self}")

    def __call__(self, position: Sequence[Any], lengths: Vector, xp: Any) -> Any:
        square = 1e-18  # keeps the gradient finite at the centre
        for axis, x, centre, length in zip("xyz", position, self.centre, lengths, strict=True):
            if axis in self.axes:
                square = square + (x - centre - length * xp.floor((x - centre) / length + 0.5)) ** 2
        return xp.sqrt(square)

    def extent(self, lengths: Vector) -> tuple[float, float]:
        # Bounds on the shape's values within the box.
        return 0.0, math.hypot(*lengths) / 2


@dataclass(frozen=True)
class Waves:
    """The level function ``sum(amplitude * cos(2 pi order . r / lengths + phase))``."""

    orders: tuple[tuple[int, ...], ...]
    amplitudes: tuple[float, ...]
    phases: tuple[float, ...]

    def __post_init__(self) -> None:
        whole = all(len(order) == 3 and not np.mod(order, 1).any() for order in self.orders)
        if not (whole and 0 < len(self.orders) == len(self.amplitudes) == len(self.phases)):
            raise ValueError("each wave needs three whole orders, an amplitude and a phase")

    def __call__(self, position: Sequence[Any], lengths: Vector, xp: Any) -> Any:
        level = 0.0
        for order, amplitude, phase in zip(self.orders, self.amplitudes, self.phases, strict=True):
            along = zip(order, position, lengths, strict=True)
            turns = [x * (2 * math.pi * n / length) for n, x, length in along if n]
            angle = sum(turns or [0 * position[0]], phase)
            level = level + amplitude * xp.cos(angle)
        return level

    def extent(self, lengths: Vector) -> tuple[float, float]:
        bound = sum(map(abs, self.amplitudes)) + 1e-3
        return -bound, bound


@dataclass(frozen=True)
class Linear:
    """``slope * u``."""

    slope: float = 1.0

    def __call__(self, u: Any, xp: Any) -> Any:
        return self.slope * u


@dataclass(frozen=True)
class Gaussian:
    """``height * exp(-u^2 / (2 width^2))``."""

    height: float
    width: float

    def __call__(self, u: Any, xp: Any) -> Any:
        return self.height * xp.exp(-0.5 * (u / self.width) ** 2)


@dataclass(frozen=True)
class Step:
    """``height / (1 + exp(u / width))``."""

    height: float
    width: float

    def __call__(self, u: Any, xp: Any) -> Any:
        return 0.5 * self.height * (1 - xp.tanh(0.5 * u / self.width))


@dataclass(frozen=True)
class NineThree:
    """The 9-3 wall ``strength * (2/15 u^-9 - u^-3)``, and one facing it at u = ``gap``."""

    strength: float
    gap: float | None = None

    def __call__(self, u: Any, xp: Any) -> Any:
        distances = [u] if self.gap is None else [u, self.gap - u]
        cubes = [1 / xp.clip(distance, 0.2, None) ** 3 for distance in distances]
        return self.strength * sum(cube * (2 / 15 * cube * cube - 1) for cube in cubes)


@dataclass(frozen=True)
class TwelveSix:
    """Lennard-Jones, truncated and shifted at ``cutoff * sigma``."""

    epsilon: float = 1.0
    sigma: float = 1.0
    cutoff: float = 2.5

    def __call__(self, u: Any, xp: Any) -> Any:
        square = 1 / xp.clip(u / self.sigma, 0.4, self.cutoff) ** 2
        sixth, last = square * square * square, self.cutoff**-6
        return 4 * self.epsilon * (sixth - last) * (sixth + last - 1)


@dataclass(frozen=True)
class Hard:
    """Infinite where u < 0."""

    def __call__(self, u: Any, xp: Any) -> Any:
        return xp.where(u < 0, math.inf, 0 * u)


@dataclass(frozen=True)
class Term:
    """``profile(u)`` with ``u = sign * (shape(r) - edge)``: a sign of -1 makes a pore."""

    shape: Distance | Waves
    profile: Linear | Gaussian | Step | NineThree | TwelveSix | Hard
    edge: float = 0.0
    sign: float = 1.0

    def at_level(self, level: Any, xp: Any = np) -> Any:
        return self.profile(self.sign * (level - self.edge), xp)


@dataclass(frozen=True)
class Potential:
    """A sum of terms in a periodic box, called as ``potential(x, y, z)``."""

    lengths: Vector
    terms: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        if len(self.lengths) != 3 or not all(0 < length < math.inf for length in self.lengths):
            raise ValueError(f"lengths must be three positive numbers, got {self.lengths}")

    def __call__(self, x: Any, y: Any, z: Any, xp: Any = np) -> Any:
        levels = {shape: shape((x, y, z), self.lengths, xp) for shape in self._shapes()}
        return sum((term.at_level(levels[term.shape], xp) for term in self.terms), 0 * (x + y + z))

    def _shapes(self) -> list[Distance | Waves]:
        return list(dict.fromkeys(term.shape for term in self.terms))

    def to_json(self) -> str:
        terms = [
            {**vars(term), "shape": _describe(term.shape), "profile": _describe(term.profile)}
            for term in self.terms
        ]
        return json.dumps({"lengths": self.lengths, "terms": terms})

    @classmethod
    def read(cls, path: PathLike) -> "Potential":
        """Read a file in the format that `to_json` writes."""
        check_size(path, _MOST_BYTES)
        try:
            return cls.from_json(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> "Potential":
        try:
            potential = json.loads(text, object_hook=_build)
            if not isinstance(potential, cls):
                raise ValueError('expected an object with "lengths" and "terms"')
            with np.errstate(divide="raise", invalid="raise"):
                potential(*np.full((3, 1), 0.1))
        except (TypeError, AttributeError, ArithmeticError, ValueError, RecursionError) as error:
            raise ValueError(f"not the JSON of a potential: {error}") from None
        return potential


_KINDS = {
    kind.__name__.lower(): kind
    for kind in (Distance, Waves, Linear, Gaussian, Step, NineThree, TwelveSix, Hard)
}


def _describe(part: Any) -> dict[str, Any]:
    return {"kind": type(part).__name__, **dataclasses.asdict(part)}


def _build(fields: dict[str, Any]) -> Any:
    """The potential, term, shape or profile that one JSON object describes."""
    if "lengths" in fields or "terms" in fields:
        kind: Any = Potential
    elif "shape" in fields or "profile" in fields:
        kind = Term
    elif (kind := _KINDS.get(str(name := fields.pop("kind", None)).strip().lower())) is None:
        raise ValueError(f'"kind" must be one of {", ".join(_KINDS)}, got {name!r}')
    known = [field.name for field in dataclasses.fields(kind)]
    for key, value in fields.items():
        if key not in known:
            raise ValueError(f'{kind.__name__} takes {", ".join(known)}, but not "{key}"')
        if key not in ("axes", "shape", "profile", "terms") and (key, value) != ("gap", None):
            numbers = np.asarray(value)
            if numbers.dtype.kind not in "fi" or not np.isfinite(numbers).all():
                raise ValueError(f'"{key}" must hold finite numbers, got {value!r}')
    return kind(**{key: _freeze(value) for key, value in fields.items()})


def _freeze(value: Any) -> Any:
    return tuple(map(_freeze, value)) if isinstance(value, list) else value
