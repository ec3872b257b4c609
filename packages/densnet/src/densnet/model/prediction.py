"""A model's prediction for one molecule, and the properties of its density."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import ase
import numpy as np
import torch
from ase.units import Bohr, Hartree
from numpy.typing import ArrayLike
from torch import Tensor

import gto_basis

from ..nn.graph import Graph
from ..nn.network import Network
from ..properties.electrostatics import Surface, chelpg_charges, isosurface
from .engine import map_points

_HIRSHFELD_LEVEL = 2
_LEVELS = 2e-4, 0.02
_SHARPNESS = 1e8  # the paper's kappa, in bohr^3


class DensityModel(Protocol):
    """The parts of a `densnet.Model` that the users of a prediction need."""

    network: Network
    free_atoms: Mapping[int, gto_basis.FreeAtom]
    card: dict[str, Any]
    name: str

    @property
    def device(self) -> torch.device: ...

    def batch(self, molecules: Sequence[ase.Atoms]) -> tuple[Graph, Tensor]: ...

    def expected_errors(self, graph: Graph, positions: Tensor) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Prediction:
    """``energy`` in eV, ``forces`` [atoms, 3] in eV/A, ``dipole`` [3] in e A, and the density."""

    energy: float
    forces: np.ndarray
    dipole: np.ndarray
    numbers: np.ndarray = dataclasses.field(repr=False)
    positions: np.ndarray = dataclasses.field(repr=False)
    model: DensityModel = dataclasses.field(repr=False)
    _known_errors: np.ndarray | None = dataclasses.field(default=None, repr=False)

    @cached_property
    def force_errors(self) -> np.ndarray:
        """The mean absolute error that a general model expects of each atom's force, in eV/A.

        A model of particular molecules has no such estimate, and gives NaN.
        """
        if self._known_errors is not None:
            return self._known_errors
        molecules = [ase.Atoms(self.numbers, self.positions)]
        return self.model.expected_errors(*self.model.batch(molecules))

    def density(self, points: ArrayLike) -> np.ndarray:
        """The all-electron density [n] in e/A^3, never negative, at ``points`` [n, 3] in A."""
        return (positive(self._evaluate(self.field, points)) / Bohr**3).numpy(force=True)

    def deformation_density(self, points: ArrayLike) -> np.ndarray:
        """The density minus that of the spherical free atoms, in e/A^3."""
        free = self._evaluate(self.free_atoms, points).numpy(force=True)
        return self.density(points) - free / Bohr**3

    def electrostatic_potential(self, points: ArrayLike) -> np.ndarray:
        """The potential of nuclei and electrons, in V. A point on a nucleus omits that nucleus."""
        places = np.asarray(points, dtype=float) / Bohr
        potential = -self._evaluate(self.field.potential, points).numpy(force=True)
        for number, centre in zip(self.numbers, self.positions / Bohr, strict=True):
            distances = np.linalg.norm(places - centre, axis=1)
            potential += number / np.where(distances > 1e-8, distances, np.inf)
        return potential * Hartree

    def hirshfeld_charges(self) -> np.ndarray:
        """The Hirshfeld charge of each atom, in e.

        The deformation density is divided among the atoms in proportion to their free-atom
        densities.
        """
        origin = torch.zeros(1, 3, dtype=torch.float64, device=self.model.device)
        # An atom's Hirshfeld weight decays with its free-atom density, so the atom's own spherical
        # grid can integrate it, with no Becke partition.
        grids = {}
        for number in np.unique(self.numbers):
            points, weights = gto_basis.becke_quadrature([number], origin, _HIRSHFELD_LEVEL)
            electrons = weights * gto_basis.Promolecule(self.model.free_atoms, [number], origin)(
                points
            )
            kept = electrons > 1e-9
            grids[number] = points[kept].numpy(force=True) * Bohr, electrons[kept].numpy(force=True)
        offsets, electrons = zip(*(grids[number] for number in self.numbers), strict=True)
        places = np.vstack(
            [own + centre for own, centre in zip(offsets, self.positions, strict=True)]
        )
        free = self._evaluate(self.free_atoms, places)
        learned = self._evaluate(self._learned, places)
        deformation = learned if self.model.network.sizes.delta else learned - free
        gained = np.concatenate(electrons) * (deformation / free).numpy(force=True)
        return -np.bincount(np.arange(len(offsets)).repeat(list(map(len, offsets))), gained)

    def esp_charges(self) -> np.ndarray:
        """The charges in e that best give the electrostatic potential, by the CHELPG scheme."""
        return chelpg_charges(self.numbers, self.positions, self.electrostatic_potential)

    def surface(self, level: float = 0.001) -> Surface:
        """The electrostatic potential where the density has this ``level``, in e/bohr^3."""
        if not _LEVELS[0] <= level <= _LEVELS[1]:
            raise ValueError(
                f"the level must be {_LEVELS[0]} to {_LEVELS[1]} e/bohr^3, got {level}"
            )
        points = isosurface(self.positions, self.density, level / Bohr**3)
        return Surface(points, self.electrostatic_potential(points))

    @cached_property
    def quadrupole(self) -> np.ndarray:
        """Buckingham's traceless quadrupole [3, 3] in e A^2, about the centre of mass.

        That centre is the one for the elements' usual masses.
        """
        centre = ase.Atoms(self.numbers, self.positions).get_center_of_mass() / Bohr
        moment = -sum(each.quadrupole(centre).numpy(force=True) for each in self.expansions)
        if not self.model.network.sizes.delta:  # otherwise the free atoms cancel the nuclei
            arms = self.positions / Bohr - centre
            second = arms.T * self.numbers @ arms
            moment += (3 * second - np.trace(second) * np.eye(3)) / 2
        return np.asarray(moment * Bohr**2)

    @cached_property
    def free_atoms(self) -> gto_basis.Promolecule:
        """The superposition of the free atoms' densities, in atomic units."""
        centres = torch.tensor(self.positions / Bohr, device=self.model.device)
        return gto_basis.Promolecule(self.model.free_atoms, self.numbers, centres)

    @cached_property
    def expansions(self) -> list[gto_basis.Expansion]:
        """The learned part of the density, in atomic units. Positions keep double precision."""
        graph, positions = self.model.batch([ase.Atoms(self.numbers, self.positions)])
        with torch.no_grad():
            bonds = self.model.network.density.bonds(graph, positions)
            on_atoms, on_bonds, *_ = self.model.network.correction(graph, positions, bonds)
        return [
            dataclasses.replace(each, coefficients=each.coefficients.to(self.model.network.dtype))
            for each in (on_atoms, on_bonds)
            if len(each.centres)
        ]

    @cached_property
    def field(self) -> gto_basis.Field:
        """The density before it is made non-negative, in atomic units."""
        return self.free_atoms + self._learned if self.model.network.sizes.delta else self._learned

    @property
    def _learned(self) -> gto_basis.Field:
        return sum(self.expansions[1:], self.expansions[0])

    def _evaluate(self, function: Callable[[np.ndarray], Tensor], points: ArrayLike) -> Tensor:
        """Evaluate a ``function`` of positions in bohr at ``points`` that are given in A."""
        return map_points(function, np.asarray(points, dtype=float) / Bohr, self.model.device)


def positive(density: Tensor) -> Tensor:
    """Make a density non-negative with the paper's softplus.

    The softplus alone would leave ln(2) / kappa in empty space, so the result is capped at |rho|.
    """
    return torch.nn.functional.softplus(density, beta=_SHARPNESS).minimum(density.abs())
