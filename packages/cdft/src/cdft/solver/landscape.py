"""An external potential as the solver takes it: on the fine points of a grid that resolves it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sim_data.fields import boltzmann_mean

from ..functionals.base import Functional
from ..functionals.subvoxels import joined, split, subdivision
from ..grid import Grid
from .external import is_resolvable, species_potentials

# A coarse grid lacks the short waves of the functional. They matter where V / T changes by more
# than this between neighbouring fine points, or where that change itself changes by this much.
_STEEP, _CURVED = 1.3, 0.45
_OCCUPIED = 12.0  # in V / T above the lowest point
_NEARLY = 1.1  # a spacing within this factor of the full resolution is never refined


@dataclass(frozen=True)
class Landscape:
    """The potential ``energy`` (species, points, x, y, z) on the solver's ``grid``, in float64.

    Each voxel has up to 8 fine points, or one for a functional of voxel means. Results are reported
    on a grid of the shape ``reported``, which may be coarser than the solver's.
    """

    grid: Grid
    energy: Tensor
    temperature: float
    reported: tuple[int, ...]

    @classmethod
    def of(cls, fluid: Functional, potential: Any, grid: Grid, temperature: float) -> "Landscape":
        """Average any potential that `solve` takes over the fine points of a suitable grid."""
        if isinstance(potential, Landscape):
            return potential
        request = potential, temperature, fluid.species
        if fluid.band is None or not is_resolvable(potential):
            energy = species_potentials(potential, grid, temperature, fluid.species)
            return cls(grid, energy[:, None], temperature, grid.shape)
        found = cls.on(grid, *request, grid.shape)
        parts = _parts(grid, math.pi / fluid.band)
        if max(parts) > 1 and found._is_sharp():
            return cls.on(grid.refined(parts), *request, grid.shape)
        return found

    @classmethod
    def on(
        cls, grid: Grid, potential: Any, temperature: float, species: int, reported: tuple[int, ...]
    ) -> "Landscape":
        """The potential on the fine points of exactly this ``grid``."""
        fine = grid.refined(subdivision(grid.shape))
        energy = species_potentials(potential, fine, temperature, species, thrifty=True)
        return cls(grid, torch.stack([split(v, grid.shape) for v in energy]), temperature, reported)

    def like(self, potential: Any) -> "Landscape":
        """Another potential, on the same points."""
        request = self.temperature, len(self.energy)
        if self.energy.shape[1] > 1:
            return self.on(self.grid, potential, *request, self.reported)
        energy = species_potentials(potential, self.grid, *request)
        return Landscape(self.grid, energy[:, None], self.temperature, self.reported)

    def detached(self) -> "Landscape":
        """A copy on the CPU and without gradients, which can be sent to other processes."""
        return replace(self, energy=self.energy.detach().cpu())

    def voxel_means(self, fine: Tensor) -> Tensor:
        """From values at the fine points to their means (species, x, y, z), as reported."""
        return self._by_voxel(fine).mean(1)

    def voxel_potential(self) -> np.ndarray:
        """The Boltzmann average of the potential over each reported voxel."""
        energy = self._by_voxel(self.energy.detach()).numpy(force=True)
        if energy.shape[1] == 1:
            return energy[:, 0]
        return boltzmann_mean(energy, self.temperature, partial(np.mean, axis=1), 1).potential

    def on_solver_grid(self, density: Tensor) -> Tensor:
        """A density on the reported voxels, shared out among the solver's as an ideal gas is."""
        if self.grid.shape == self.reported:
            return density
        shares = (-self._by_voxel(self.energy.detach()) / self.temperature).softmax(1).nan_to_num()
        parts = np.multiply(self.grid.shape, subdivision(self.grid.shape)) // self.reported
        fine = joined(shares.shape[1] * shares * density[:, None].to(shares), tuple(parts))
        return torch.stack([split(each, self.grid.shape).mean(0) for each in fine])

    def _by_voxel(self, fine: Tensor) -> Tensor:
        if self.grid.shape == self.reported:
            return fine
        return torch.stack([split(each, self.reported) for each in joined(fine)])

    def _is_sharp(self) -> bool:
        energy = joined(self.energy.detach()) / self.temperature
        heights = (energy - energy.amin((1, 2, 3), keepdim=True)).clamp(max=3 * _OCCUPIED)
        for axis in (1, 2, 3):
            ahead, behind = (heights.roll(shift, axis) - heights for shift in (-1, 1))
            sharp = (ahead.abs().maximum(behind.abs()) > _STEEP) | (
                (ahead + behind).abs() > _CURVED
            )
            if (sharp & (heights < _OCCUPIED)).any():
                return True
        return False


def _parts(grid: Grid, resolution: float) -> tuple[float, ...]:
    """How to cut each side's voxels to reach the ``resolution``, with whole fine points in each."""
    return tuple(
        next(
            n
            for n in (1, 1.5, 2)
            if n == 2 or (step <= _NEARLY * n * resolution and n * count % 1 == 0)
        )
        if count > 1
        else 1
        for count, step in zip(grid.shape, grid.steps, strict=True)
    )
