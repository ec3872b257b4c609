"""Density fields in frameworks and oblique cells, and the shards that hold them."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ...jobs.shards import SampleRejected
from ...storage.atomic import PathLike
from ..dataset import round_bits, write_runs
from ..engines.choice import Engine
from ..pairs import LENNARD_JONES, Fluid
from ..sampler import check_steps
from ..schema import PORES
from ..system import MAX_VOXELS
from .monte_carlo import MonteCarlo, Solid
from .solids import Framework

_BLOCKS = 8
_LEAST_TURNOVER = 10  # accepted insertions and deletions per particle


@dataclass(frozen=True, eq=False)
class PoreSystem:
    """The fluid in a ``solid`` at fixed ``chemical_potential``.

    ``shape`` is the shape of the density histogram over one cell. A mixture needs a chemical
    potential for each species, and may have a solid for each.
    """

    solid: Solid | tuple[Solid, ...]
    shape: tuple[int, ...]
    temperature: float
    chemical_potential: float | tuple[float, ...]
    fluid: Fluid = LENNARD_JONES

    def __post_init__(self) -> None:
        species, cells = self.fluid.species, [solid.cell for solid in self.solids]
        if len(cells) != species or not np.allclose(cells, cells[0]):
            raise ValueError(f"give one solid, or one for each of {species} species in one cell")
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the temperature must be positive and finite, got {self.temperature}")
        mus = np.array(self.chemical_potential, float)
        if mus.size != species or not np.isfinite(mus).all():
            raise ValueError(f"give a finite chemical potential for each of {species} species")
        if len(self.shape) != 3 or min(self.shape) < 1 or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(
                f"shape must be three counts, {MAX_VOXELS} in all at most: {self.shape}"
            )

    @property
    def solids(self) -> tuple[Solid, ...]:
        """The solid as each species feels it."""
        return self.solid if isinstance(self.solid, tuple) else (self.solid,) * self.fluid.species


@dataclass(frozen=True)
class SampledPore:
    """The fluid in one cell. Every array begins with a species axis, for a pure fluid too."""

    density: np.ndarray  # (species, x, y, z): voxel means
    particles: np.ndarray
    particle_error: np.ndarray  # the standard error of ``particles``
    particle_variance: np.ndarray  # dN / d(mu / T)
    exchanges: int


def sample_pore(system: PoreSystem, steps: int = 4_000_000, *, seed: int = 0) -> SampledPore:
    """Average the density over ``steps`` Monte Carlo moves, after a quarter as many to settle.

    The solid begins empty. A run whose loading still drifts, or whose particles are hardly ever
    exchanged, raises `SampleRejected`.
    """
    check_steps(steps)
    chain = MonteCarlo(system.solids, system.temperature, system.fluid, seed)
    chain.settle(system.chemical_potential, steps // 4)
    runs = [chain.run(steps // _BLOCKS, system.shape) for _ in range(_BLOCKS)]
    loadings = np.array([run.particles for run in runs])
    particles, exchanges = loadings.mean(axis=0), sum(run.exchanges for run in runs)
    first, last = loadings.reshape(2, _BLOCKS // 2, -1).mean(axis=1)
    scatter = np.diff(loadings, axis=0).std(axis=0)
    if (abs(first - last) > np.maximum(2.5 * scatter, 0.01 * particles)).any():
        raise SampleRejected(
            f"the loading drifted from {first.sum():.4g} to {last.sum():.4g}: run longer"
        )
    if exchanges < _LEAST_TURNOVER * particles.sum() * chain.cells:
        raise SampleRejected("the particles are hardly exchanged: the fluid froze, or run longer")
    return SampledPore(
        np.mean([run.density for run in runs], axis=0),
        particles,
        loadings.std(axis=0, ddof=1) / _BLOCKS**0.5,
        np.concatenate([run.counts for run in runs]).var(axis=0) / chain.cells,
        exchanges,
    )


def write_pores(
    path: PathLike,
    systems: Sequence[PoreSystem],
    steps: int = 4_000_000,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run `sample_pore` on every system and write the shard ``path``. Call again to resume."""
    if len(shapes := {system.shape for system in systems}) > 1:
        raise ValueError(f"the fields of one shard must share a shape, got {sorted(shapes)}")
    if not all(isinstance(solid, Framework) for system in systems for solid in system.solids):
        raise ValueError("a shard holds frameworks only: call `sample_pore` for a table")
    running = {"workers": workers, "executor": executor, "progress": progress}
    engine, dynamics = Engine.chosen("numba", None, None), "grand-canonical Monte Carlo"
    return write_runs(path, PORES, _simulate, systems, steps, seed, engine, dynamics, **running)


def _simulate(system: PoreSystem, steps: int, seed: int) -> dict[str, Any]:
    found = sample_pore(system, steps, seed=seed)
    return vars(found) | {
        "density": round_bits(found.density, 7),
        "temperature": system.temperature,
        "chemical_potential": np.array(system.chemical_potential, float, ndmin=1),
        "definition": [solid.to_json() for solid in system.solids if isinstance(solid, Framework)],
        "seed": seed,
        "steps": steps,
    }
