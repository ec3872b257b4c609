"""Fields as the loss reads them: one by one, and stacked in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cace_grid import unambiguous_modes, wavevectors
from sim_data.compute import to_device

from ..functionals.on_grid import GridFunctional
from ..functionals.subvoxels import POINTS, Subvoxels
from ..grid import Grid
from ..solver.landscape import Landscape
from ..solver.response import smoothed, structure_filter, typical_density
from .examples import Field

DENSITY_FLOOR = 1e-3
_QUIET, _LARGE = 0.08, 8000  # a field's relative noise, and its voxels
_FIT_EFFORT = 3, 12  # the rounds and steps of `Subvoxels.fit_level`
_STACKED = "densities", "ideal", "weight", "shares", "orbits", "filter"
_PADDED = "chosen", "sizes"
_BEYOND_BAND = 100.0  # a wavenumber at which every kernel has vanished


@dataclass(frozen=True, eq=False)
class Example:
    """A field, prepared for the loss. An orbit is a set of voxels that symmetry makes equal."""

    grid: Grid
    temperature: float
    canonical: bool
    susceptibility: float | None
    densities: Tensor  # (copies, species, x, y, z): the whole run, or each half, as F_exc reads it
    ideal: Tensor  # like densities: ln(rho) + V / T, minus mu / T if that is known
    weight: Tensor  # (species, x, y, z): the density, or zero where it is too low to measure
    shares: Tensor  # (species, points, x, y, z): each fine point's share of its voxel's particles
    orbits: Tensor  # (voxels,): the orbit of each voxel
    chosen: Tensor  # (orbits,): one voxel of each orbit
    sizes: Tensor  # (orbits,): the number of voxels in each
    bulk_density: float
    filter: Tensor

    @classmethod
    def prepare(cls, field: Field, model: GridFunctional, halves: bool) -> "Example":
        tensor, device, grid = model.functional.tensor, model.spectra.device, field.grid
        densities = field.halves if halves and not _is_quiet(field) else field.density[None]
        densities = densities.reshape(len(densities), -1, *grid.shape)
        measured = (field.density > DENSITY_FLOOR) & (densities > 0).all(0)
        measured &= np.isfinite(field.potential)
        known = field.chemical_potential is not None
        mu = np.reshape(field.chemical_potential if known else 0, (-1, 1, 1, 1))
        if model.functional.band and field.definitions:
            shares, potential = _within_voxels(field, model)
            fine = shares.shape[POINTS] * shares * tensor(densities).unsqueeze(POINTS)
            seen = Subvoxels(grid, fine).gather(fine)
            measured &= np.isfinite(potential)
        else:
            seen, shares, potential = tensor(densities), tensor([]), field.potential
        ideal = np.log(densities + 1e-30) + (potential - mu) / field.temperature
        orbits = field.orbits().ravel()
        _, chosen, sizes = np.unique(orbits, return_index=True, return_counts=True)
        weight = tensor(field.density * measured)
        bulk = float(typical_density(smoothed(tensor(field.species_density), model), weight))
        return cls(
            grid,
            field.temperature,
            not known,
            field.susceptibility,
            seen,
            tensor(np.where(measured, ideal, 0)),
            weight,
            shares,
            torch.tensor(orbits, dtype=torch.int64, device=device),
            torch.tensor(chosen, device=device),
            tensor(sizes),
            bulk,
            structure_filter(model, bulk, weight),
        )

    @property
    def cost(self) -> float:
        """In voxels that pass through the network. A voxel of an FFT costs a fifth as much."""
        return len(self.densities) * (len(self.chosen) + len(self.orbits) / 5)


@dataclass(frozen=True, eq=False)
class Batch:
    """Examples of one shape. Each tensor is an `Example`'s, with a first axis for the examples.

    The orbits are padded with ones of size zero. Examples of different cells need their ``waves``,
    which only a two-grid functional can use.
    """

    grid: Grid
    subvoxels: Subvoxels | None
    in_pores: bool
    waves: Tensor | None  # (examples, 3, kx, ky, kz)
    temperature: Tensor
    side: Tensor  # of a voxel
    canonical: Tensor
    susceptibility: Tensor
    bulk_density: Tensor
    densities: Tensor
    ideal: Tensor
    weight: Tensor
    shares: Tensor
    orbits: Tensor
    filter: Tensor
    chosen: Tensor
    sizes: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example], own_cells: bool = False) -> "Batch":
        first, like = examples[0], examples[0].sizes
        states = [
            (
                e.temperature,
                sum(e.grid.steps) / 3,
                e.canonical,
                e.susceptibility or 0,
                e.bulk_density,
            )
            for e in examples
        ]
        waves = None
        if own_cells:
            cells = [each.grid.vectors_like(like) for each in examples]
            waves = torch.stack([wavevectors(cell, first.grid.shape) for cell in cells])
            waves = waves.where(unambiguous_modes(first.grid.shape, like) > 0, _BEYOND_BAND)
        stacks = [torch.stack([vars(e)[name] for e in examples]) for name in _STACKED]
        padded = [pad_sequence([vars(e)[name] for e in examples], True) for name in _PADDED]
        subvoxels = Subvoxels(first.grid, like) if first.shares.numel() else None
        tensors = *to_device(states, like.device, like.dtype).T, *stacks, *padded
        return cls(first.grid, subvoxels, first.susceptibility is not None, waves, *tensors)

    def take(self, rows: Tensor) -> "Batch":
        taken: dict[str, Any] = {
            name: each.index_select(0, rows)
            for name, each in vars(self).items()
            if isinstance(each, Tensor)
        }
        return replace(self, **taken)


def _is_quiet(field: Field) -> bool:
    """Whether a large field has so little noise that the mean of its halves will do."""
    noise = np.square(field.halves - field.density).mean() / np.square(field.density).mean()
    return min(field.grid.shape) > 1 and noise < _QUIET**2 and field.density.size > _LARGE


def _within_voxels(field: Field, model: GridFunctional) -> tuple[Tensor, np.ndarray]:
    """The share of each fine point, from the smooth level that gives the simulated voxel means.

    The second result is the voxel's potential, for which ln(rho) + V / T is the mean of that level
    over the voxel's particles.
    """
    tensor, temperature, grid = model.functional.tensor, field.temperature, field.grid
    energy = Landscape.on(grid, field.external, temperature, field.species, grid.shape).energy
    density = tensor(field.species_density)
    fine, external = Subvoxels(grid, density), tensor(energy / temperature)
    logarithms = fine.spread(fine.fit_level(external, density, *_FIT_EFFORT)) - external
    shares = logarithms.softmax(POINTS).nan_to_num(1 / logarithms.shape[POINTS])
    energies = shares * torch.where(shares > 0, external + (shares * shares.shape[POINTS]).log(), 0)
    return shares, temperature * energies.sum(POINTS).numpy(force=True)
