"""Many fields, simulated in parallel and stored as one shard."""

import functools
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import xarray as xr

from ..atomic import PathLike
from ..shards import write_shard
from .sampler import check_settings, sample_field
from .schema import FIELDS
from .system import CUTOFF, FluidSystem


def write_fields(
    path: PathLike,
    systems: Sequence[FluidSystem],
    steps: int = 100_000,
    *,
    seed: int = 0,
    engine: str = "numba",
    platform: str | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run `sample_field` on every system and write the shard ``path``. Call again to resume."""
    check_settings(steps, engine, platform)
    if len(shapes := {system.shape for system in systems}) > 1:
        raise ValueError(f"the fields of one shard must share a shape, got {sorted(shapes)}")
    seeds = np.random.SeedSequence(seed).generate_state(len(systems)).tolist()
    return write_shard(
        path,
        FIELDS,
        functools.partial(_simulate, steps=steps, engine=engine, platform=platform),
        list(zip(systems, seeds, strict=True)),
        identity=[list(map(repr, systems)), steps, seed, engine],
        common=describe(engine, platform, seed).assign_coords(axis=list("xyz")),
        workers=workers,
        progress=progress,
    )


def describe(engine: str, platform: str | None, seed: int) -> xr.Dataset:
    """What all samples of a fluid shard have in common."""
    try:
        programs = {name: version(name) for name in ("numpy", "numba", engine)}
    except PackageNotFoundError as error:
        raise ImportError(f"{error.name} is missing: install sim-data[{engine}]") from None
    method = {
        "engine": engine,
        "platform": platform,
        "dynamics": "BAOAB Langevin; Metropolis insertion and deletion if grand-canonical",
    }
    attrs = {
        "fluid": {"pair": "truncated and shifted Lennard-Jones", "cutoff": CUTOFF},
        "units": "reduced: sigma, epsilon, mass, k_B and the thermal wavelength are 1",
        "method": method,
        "seed": seed,
        "programs": programs,
    }
    return xr.Dataset(coords={"species": ["LJ"]}, attrs=attrs)


def _simulate(
    task: tuple[FluidSystem, int], steps: int, engine: str, platform: str | None
) -> dict[str, Any]:
    system, seed = task
    field = sample_field(system, steps, seed=seed, engine=engine, platform=platform)
    return {
        "density": _round_bits(field.halves[:, None], 11),
        "potential": _round_bits(field.potential[None], 14),
        "lengths": system.potential.lengths,
        "temperature": system.temperature,
        "chemical_potential": [np.nan if system.particles else system.chemical_potential],
        "particles": [field.density.mean() * system.volume],
        "particle_variance": [field.particle_variance],
        "definition": [system.potential.to_json()],
        "seed": seed,
        "steps": steps,
        "timestep": system.timestep,
        "start_empty": system.start_empty,
        "exchanges": field.exchanges,
        "symmetries": field.symmetries,
    }


def _round_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Drop binary digits far below the noise, which halves the size on disk."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**bits), exponent - bits).astype(np.float32)
