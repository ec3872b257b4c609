"""One density field: fill the box, let it settle, then count particles in voxels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..shards import SampleRejected
from .potentials import Potential
from .symmetry import Operation, find_symmetries, symmetrise
from .system import FluidSystem
from .voxels import boltzmann_average

if TYPE_CHECKING:
    from .particles import Particles

ENGINES = ("numba", "openmm")
MIN_STEPS = 1000
_STRETCH = 40  # MD steps between rounds of insertions and deletions
_ATTEMPTS = 9  # of those, per particle and round


@dataclass(frozen=True)
class SampledField:
    """``halves`` holds the mean density of each half of the run: their difference is the noise.

    For a mixture, the arrays have an axis for the species before x.
    """

    halves: np.ndarray  # (2, x, y, z)
    potential: np.ndarray  # (x, y, z), Boltzmann-averaged over each voxel
    particle_variance: np.ndarray  # (species,)
    exchanges: int
    symmetries: int

    @property
    def density(self) -> np.ndarray:
        return self.halves.mean(axis=0)

    @property
    def noise(self) -> float:
        """RMS statistical error of a voxel of ``density``."""
        return float(np.sqrt(np.mean((self.halves[0] - self.halves[1]) ** 2)) / 2)


def sample_field(
    system: FluidSystem,
    steps: int = 100_000,
    *,
    seed: int = 0,
    engine: str = "numba",
    platform: str | None = None,
) -> SampledField:
    """Average the density over ``steps`` of MD, after a warm-up of a tenth as many.

    At fixed chemical potential, insertions and deletions alternate with the MD. ``platform``
    names an OpenMM platform. A run that froze or was still drifting raises `SampleRejected`.
    """
    check_settings(steps, engine, platform)
    particles = settled(system, steps, seed, engine, platform)
    attempts = _attempts(particles)
    histograms, counts, accepted = zip(
        *(_run(particles, steps // 2, attempts) for _ in range(2)), strict=True
    )
    check_mixing(particles, np.array(counts), sum(accepted))
    operations = find_symmetries(system.potentials, system.shape)
    halves = np.array([[symmetrise(each, operations) for each in half] for half in histograms])
    halves *= math.prod(system.shape) / system.volume
    potential = np.array([_voxel_potential(each, system, operations) for each in system.potentials])
    if system.fluid.species == 1:
        halves, potential = halves[:, 0], potential[0]
    return SampledField(halves, potential, np.var(counts, (0, 1)), sum(accepted), len(operations))


def check_settings(steps: int, engine: str, platform: str | None) -> None:
    if steps < MIN_STEPS:
        raise ValueError(f"steps must be at least {MIN_STEPS}, got {steps}")
    if engine not in ENGINES:
        raise ValueError(f"the engine must be one of {', '.join(ENGINES)}, got {engine!r}")
    if platform is not None and engine != "openmm":
        raise ValueError("a platform can only be chosen for the openmm engine")


def settled(
    system: FluidSystem, steps: int, seed: int, engine: str = "numba", platform: str | None = None
) -> "Particles":
    """A box that is filled, and warmed up for a run of ``steps``."""
    particles = _create(system, np.random.default_rng(seed), engine, platform)
    if not system.start_empty or system.particles:
        _fill(particles)
    for _ in range(4):  # the rate of attempts follows the loading, but only during warm-up
        _run(particles, max(steps // 40, 400), _attempts(particles))
    return particles


def _create(
    system: FluidSystem, rng: np.random.Generator, engine: str, platform: str | None
) -> "Particles":
    try:
        if engine == "openmm":
            from .openmm_particles import OpenMMParticles

            return OpenMMParticles(system, rng, platform)
        from .particles import Particles

        return Particles(system, rng)
    except ModuleNotFoundError as error:
        raise ImportError(f"{error.name} is missing: install sim-data[{engine}]") from None


def _voxel_potential(
    potential: Potential, system: FluidSystem, operations: list[Operation]
) -> np.ndarray:
    """Averaged over the symmetries too, which the quadrature keeps only roughly."""
    temperature = system.temperature
    energy = boltzmann_average(potential, potential.lengths, system.shape, temperature)
    factor = symmetrise(np.exp((energy.min() - energy) / temperature), operations)
    with np.errstate(divide="ignore"):
        return energy.min() - temperature * np.log(np.where(factor > 1e-18, factor, 0))


def _attempts(particles: "Particles") -> int:
    return _ATTEMPTS * (particles.count + 4)


def _fill(particles: "Particles") -> None:
    """Press particles in from a rich reservoir: all that were asked for, or a liquid's worth."""
    system = particles.system
    mu, attempts = system.chemical_potential, int(10 * system.volume)
    if mu is not None:
        for _ in range(25):
            particles.exchange(np.add(mu, max(-1.5 - np.max(mu), 0)), attempts)
            particles.advance(_STRETCH)
        return
    for round_ in range(300):
        pressing = (0.2 * round_ - 6) * max(system.temperature, 1)
        particles.exchange(pressing, attempts, system.particles)
        if particles.count == system.particles:
            return
        particles.advance(_STRETCH)
    raise SampleRejected(f"only {particles.count} of {system.particles} particles fit in the pores")


def stretches(
    particles: "Particles",
    steps: int,
    histogram: np.ndarray | None = None,
    attempts: int | None = None,
) -> Iterator[tuple[int, int]]:
    """Run, pausing after each stretch with its accepted exchanges and its counted frames."""
    system, attempts = particles.system, attempts or _attempts(particles)
    for _ in range(steps // _STRETCH):
        mu = system.chemical_potential
        accepted = 0 if mu is None else particles.exchange(mu, attempts)
        frames = particles.advance(_STRETCH, histogram)
        fastest = np.abs(particles.velocity[:, : particles.count]).max(initial=0)
        if not fastest < 10 * math.sqrt(system.temperature):
            raise SampleRejected("the dynamics blew up: the potential is too steep or too deep")
        yield accepted, frames


def _run(
    particles: "Particles", steps: int, attempts: int
) -> tuple[np.ndarray, list[np.ndarray], int]:
    """Mean particles per voxel, the particle numbers of each stretch, and accepted exchanges."""
    histogram = np.zeros((particles.system.fluid.species, *particles.system.shape))
    rows = [(*row, particles.counts) for row in stretches(particles, steps, histogram, attempts)]
    accepted, frames, counts = zip(*rows, strict=True)
    return histogram / sum(frames), list(counts), sum(accepted)


def check_mixing(particles: "Particles", counts: np.ndarray, exchanges: int) -> None:
    """``counts`` is (halves, stretches, species)."""
    for own in counts.transpose(2, 0, 1):
        first, last = own.mean(axis=1)
        if abs(first - last) > max(1.5 * own.std(axis=1).min(), 0.02 * first, 1):
            raise SampleRejected(f"the loading drifted from {first:.1f} to {last:.1f}: run longer")
    if exchanges < 5 * counts.sum(axis=2).mean() and _mobile_share(particles) < 0.2:
        raise SampleRejected("the particles hardly move: the fluid froze or is trapped")


def _mobile_share(particles: "Particles") -> float:
    """The share of particles that leave their cage of neighbours within 1,000 steps."""
    if particles.count < 10:
        return 1.0
    travelled = np.zeros((3, particles.count))
    for _ in range(10):
        before = particles.position[:, : particles.count].copy()
        particles.advance(100)
        travelled += (particles.position[:, : particles.count] - before) * np.c_[particles.box.unit]
    travelled -= travelled.mean(axis=1, keepdims=True)
    return float(np.mean(np.linalg.norm(travelled, axis=0) > 0.8))
