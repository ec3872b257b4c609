"""The chemical-potential-balance loss: at equilibrium, ln(rho) + V / T - c1 is flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint
from sim_data.compute import to_device

from ..functionals.base import Functional, Spacing
from ..functionals.on_grid import GridFunctional
from ..grid import Grid
from ..solver.response import respond, smoothed, structure_filter, typical_density
from .examples import Field

DENSITY_FLOOR = 1e-3
_ENERGY_SHARE = 0.15
# Grids with more wavevectors do not train the kernels: small grids do that as well, at less cost.
_KERNEL_LEARNING_LIMIT = 8192


def balance_loss(local_mu: Tensor, density: Tensor) -> Tensor:
    """The variance of mu / T over the voxels with density above 1e-3, for each (..., x, y, z)."""
    counted = (density > DENSITY_FLOOR).flatten(-3)
    values = torch.where(counted, local_mu.flatten(-3), 0)
    count = counted.sum(-1, keepdim=True).clamp(min=1)
    deviation = counted * (values - values.sum(-1, keepdim=True) / count)
    return (deviation.square() / count).sum(-1)


@dataclass(frozen=True, eq=False)
class Example:
    """A field, prepared for the loss. An orbit is a set of voxels that symmetry makes equal."""

    grid: Grid
    temperature: float
    canonical: bool
    densities: Tensor  # (copies, species, x, y, z): the whole run, or each half
    ideal: Tensor  # like densities: ln(rho) + V / T, minus mu / T if that is known
    weight: Tensor  # (species, x, y, z): the density, or zero where it is too low to measure
    orbits: Tensor  # (voxels,): the orbit of each voxel
    chosen: Tensor  # (orbits,): one voxel of each orbit
    sizes: Tensor  # (orbits,): the number of voxels in each
    bulk_density: float
    filter: Tensor

    @classmethod
    def prepare(cls, field: Field, model: GridFunctional, halves: bool) -> "Example":
        tensor, device = model.functional.tensor, model.spectra.device
        densities = field.halves if halves else field.density[None]
        densities = densities.reshape(len(densities), -1, *field.grid.shape)
        measured = (field.density > DENSITY_FLOOR) & (densities > 0).all(0)
        measured &= np.isfinite(field.potential)
        mu = 0 if field.chemical_potential is None else field.chemical_potential
        external = (field.potential - np.reshape(mu, (-1, 1, 1, 1))) / field.temperature
        ideal = np.where(measured, np.log(densities + 1e-30) + external, 0)
        orbits = field.orbits().ravel()
        _, chosen, sizes = np.unique(orbits, return_index=True, return_counts=True)
        weight = tensor(field.density * measured)
        bulk = float(typical_density(smoothed(tensor(field.species_density), model), weight))
        return cls(
            field.grid,
            field.temperature,
            field.chemical_potential is None,
            tensor(densities),
            tensor(ideal),
            weight,
            torch.tensor(orbits, dtype=torch.int64, device=device),
            torch.tensor(chosen, device=device),
            tensor(sizes),
            bulk,
            structure_filter(model, bulk, weight),
        )


def imbalances(functional: Functional, batches: Sequence[Sequence[Example]]) -> list[Tensor]:
    """The local mu / T minus the known one, as (examples, copies, species, x, y, z) per batch.

    A batch shares a grid, and all share a nominal spacing. The network runs once, on one voxel of
    each orbit, weighted by the orbit's size; averaging c1 over the orbits then restores the rest.
    """
    spectra = [functional.spectra(batch[0].grid) for batch in batches]
    spectra = [s.detach() if s[0, 0].numel() > _KERNEL_LEARNING_LIMIT else s for s in spectra]
    layouts = [_Layout(batch) for batch in batches]
    picked = [
        correlate(layout.densities, kernels)
        .flatten(1, 2)
        .flatten(2)[layout.copies, :, layout.voxels]
        .T
        for layout, kernels in zip(layouts, spectra, strict=True)
    ]
    temperature, sides = torch.cat([layout.states for layout in layouts]).T
    spacing = Spacing(batches[0][0].grid.spacing, sides)
    weighted = torch.cat(picked, 1).unflatten(0, (functional.species, -1))
    slopes = functional.local_slopes(weighted, temperature, spacing, True)[1].flatten(0, -2)
    parts = slopes.split([len(layout.voxels) for layout in layouts], 1)
    return [layout.imbalance(*pair) for layout, *pair in zip(layouts, parts, spectra, strict=True)]


class _Layout:
    """Where a batch's chosen voxels lie, with all copies of all examples along one axis."""

    def __init__(self, batch: Sequence[Example]) -> None:
        rows = [example for example in batch for _ in example.densities]
        self.densities = torch.cat([example.densities for example in batch])
        self.ideal = torch.stack([example.ideal for example in batch])
        self.voxels = torch.cat([row.chosen for row in rows])
        self.sizes = torch.cat([row.sizes for row in rows])
        counts = to_device([len(row.chosen) for row in rows], self.voxels.device)
        self.copies = torch.repeat_interleave(counts, output_size=len(self.voxels))
        starts = counts.cumsum(0) - counts
        self.orbits = (torch.stack([row.orbits for row in rows]) + starts[:, None]).flatten()
        states = [(row.temperature, sum(row.grid.steps) / 3) for row in rows]
        self.states = to_device(states, self.sizes.device, self.sizes.dtype)[self.copies]

    def imbalance(self, slopes: Tensor, spectra: Tensor) -> Tensor:
        rows, species, *shape = self.densities.shape
        spread = slopes.new_zeros(rows, len(slopes), self.densities[0, 0].numel())
        spread[self.copies, :, self.voxels] = (slopes * self.sizes).T
        uneven = correlate_adjoint(spread.view(rows, species, -1, *shape), spectra)
        sums = self.sizes.new_zeros(species, len(self.sizes))
        means = sums.index_add(1, self.orbits, uneven.transpose(0, 1).flatten(1)) / self.sizes
        even = means.index_select(1, self.orbits).view(species, rows, -1).transpose(0, 1)
        return self.ideal + even.reshape(self.ideal.shape)


def variance_loss(batch: Sequence[Example], imbalance: Tensor, coarse: bool) -> Tensor:
    """The paper's loss, which needs no chemical potential."""
    return balance_loss(imbalance[:, 0], torch.stack([example.weight for example in batch]))


def response_loss(batch: Sequence[Example], imbalance: Tensor, coarse: bool) -> Tensor:
    """The change of density that each imbalance would cause, plus a small energy term.

    The loss multiplies the imbalances of the two halves of a run. Their noise is independent and
    averages out, whereas a plain square would teach the model to ignore its input.
    """
    weight = torch.stack([example.weight for example in batch])[:, None]
    states = [(e.bulk_density, e.canonical) for e in batch]
    bulk, canonical = to_device(states, weight.device, weight.dtype).T[
        ..., None, None, None, None, None
    ]
    total = weight.sum((-3, -2, -1), keepdim=True) + 1e-12
    imbalance = imbalance - canonical * (weight * imbalance).sum((-3, -2, -1), keepdim=True) / total
    filters = torch.stack([example.filter for example in batch])[:, None, None]
    response = weight * respond(imbalance, weight, bulk, filters)
    blurred = response
    for axis in () if coarse else (-3, -2, -1):  # the fine grid is judged on voxels twice as wide
        blurred = (blurred + blurred.roll(1, axis)) / 2
    energy = _cross_rms(imbalance, response, 1e-2, coarse)
    return _ENERGY_SHARE * energy + _cross_rms(blurred, blurred, 5e-3, coarse)


def _cross_rms(left: Tensor, right: Tensor, floor: float, lenient: bool) -> Tensor:
    """Roughly the root of the mean product, with one factor from each half of the run.

    If ``lenient``, large errors count only logarithmically, so that walls too sharp for a coarse
    grid do not spoil the fit elsewhere.
    """
    squared = (left * right).flatten(1).mean(1).detach()
    scale = (squared + floor**2) * (1 + lenient * squared / (3 * floor) ** 2)
    return (left * right.flip(1)).flatten(1).mean(1) / scale.sqrt()


class Loss(NamedTuple):
    """A way to train, which a functional chooses by name in `Functional.loss`."""

    of_batch: Callable[[Sequence[Example], Tensor, bool], Tensor]
    needs_halves: bool  # whether it takes the two halves of a run, or their mean
    with_stability: bool  # whether the penalty for an unstable uniform fluid is added


LOSSES = {
    "response": Loss(response_loss, needs_halves=True, with_stability=True),
    "variance": Loss(variance_loss, needs_halves=False, with_stability=False),
}
