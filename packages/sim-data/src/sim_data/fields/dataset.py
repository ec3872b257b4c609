"""Many fields, simulated in parallel and stored as one shard."""

import functools
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr

from ..jobs.shards import write_shard
from ..storage.atomic import PathLike
from ..storage.schema import Schema
from .engines.choice import Engine
from .pairs import LENNARD_JONES, Fluid, species_labels
from .sampler import check_steps, sample_field
from .schema import FIELDS
from .system import FluidSystem


def write_fields(
    path: PathLike,
    systems: Sequence[FluidSystem],
    steps: int = 100_000,
    *,
    seed: int = 0,
    engine: str | None = None,
    platform: str | None = None,
    device: Any = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run `sample_field` on every system and write the shard ``path``. Call again to resume."""
    check_one_shape(systems)
    chosen = Engine.chosen(engine, platform, device)
    work = functools.partial(_simulate, engine=chosen)
    if chosen.device not in (None, "cpu"):
        workers = workers or 1  # further processes would only compete for the same GPU
    running: dict[str, Any] = {"workers": workers, "executor": executor, "progress": progress}
    return write_runs(path, FIELDS, work, systems, steps, seed, chosen, **running)


def check_one_shape(systems: Sequence[Any]) -> None:
    if len(shapes := {tuple(system.shape) for system in systems}) > 1:
        raise ValueError(f"the fields of one shard must share a shape, got {sorted(shapes)}")


def write_runs(
    path: PathLike,
    schema: Schema,
    work: Callable[..., dict[str, Any]],
    systems: Sequence[Any],
    steps: int,
    seed: int,
    engine: Engine,
    dynamics: str = "Langevin; Metropolis insertion and deletion if grand-canonical",
    **running: Any,
) -> xr.Dataset:
    """Store ``work(system, steps, seed=...)`` for each system, each with a seed of its own."""
    check_steps(steps)
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, got {seed}")
    if len(fluids := {system.fluid for system in systems}) != 1:
        raise ValueError(f"a shard needs systems of one fluid, got {len(fluids)} fluids")
    (fluid,) = fluids
    attrs = {
        "fluid": {"pairs": fluid.to_json(), "cutoff": fluid.cutoff},
        "units": "reduced: sigma, epsilon, mass, k_B and the thermal wavelength are 1",
        "method": {
            "engine": engine.name,
            "platform": engine.platform or engine.device,
            "dynamics": dynamics,
        },
        "seed": seed,
        "programs": engine.programs(),
    }
    coords = {"species": ["LJ"] if fluid == LENNARD_JONES else species_labels(fluid.species)}
    coords |= {"axis": list("xyz")} if schema is FIELDS else {}
    seeds = np.random.SeedSequence(seed).generate_state(len(systems)).tolist()
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # every digit of any array
        definitions = list(map(repr, systems))
    return write_shard(
        path,
        schema,
        functools.partial(_seeded, work, steps),
        list(zip(systems, seeds, strict=True)),
        identity=[definitions, steps, seed, engine.name],
        common=lambda: xr.Dataset(coords=coords, attrs=attrs),
        **running,
    )


def fluid_of(shard: xr.Dataset) -> Fluid:
    """The fluid that a shard simulates. If it lists no pair potentials, that is Lennard-Jones."""
    pairs = shard.attrs["fluid"].get("pairs")
    return Fluid.from_json(pairs) if pairs else LENNARD_JONES


def _seeded(work: Callable[..., Any], steps: int, task: tuple[FluidSystem, int]) -> Any:
    return work(task[0], steps, seed=task[1])


def _simulate(system: FluidSystem, steps: int, seed: int, engine: Engine) -> dict[str, Any]:
    place = {"platform": engine.platform, "device": engine.device}
    field = sample_field(system, steps, seed=seed, engine=engine.name, **place)
    halves = field.halves.reshape(2, -1, *system.shape)
    return {
        "density": round_bits(halves, 11),
        "potential": round_bits(field.potential.reshape(halves.shape[1:]), 14),
        "lengths": system.lengths,
        "temperature": system.temperature,
        "chemical_potential": np.array(system.chemical_potential, float, ndmin=1),
        "particles": halves.mean(axis=(0, 2, 3, 4)) * system.volume,
        "particle_variance": field.particle_variance,
        "definition": [potential.to_json() for potential in system.potentials],
        "seed": seed,
        "steps": steps,
        "timestep": system.timestep,
        "start_empty": system.start_empty,
        "exchanges": field.exchanges,
        "symmetries": field.symmetries,
    }


def round_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Round to a mantissa of ``bits`` bits, far below the noise, to halve the size on disk."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**bits), exponent - bits).astype(np.float32)
