"""Density fields in frameworks and oblique cells, and the shards that hold them."""

import functools
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ...jobs.shards import SampleRejected
from ...storage.atomic import PathLike
from ..dataset import check_one_shape, round_bits, write_runs
from ..engines.choice import Engine
from ..pairs import LENNARD_JONES, Fluid
from ..sampler import check_steps
from ..schema import PORES
from ..system import check_shape, check_temperature
from .monte_carlo import MonteCarlo, box_repeats, checked_chemical_potentials
from .solids import Solid, Tabulated

_DEFAULT_STEPS = {"numba": 4_000_000, "openmm": 100_000}
_METHODS = {
    "numba": "grand-canonical Monte Carlo",
    "openmm": "Langevin; Metropolis insertion and deletion",
}
_MOST_STORED_POINTS = 2**21  # in a table that a shard holds as text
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
        box_repeats(self.solids, self.fluid)
        check_temperature(self.temperature)
        checked_chemical_potentials(self.chemical_potential, self.fluid.species)
        check_shape(self.shape)

    @property
    def solids(self) -> tuple[Solid, ...]:
        """The solid as each species feels it."""
        if isinstance(self.solid, Solid):
            return (self.solid,) * self.fluid.species
        return tuple(self.solid)


@dataclass(frozen=True)
class SampledPore:
    """The fluid in one cell. Every array begins with a species axis, for a pure fluid too."""

    density: np.ndarray  # (species, x, y, z): voxel means
    particles: np.ndarray
    particle_error: np.ndarray  # the standard error of ``particles``
    particle_variance: np.ndarray  # dN / d(mu / T)
    exchanges: int


def sample_pore(
    system: PoreSystem,
    steps: int | None = None,
    *,
    seed: int = 0,
    engine: str | None = None,
    platform: str | None = None,
) -> SampledPore:
    """Average the density over ``steps``, after a quarter as many to settle.

    For the default ``engine``, "numba", a step is one Monte Carlo move of one particle, and the
    default is 4,000,000. For "openmm", on a ``platform``, it is one step of molecular dynamics of
    all particles, and the default is 100,000; a round of insertions and deletions follows every 40.

    The solid begins empty. A run whose loading still drifts, or whose particles are hardly ever
    exchanged, raises `SampleRejected`.
    """
    chosen, steps = _engine_and_steps(engine, platform, steps)
    if chosen.name == "openmm":
        from .openmm_chain import OpenMMChain

        chain: MonteCarlo = OpenMMChain(system, seed, platform)
    else:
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
    steps: int | None = None,
    *,
    seed: int = 0,
    engine: str | None = None,
    platform: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run `sample_pore` on every system and write the shard ``path``. Call again to resume."""
    check_one_shape(systems)
    tables = [each for system in systems for each in system.solids if isinstance(each, Tabulated)]
    if any(table.values.size > _MOST_STORED_POINTS for table in tables):
        raise ValueError(
            f"a shard holds tables of at most {_MOST_STORED_POINTS:,} energies: call `sample_pore`"
        )
    chosen, steps = _engine_and_steps(engine, platform, steps)
    work, method = functools.partial(_simulate, engine=chosen), _METHODS[chosen.name]
    running = {"workers": workers, "executor": executor, "progress": progress}
    return write_runs(path, PORES, work, systems, steps, seed, chosen, method, **running)


def _engine_and_steps(
    name: str | None, platform: str | None, steps: int | None
) -> tuple[Engine, int]:
    if name not in (None, *_DEFAULT_STEPS):
        raise ValueError(f"the engine for a pore must be numba or openmm, got {name!r}")
    engine = Engine.chosen(name, platform, None)
    steps = _DEFAULT_STEPS[engine.name] if steps is None else steps
    check_steps(steps)
    return engine, steps


def _simulate(system: PoreSystem, steps: int, seed: int, engine: Engine) -> dict[str, Any]:
    found = sample_pore(system, steps, seed=seed, engine=engine.name, platform=engine.platform)
    return vars(found) | {
        "density": round_bits(found.density, 7),
        "temperature": system.temperature,
        "chemical_potential": np.array(system.chemical_potential, float, ndmin=1),
        "definition": [solid.to_json() for solid in system.solids],
        "seed": seed,
        "steps": steps,
    }
