"""The fine grid of the two-grid scheme: two points along each side of a voxel.

The density there is rho = exp(u - V / T), where the level u is a Fourier series on the coarse grid.
The functional reads only the Fourier modes of rho that the coarse grid holds.
"""

import functools
import itertools
import math
from typing import Any

import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint, shift_spectra, wavevectors
from sim_data.compute import to_device

from ..grid import SPACE, Grid

POINTS = -4  # the axis of the fine points, in a field (species, points, x, y, z)
_ROUGHNESS = 4e-6  # the weight of the squared Laplacian of u, in the fit to voxel means
_DILUTE = 0.02  # voxels below this fraction of the typical density count less in that fit
_OUT_OF_REACH = -200.0  # ln(rho) in a wall


def subdivision(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The fine points along each side of a voxel. A side of one voxel is uniform, and has one."""
    return tuple(min(count, 2) for count in shape)


def split(fine: Any, shape: tuple[int, ...]) -> Any:
    """From values on a fine lattice (x, y, z) to (points, x, y, z) on voxels of this ``shape``."""
    sizes = [
        n for pair in zip(shape, fine.shape, strict=True) for n in (pair[0], pair[1] // pair[0])
    ]
    return fine.reshape(sizes).permute(1, 3, 5, 0, 2, 4).reshape(-1, *shape)


def joined(values: Tensor, parts: tuple[int, ...] | None = None) -> Tensor:
    """The inverse of `split`, for (species, points, x, y, z) with these ``parts`` to a side."""
    species, _, *shape = values.shape
    parts = parts or subdivision(tuple(shape))
    lattice = values.view(species, *parts, *shape).permute(0, 4, 1, 5, 2, 6, 3)
    return lattice.reshape(species, *(a * b for a, b in zip(shape, parts, strict=True)))


class Subvoxels:
    """Moves fields between the voxels of a ``grid`` and the fine points within them."""

    def __init__(self, grid: Grid, like: Tensor) -> None:
        self.grid = grid
        self.spectra = _shifts(grid.shape, like.device, like.dtype)

    def spread(self, level: Tensor) -> Tensor:
        """Interpolate a field (..., x, y, z) at the fine points."""
        return correlate(level, self.spectra)

    def gather(self, fine: Tensor) -> Tensor:
        """The part of a fine field that the coarse grid holds. This is the adjoint of `spread`."""
        return correlate_adjoint(fine, self.spectra) / len(self.spectra)

    def fit_level(self, external: Tensor, density: Tensor, rounds: int, steps: int) -> Tensor:
        """A smooth level u for which exp(u - ``external``) has the voxel means ``density``.

        This takes ``rounds`` of Gauss-Newton, each with ``steps`` of conjugate gradients.
        """
        typical = density.square().sum(SPACE, keepdim=True) / _total(density)
        weight = density / (density + _DILUTE * typical + 1e-30) * external.isfinite().any(POINTS)
        target = density.clamp(min=1e-30).log() + math.log(len(self.spectra))
        squares = wavevectors(self.grid.vectors_like(density), self.grid.shape).square().sum(0)
        roughness = _ROUGHNESS * squares.square()[None]
        smoothing = 1 / (1 + 0.3 * squares + 40 * roughness)
        level = torch.zeros_like(density)
        for round_ in range(rounds):
            logarithms = (self.spread(level) - external).clamp(min=_OUT_OF_REACH)
            shares, misfit = logarithms.softmax(POINTS), target - logarithms.logsumexp(POINTS)
            if not round_:
                level = level + _total(weight * misfit) / _total(weight)
                misfit = misfit - level

            def pull(on_voxels: Tensor, field: Tensor, shares: Tensor = shares) -> Tensor:
                fine = shares * (len(self.spectra) * weight * on_voxels).unsqueeze(POINTS)
                return self.gather(fine) + correlate(field, roughness).squeeze(POINTS)

            residual = pull(misfit, -level)
            direction, previous = torch.zeros_like(level), torch.ones_like(typical)
            for _ in range(steps):
                response = correlate(residual, smoothing).squeeze(POINTS)
                size = _total(residual * response)
                direction, previous = response + size / previous * direction, size
                image = pull((shares * self.spread(direction)).sum(POINTS), direction)
                length = size / (_total(direction * image) + 1e-9)
                level, residual = level + length * direction, residual - length * image
        return level


@functools.lru_cache(maxsize=12)
def _shifts(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    """The spectra that shift a field to each fine point."""
    sides = [(-0.25, 0.25) if parts > 1 else (0.0,) for parts in subdivision(shape)]
    return shift_spectra(to_device(list(itertools.product(*sides)), device, dtype), shape)


def _total(field: Tensor) -> Tensor:
    return field.sum(SPACE, keepdim=True) + 1e-30
