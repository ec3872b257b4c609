"""The uniform fluid at fixed chemical potential: density, pressure, energy and S(k)."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..jobs.shards import SampleRejected
from ..storage.atomic import PathLike
from .dataset import write_runs
from .engines.choice import Engine
from .pairs import LENNARD_JONES, Fluid
from .potentials import Potential
from .random_systems import random_chemical_potential, random_streams, random_temperature
from .sampler import check_mixing, check_steps, settled
from .schema import STATES
from .system import FluidSystem

if TYPE_CHECKING:
    from .engines.particles import Particles

_SIDE = 8.0
_ORDERS = 14  # multiples of the box's smallest wavenumber, which reach k = 11
_SHELL = 0.25  # the width in k over which S(k) is averaged
_BINS = 4096  # in the histogram of squared pair distances
_SHORTER = 0.5  # the usual time step would lower a dense liquid's pressure by 0.6%
_BRAGG = 12.0  # a mean S(k) above this indicates a crystal
_CRITICAL = 8.0  # a Var(N) / N above this suffers from finite-size effects


def empty_box(
    temperature: float, chemical_potential: Any, start_empty: bool, fluid: Fluid = LENNARD_JONES
) -> FluidSystem:
    box = Potential((_SIDE,) * 3)
    return FluidSystem(box, (1, 1, 1), temperature, None, chemical_potential, start_empty, fluid)


def random_states(
    count: int,
    *,
    seed: int = 0,
    temperatures: Sequence[float] | None = None,
    fluid: Fluid = LENNARD_JONES,
) -> list[FluidSystem]:
    """Empty boxes at random temperatures and chemical potentials, from vapour to dense liquid."""
    systems = []
    for rng in random_streams(count, seed, temperatures):
        temperature = random_temperature(rng, temperatures)
        mu, dilute = random_chemical_potential(rng, temperature, [-0.2] * fluid.species, fluid)
        systems.append(empty_box(temperature, mu, dilute, fluid))
    return systems


def write_states(
    path: PathLike,
    systems: Sequence[FluidSystem],
    steps: int = 20_000,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run `sample_state` on every system and write the shard ``path``. Call again to resume."""
    running: dict[str, Any] = {"workers": workers, "executor": executor, "progress": progress}
    engine = Engine.chosen("numba", None, None)
    return write_runs(path, STATES, sample_state, systems, steps, seed, engine, **running)


def sample_state(system: FluidSystem, steps: int = 20_000, *, seed: int = 0) -> dict[str, Any]:
    """The variables of `STATES`, averaged over ``steps`` of MD in a cube with no potential."""
    side, pair = system.lengths[0], system.fluid.pairs[0]
    if system.potentials != (Potential((side,) * 3),):
        raise ValueError(
            "a uniform state needs one species, in a cubic box with no external potential"
        )
    check_steps(steps)
    particles = settled(system, steps, seed, Engine())
    particles.timestep *= _SHORTER
    from .engines.moves import count_pairs

    pairs, power, counts, accepted = np.zeros(_BINS), 0.0, [], 0
    for accepted_now, _ in particles.stretches(steps // 80 * 80):
        count_pairs(particles.box, particles.position, particles.count, pairs)
        power, accepted = power + _density_waves(particles), accepted + accepted_now
        counts.append(particles.count)
    check_mixing(particles, np.reshape(counts, (2, -1, 1, 1)), accepted)
    if not sum(counts) or np.var(counts) > _CRITICAL * np.mean(counts):
        raise SampleRejected("the box is empty, or the state is too near the critical point")

    orders = np.indices(np.shape(power)) - np.array([_ORDERS, _ORDERS, 0])[:, None, None, None]
    lengths = np.linalg.norm(orders, axis=0)
    inside = (lengths > 0) & (lengths <= _ORDERS)
    k, structure = 2 * np.pi / side * lengths[inside], np.asarray(power)[inside] / sum(counts)
    if structure[k > 3].max(initial=0) > _BRAGG and np.mean(counts) > 20:
        raise SampleRejected("the fluid froze")
    shells = np.unique((k / _SHELL).astype(int), return_inverse=True)[1]

    distance = pair.reach * np.sqrt((np.arange(_BINS) + 0.5) / _BINS)
    stretched, squeezed = (pair(distance * (1 + s)) for s in (1e-6, -1e-6))
    pairs /= len(counts) * system.volume
    density = np.mean(counts) / system.volume
    return {
        "temperature": system.temperature,
        "chemical_potential": np.nan if system.particles else system.chemical_potential,
        "density": density,
        "pressure": density * system.temperature - pairs @ (stretched - squeezed) / 6e-6,
        "energy_density": pairs @ pair(distance),
        "wavenumber": np.bincount(shells, k) / np.bincount(shells),
        "structure_factor": np.bincount(shells, structure) / np.bincount(shells),
        "side": side,
        "seed": seed,
        "steps": steps,
        "exchanges": accepted,
    }


def _density_waves(particles: "Particles") -> np.ndarray:
    """|rho(k)|^2 for the orders -n ... n along x and y, and 0 ... n along z."""
    turns = particles.position[:, None, : particles.count] * np.float32(2 * np.pi / 2**32)
    angles = turns.astype(np.float32) * np.arange(-_ORDERS, _ORDERS + 1, dtype=np.float32)[:, None]
    x, y, z = np.cos(angles) + 1j * np.sin(angles)
    waves = (x[:, None] * z[_ORDERS:]).reshape(len(x) * (_ORDERS + 1), -1) @ y.T
    return abs(waves.reshape(len(x), -1, len(y)).swapaxes(1, 2)).astype(float) ** 2
