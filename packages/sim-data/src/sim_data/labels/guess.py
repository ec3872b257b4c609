"""The starting points that an SCF calculation accepts, in atomic units."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Gaussians(NamedTuple):
    """The sum of coefficients[n, m] d^l Y_lm(d) exp(-exponents[n] d^2), with d = r - centres[n]."""

    l: int
    centres: np.ndarray
    exponents: np.ndarray
    coefficients: np.ndarray


class Density(Protocol):
    """An electron density to start from. It must be picklable, so that workers can receive it."""

    def gaussians(self) -> Sequence[Gaussians]:
        """The density as a sum of Gaussians, with m in PySCF's order."""

    def sample(self, points: np.ndarray) -> np.ndarray:
        """The density and its gradient [4, n] at ``points`` [n, 3]."""


class Converged(NamedTuple):
    """Occupied orbitals [functions, n] that should already solve the SCF, and their file."""

    source: str
    orbitals: np.ndarray


Start = Density | Converged | None
