"""What a model says about one molecule."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import ase
import numpy as np
import torch
from ase.units import Bohr
from numpy.typing import ArrayLike

import gto_basis

if TYPE_CHECKING:
    from .model import Model

_SHARPNESS = 1e8  # the paper's kappa, in bohr^3


@dataclass(frozen=True, eq=False)
class Prediction:
    """``energy`` in eV, ``forces`` [atoms, 3] in eV/A, ``dipole`` [3] in e A, and the density."""

    energy: float
    forces: np.ndarray
    dipole: np.ndarray
    numbers: np.ndarray = field(repr=False)
    positions: np.ndarray = field(repr=False)
    model: "Model" = field(repr=False)

    def density(self, points: ArrayLike) -> np.ndarray:
        """The all-electron density [n] in e/A^3, never negative, at ``points`` [n, 3] in A."""
        values = self._field(np.asarray(points, dtype=float) / Bohr)
        positive = torch.nn.functional.softplus(values, beta=_SHARPNESS)
        # Softplus alone leaves ln(2) / kappa in empty space, which would add up over a large box.
        return (positive.minimum(values.abs()) / Bohr**3).numpy(force=True)

    @cached_property
    def _field(self) -> gto_basis.Field:
        """In double precision, which resolves the cores of atoms far from the origin."""
        graph, positions = self.model.batch([ase.Atoms(self.numbers, self.positions)])
        with torch.no_grad():
            on_atoms, on_bonds, _ = self.model.network.correction(graph, positions)
        sad = gto_basis.Promolecule(self.model.free_atoms, self.numbers, positions / Bohr)
        return sad + on_atoms + on_bonds
