"""Radial channels that are defined in Fourier space, and so fit any cell and any spacing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_KNOTS = 2048
_TAPER = 0.72  # the fraction of the band above which kernels fade to zero
_SERIES_TERMS, _SERIES_LIMIT = 12, 2.0
MAX_DEGREE = 3


@dataclass(frozen=True)
class RadialBasis:
    """Thin spherical shells at ``radii``, without their wavenumbers above ``band``.

    A grid of spacing pi / band or less holds these kernels exactly. A radial kernel of degree l is
    kept as a table of its Fourier transform over k^l, at the `wavenumbers`.
    """

    radii: Sequence[float] = tuple(0.1 + 0.2 * n for n in range(13))
    band: float = 4 * math.pi

    def __post_init__(self) -> None:
        if not (len(self.radii) and min(self.radii) >= 0 and 0 < self.band < math.inf):
            raise ValueError(f"need radii of 0 or more and a positive band, got {self}")

    @property
    def wavenumbers(self) -> np.ndarray:
        """From 0 to the band, in equal steps of k^2, in which the tables are smooth."""
        return self.band * np.linspace(0, 1, _KNOTS) ** 0.5

    def shells(self, degree: int, radii: Sequence[float] | np.ndarray | None = None) -> np.ndarray:
        """The tables (radii, knots) of the mean over each shell, times a spherical harmonic."""
        if not 0 <= degree <= MAX_DEGREE:
            raise ValueError(f"the degree must be 0 to {MAX_DEGREE}, got {degree}")
        r = np.array(self.radii if radii is None else radii)[:, None]
        fade = np.clip((self.wavenumbers / self.band - _TAPER) / (1 - _TAPER), 0, 1)
        return (
            r**degree
            * _reduced_bessel(degree, r * self.wavenumbers)
            * np.cos(fade * np.pi / 2) ** 2
        )


def _reduced_bessel(degree: int, x: np.ndarray) -> np.ndarray:
    """The spherical Bessel function j_l(x) over x^l: a series near 0, and a recurrence beyond."""
    far, square = np.maximum(x, _SERIES_LIMIT), np.minimum(x, _SERIES_LIMIT) ** 2
    lower, value = np.cos(far) / far, np.sin(far) / far
    for order in range(degree):
        lower, value = value, (2 * order + 1) / far * value - lower
    series = np.ones_like(x)
    for term in range(_SERIES_TERMS, 0, -1):
        series = 1 - series * square / (2 * term * (2 * (degree + term) + 1))
    near = series / math.prod(range(1, 2 * degree + 2, 2))
    return np.where(x < _SERIES_LIMIT, near, value / far**degree)
