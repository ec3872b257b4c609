"""Bringing external potentials and densities, in any form that users give, to voxel values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from sim_data import Framework
from sim_data.fields import Potential, boltzmann_average, boltzmann_mean, voxel_quadrature

from ..functionals.subvoxels import split
from ..grid import Grid

External = Callable[..., Any] | Framework | np.ndarray | xr.DataArray | Tensor | None
_FRAMEWORK_SPACING = 0.07  # between the points over which a framework's potential is averaged


def voxel_potential(
    potential: External, grid: Grid, temperature: float, thrifty: bool = False
) -> Tensor:
    """The effective potential of each voxel, in float64; inf is a wall and None is no potential.

    A function ``f(x, y, z)`` of NumPy arrays is Boltzmann-averaged, -T ln <exp(-V / T)>. So are a
    `sim_data.Framework` and a torch module, whose result stays differentiable in its parameters.
    Voxel values are used as given. ``thrifty`` takes fewer points, which suits small voxels.
    """
    if isinstance(potential, Potential):
        _check_box(potential, grid)
    if isinstance(potential, nn.Module):
        return _average_module(potential, grid, temperature, thrifty)
    if isinstance(potential, Framework):
        samples = framework_samples(potential, grid)
        potential = boltzmann_mean(samples, temperature, partial(np.mean, axis=0), 0).potential
    elif callable(function := potential):
        request = grid.lengths, grid.shape, temperature
        potential = boltzmann_average(
            lambda *sides: function(*grid.cartesian(*sides)), *request, thrifty=thrifty
        )
    values = voxel_values(
        np.zeros(grid.shape) if potential is None else potential, grid, "potential"
    )
    if (values == -math.inf).any():
        raise ValueError("the potential holds -inf: give wells a finite depth, and walls +inf")
    return values


def framework_samples(framework: Framework, grid: Grid) -> np.ndarray:
    """A framework's potential at evenly spread points in each voxel, as (points, x, y, z)."""
    if not np.allclose(framework.cell, grid.vectors, atol=1e-5):
        raise ValueError("the grid must have the framework's cell: use Grid(cell=framework.cell)")
    points = np.ceil(np.divide(grid.steps, _FRAMEWORK_SPACING)).astype(int)
    return split(torch.from_numpy(framework.energies(points * grid.shape)), grid.shape).numpy()


def is_resolvable(potentials: Any) -> bool:
    """Whether every species' potential is known between the voxel centres too."""
    given = _split_species(potentials) or [potentials]
    return all(each is None or callable(each) or isinstance(each, Framework) for each in given)


def species_potentials(
    potentials: Any, grid: Grid, temperature: float, species: int, thrifty: bool = False
) -> Tensor:
    """`voxel_potential` as (species, x, y, z), from a potential for each species or one for all."""
    given = _split_species(potentials)
    if given is None:
        return torch.stack([voxel_potential(potentials, grid, temperature, thrifty)] * species)
    if len(given) != species:
        raise ValueError(
            f"give one potential or one for each species ({species}), got {len(given)}"
        )
    return torch.stack([voxel_potential(each, grid, temperature, thrifty) for each in given])


def voxel_values(values: Any, grid: Grid, name: str) -> Tensor:
    """``values`` as a float64 tensor of the grid's shape, without NaN."""
    if isinstance(values, xr.DataArray) and set(values.dims) == set("xyz"):
        values = values.transpose(*"xyz")
    if not isinstance(values, Tensor):
        values = torch.from_numpy(np.array(values, dtype=float))
    if values.shape != grid.shape:
        raise ValueError(
            f"the {name} must have the grid's shape {grid.shape}, got {(*values.shape,)}"
        )
    if values.isnan().any():
        raise ValueError(
            f"the {name} holds NaN, first at voxel {values.isnan().nonzero()[0].tolist()}"
        )
    return values.double()


def density_values(density: Any, grid: Grid, species: int) -> Tensor:
    """A user's density, checked, as a float64 tensor (species, x, y, z)."""
    given = _split_species(density) or [density]
    if len(given) != species:
        raise ValueError(f"give a density for each species ({species}), got {len(given)}")
    values = torch.stack([voxel_values(each, grid, "density").detach() for each in given])
    if not ((values >= 0) & values.isfinite()).all():
        raise ValueError("the density must be finite and not negative")
    return values


def _split_species(fields: Any) -> list[Any] | None:
    """Each species' entry in the order A, B, ..., or None if ``fields`` is a single field."""
    if isinstance(fields, xr.DataArray) and "species" in fields.dims:
        return list(fields.sortby("species").transpose("species", ...))
    if isinstance(fields, list | tuple):  # nested lists of voxel values hold planes, not fields
        first = fields[0] if fields else None
        is_plane = isinstance(first, list | tuple | np.ndarray) and np.ndim(first) == 2
        return None if is_plane else list(fields)
    return list(fields) if len(getattr(fields, "shape", ())) == 4 else None


def _check_box(potential: Potential, grid: Grid) -> None:
    """Check that the grid holds whole periods of the potential, except along a one-voxel side."""
    if not grid.is_rectangular:
        raise ValueError("this potential repeats in a rectangular box: give the grid its lengths")
    for period, side, count in zip(potential.lengths, grid.lengths, grid.shape, strict=True):
        if count > 1 and not math.isclose(side / period, max(round(side / period), 1)):
            raise ValueError(
                f"the potential's box {potential.lengths} does not tile {grid.lengths}: "
                "make each side of the grid a whole number of periods"
            )


def _average_module(module: nn.Module, grid: Grid, temperature: float, thrifty: bool) -> Tensor:
    tensors = [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
    like = tensors[0] if tensors else torch.zeros(0, dtype=torch.float64, device="cpu")

    def call(*points: np.ndarray) -> Tensor:
        return module(*(torch.from_numpy(axis).to(like) for axis in grid.cartesian(*points)))

    @torch.no_grad()
    def probe(*points: np.ndarray) -> np.ndarray:
        return call(*points).numpy(force=True)

    places, averages = [], []
    request = grid.lengths, grid.shape, temperature, thrifty
    for voxels, points, weights in voxel_quadrature(probe, *request):
        energy = call(*points).double().expand(points.shape[1:])
        average = partial(torch.mv, vec=energy.new_tensor(weights))
        averages.append(boltzmann_mean(energy, temperature, average, 1, torch).potential)
        places.append(voxels)
    order = torch.from_numpy(np.argsort(np.concatenate(places))).to(like.device)
    return voxel_potential(torch.cat(averages)[order].view(grid.shape), grid, temperature)
