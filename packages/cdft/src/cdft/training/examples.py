"""Simulated fields, brought to the grids that a functional serves."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from scipy import sparse

import sim_data
from sim_data.fields import Fluid, Potential, boltzmann_mean, fluid_of
from sim_data.storage import PathLike, path_list

from ..functionals.base import Functional
from ..functionals.validity import WIDEST_SPACING, TrainedRange, local_density, serves
from ..grid import Grid
from ..io.voxel_files import read_frames
from ..solver.external import species_potentials


@dataclass(frozen=True, eq=False)
class Field:
    """A simulated equilibrium. ``halves`` (2, x, y, z) are the mean densities of the run's halves.

    For a mixture, the arrays have a species axis before x, and ``chemical_potential`` is an array.
    A field in a framework has the whole run in place of the halves, and has a ``susceptibility``,
    d ln(N) / d(mu / T). ``definitions`` holds the JSON of each species' potential, if it is known.
    """

    grid: Grid
    halves: np.ndarray
    potential: np.ndarray
    temperature: float
    chemical_potential: Any
    fluid: Fluid | None = None  # if the data name it
    definitions: tuple[str, ...] = ()
    susceptibility: float | None = None

    @property
    def external(self) -> Any:
        """The potential as `solve` takes it, with its detail within the voxels if that is known."""
        return list(map(_defined, self.definitions)) or self.potential

    @property
    def density(self) -> np.ndarray:
        return self.halves.mean(axis=0)

    @property
    def species(self) -> int:
        return self.potential.size // math.prod(self.grid.shape)

    @property
    def species_density(self) -> np.ndarray:
        """The density as (species, x, y, z), for a pure fluid too."""
        return self.density.reshape(self.species, *self.grid.shape)

    @property
    def particles(self) -> float:
        return float(self.density.sum()) * self.grid.voxel_volume

    def coarsened(self, shift: Sequence[int] = (0, 0, 0)) -> "Field":
        """Merge voxels in pairs along each axis, after rolling the box by ``shift`` of them."""
        shape = self.grid.shape
        sides = np.where(np.equal(shape, 1), 2, 1) * self.grid.lengths
        within = -5, -3, -1  # the axes of `_blocks` that run within a merged voxel
        average, energies = partial(np.mean, axis=within), _blocks(self.potential, shift)
        return Field(
            Grid(tuple(sides), 2 * self.grid.spacing),
            _blocks(self.halves, shift).mean(within),
            boltzmann_mean(energies, self.temperature, average, within).potential,
            self.temperature,
            self.chemical_potential,
            self.fluid,
            self.definitions,
        )

    def views(self, spacing: float, slack: float) -> list["Field"]:
        """This field at the nominal ``spacing``: as it is, or coarsened in up to four ways."""
        if serves(spacing, slack, self.grid):
            return [self]
        even = all(n == 1 or n % 2 == 0 for n in self.grid.shape)
        if not (even and serves(spacing / 2, slack, self.grid)):
            return []
        shifts = (np.greater(self.grid.shape, 1) * np.tri(4, 3, -1, dtype=int)).tolist()
        return [self.coarsened(shift) for shift in dict.fromkeys(map(tuple, shifts))]

    def orbits(self) -> np.ndarray:
        """Label the voxels, so that those related by a symmetry of the field share a label."""
        index = np.arange(math.prod(self.grid.shape)).reshape(self.grid.shape)
        maps = [index.ravel(), *self._symmetries(index)]
        edges = np.tile(index.ravel(), len(maps)), np.concatenate(maps)
        graph = sparse.coo_array((np.ones(len(edges[0])), edges))
        return sparse.csgraph.connected_components(graph, directed=False)[1].reshape(index.shape)

    def _symmetries(self, index: np.ndarray) -> Iterator[np.ndarray]:
        """Permutations of the voxels that leave the field unchanged."""
        if self.definitions and isinstance(framework := self.external[0], sim_data.Framework):
            for rotation in framework.rotations if self.species == 1 else ():
                order = abs(rotation).argmax(axis=0)
                if abs(rotation).sum() == 3 and index.transpose(order).shape == index.shape:
                    mirrored = tuple(np.flatnonzero(rotation.sum(axis=0) < 0).tolist())
                    yield np.flip(index.transpose(order), mirrored).ravel()
            return
        images = [np.roll(np.flip(index, a), n, a) for a in range(3) for n in (0, 1)]
        images += [np.roll(np.flip(index), n, (0, 1, 2)) for n in (0, 1)]
        for order in itertools.permutations(range(3)):
            if np.array_equal(np.take(self.grid.lengths, order), self.grid.lengths):
                images.append(index.transpose(order))
        values = np.vstack([self.halves, np.tanh(self.potential / 10)[None]])
        values = values.reshape(-1, index.size)
        for image in map(np.ravel, images):
            if np.allclose(values[:, image], values, rtol=2e-3, atol=1e-6):
                yield image


@functools.lru_cache(maxsize=8)
def _defined(definition: str) -> Potential | sim_data.Framework:
    is_framework = definition.startswith('{"cell"')
    return (sim_data.Framework if is_framework else Potential).from_json(definition)


def read_fields(paths: PathLike | Iterable[PathLike]) -> Iterator[Field]:
    """Yield the fields in sim-data shards and in extended XYZ files.

    An axis that was averaged over becomes one voxel thick. An extended XYZ file has the columns
    ``density`` and ``V_ext``, and its header has ``T`` and, if known, ``mu``.
    """
    for path in path_list(paths):
        if path.is_file():
            yield from _read_file(path)
            continue
        names = "density", "temperature", "chemical_potential", "definition"
        for shard in sim_data.FIELDS.open(path):
            fluid = fluid_of(shard)
            for halves, t, mu, texts, potential, lengths in _rows(
                shard, *names, "potential", "lengths"
            ):
                field = _field(halves, potential, lengths, t, mu)
                yield replace(field, fluid=fluid, definitions=tuple(map(str, texts)))
        for shard in sim_data.PORES.open(path):
            rows = _rows(shard, *names, "particles", "particle_variance")
            yield from itertools.starmap(partial(_pore, fluid_of(shard)), rows)


def _rows(shard: xr.Dataset, *names: str) -> Iterator[tuple[Any, ...]]:
    size = shard.density.encoding["chunks"][0]
    for start in range(0, shard.sizes["sample"], size):
        yield from zip(*(shard[name][start : start + size].values for name in names), strict=True)


def _pore(
    fluid: Fluid,
    density: np.ndarray,
    temperature: float,
    mu: np.ndarray,
    texts: np.ndarray,
    particles: np.ndarray,
    variances: np.ndarray,
) -> Field:
    definitions = tuple(map(str, texts))
    frameworks: list[Any] = list(map(_defined, definitions))
    cell, shape = frameworks[0].cell, density.shape[1:]
    grid = Grid(cell=cell, spacing=float((np.linalg.norm(cell, axis=1) / shape).max()))
    grid = grid.refined(tuple(np.divide(shape, grid.shape)))
    potential = species_potentials(frameworks, grid, temperature, fluid.species).numpy()
    if fluid.species == 1:
        density, potential, mu = density[0], potential[0], mu.item()
    susceptibility = float(variances.sum() / max(particles.sum(), 1e-30))
    state = float(temperature), mu, fluid, definitions, susceptibility
    return Field(grid, density[None], potential, *state)


def _read_file(path: Path) -> Iterator[Field]:
    try:
        for (density, potential), lengths, info in read_frames(path, ["density", "V_ext"], ["T"]):
            density = density.reshape(-1, *density.shape[-3:])
            potential = np.broadcast_to(potential, density.shape)
            mu = np.broadcast_to(np.asarray(info.get("mu", np.nan), float), len(density))
            yield _field(np.stack([density] * 2), potential, np.array(lengths), info["t"], mu)
    except (ValueError, TypeError) as error:
        named = str(error).startswith(str(path))
        raise ValueError(str(error) if named else f"{path}: {error}") from None


def _field(
    halves: np.ndarray,
    potential: np.ndarray,
    lengths: np.ndarray,
    temperature: float,
    mu: np.ndarray,
) -> Field:
    """Check arrays that have a species axis, and make a `Field` (without it, for one species)."""
    if not ((np.isfinite(halves) & (halves >= 0)).all() and (potential > -np.inf).all()):
        raise ValueError(
            "the data hold a density or a potential that is NaN, or a negative density"
        )
    if not 0 < float(temperature) < math.inf:
        raise ValueError(f"the data hold a temperature of {temperature}")
    shape = potential.shape[1:]
    resolved = np.greater(shape, 1)
    spacing = float((lengths / shape)[resolved].max(initial=0)) or 0.25
    grid = Grid(tuple(np.where(resolved, lengths, spacing)), spacing)
    if grid.shape != shape:
        raise ValueError(f"the voxels of a field must be nearly cubes, got {shape}")
    known = None if np.isnan(mu).any() else mu if len(mu) > 1 else float(mu[0])
    if len(potential) == 1:
        halves, potential = halves[:, 0], potential[0]
    return Field(grid, halves, potential, float(temperature), known)


def covered_range(fields: Mapping[float, Iterable[Field]], functional: Functional) -> TrainedRange:
    """The range that the fields at each nominal spacing cover, with a few percent to spare."""

    def extremes(field: Field) -> tuple[float, float, float]:
        density = torch.from_numpy(field.species_density)
        local = local_density(density, field.grid, functional.volumes)
        return field.temperature, float(local.max()), float(density.max())

    tables = [np.array(list(map(extremes, group))) for group in fields.values()]
    seen, local, _ = np.concatenate(tables).T
    ends = math.floor(seen.min() * 40) / 40, math.ceil(seen.max() * 40) / 40
    temperatures = np.unique(np.geomspace(*ends, 8).round(3))
    # A density that is still fluid at one temperature is fluid at any higher one.
    densest = [1.02 * local[seen <= max(1.08 * t, seen.min())].max() for t in temperatures]
    peaks = [1.2 * table[:, 2].max() for table in tables]
    limits = temperatures.tolist(), [round(float(value), 3) for value in densest]
    if functional.band:  # any spacing up to the widest, and any density within one voxel
        return TrainedRange(*limits, [WIDEST_SPACING, *fields], [], 1.0)
    return TrainedRange(*limits, list(fields), np.round(peaks, 2).tolist(), functional.slack)


def _blocks(values: np.ndarray, shift: Sequence[int]) -> np.ndarray:
    split = [size for n in values.shape[-3:] for size in (max(n // 2, 1), min(n, 2))]
    return np.roll(values, tuple(shift), (-3, -2, -1)).reshape(*values.shape[:-3], *split)
