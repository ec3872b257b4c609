"""Sampling one density field: fill the box, equilibrate, then count particles in voxels."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..jobs.shards import SampleRejected
from .engines.choice import Engine
from .potentials import Potential
from .symmetry import Operation, find_symmetries, symmetrise
from .system import FluidSystem
from .voxels import boltzmann_average, boltzmann_mean

if TYPE_CHECKING:
    from .engines.particles import Particles

MIN_STEPS, MAX_STEPS = 1000, 10**9
_STEPS_BETWEEN_FILLS = 40  # MD steps between rounds of filling
# For the torch engine: the steps that each replica takes to decorrelate, and then to measure.
_FORGETTING, _EACH_COPY = 1000, 2000
_MOST_COPIES, _LONGEST_FILLING = 1024, 100_000
_NEGLIGIBLE_FACTOR = 1e-18  # a voxel with a smaller relative Boltzmann factor counts as wall


@dataclass(frozen=True)
class SampledField:
    """``halves`` holds the mean density of each half of the run; their difference shows the noise.

    For a mixture, the arrays have a species axis before x.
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
    engine: str | None = None,
    platform: str | None = None,
    device: Any = None,
) -> SampledField:
    """Average the density over ``steps`` of molecular dynamics (MD).

    A warm-up of a tenth as many steps comes first. At fixed chemical potential, insertions and
    deletions alternate with the MD. The ``engine`` is "numba", "openmm" on a ``platform``, or
    "torch", which shares the steps among copies of the box on a ``device``. A run that froze or was
    still drifting raises `SampleRejected`.
    """
    chosen = Engine.chosen(engine, platform, device)
    check_steps(steps)
    if chosen.device is None:
        particles = settled(system, steps, seed, chosen)
        runs = [particles.run(steps // 2) for _ in range(2)]
    else:
        particles = settled(system, min(steps, _LONGEST_FILLING), seed, chosen)
        runs = _run_copies(particles, steps, chosen.device)
    histograms, counts, accepted = map(np.array, zip(*runs, strict=True))
    check_mixing(particles, counts, accepted.sum())
    operations = find_symmetries(system.potentials, system.shape)
    halves = np.array([[symmetrise(each, operations) for each in half] for half in histograms])
    halves *= math.prod(system.shape) / system.volume
    potential = np.array([_voxel_potential(each, system, operations) for each in system.potentials])
    if system.fluid.species == 1:  # the result for a pure fluid has no species axis
        halves, potential = halves[:, 0], potential[0]
    variance = counts.var(axis=(0, 1, 2))
    return SampledField(halves, potential, variance, int(accepted.sum()), len(operations))


def check_steps(steps: int) -> None:
    if not MIN_STEPS <= steps <= MAX_STEPS:
        raise ValueError(f"steps must be at least {MIN_STEPS} and at most {MAX_STEPS:,}: {steps}")


def settled(system: FluidSystem, steps: int, seed: int, engine: Engine) -> "Particles":
    """A box that is filled and equilibrated, ready for a run of ``steps``."""
    particles = engine.box(system, seed)
    if not system.start_empty or system.particles:
        _fill(particles)
    for _ in range(4):
        particles.adapt()
        particles.run(max(steps // 40, 400))
    particles.adapt()
    return particles


def _run_copies(particles: "Particles", steps: int, device: str) -> list[tuple[Any, ...]]:
    from .engines.replicas import Replicas

    count = min(max(steps // _EACH_COPY, 1), _MOST_COPIES)
    copies = Replicas(particles, count, steps // count, device)
    copies.run(_FORGETTING)
    runs = [copies.run(steps // count // 2) for _ in range(2)]
    copies.hand_back()
    return runs


def _voxel_potential(
    potential: Potential, system: FluidSystem, operations: list[Operation]
) -> np.ndarray:
    """V_eff, averaged over the symmetry operations, which the quadrature keeps only roughly."""

    def average(factors: np.ndarray) -> np.ndarray:
        mean = symmetrise(factors, operations)
        return np.where(mean > _NEGLIGIBLE_FACTOR, mean, 0)

    energy = boltzmann_average(potential, potential.lengths, system.shape, system.temperature)
    return boltzmann_mean(energy, system.temperature, average).potential


def _fill(particles: "Particles") -> None:
    """Insert particles from a reservoir at a high chemical potential.

    A canonical run gets the requested number, and a grand-canonical one about a liquid's density.
    """
    system = particles.system
    mu, attempts = system.chemical_potential, int(10 * system.volume)
    if mu is not None:
        for _ in range(25):
            particles.exchange(np.add(mu, max(-1.5 - np.max(mu), 0)), attempts)
            particles.advance(_STEPS_BETWEEN_FILLS)
        return
    for round_ in range(300):
        raised_mu = (0.2 * round_ - 6) * max(system.temperature, 1)
        particles.exchange(raised_mu, attempts, system.particles)
        if particles.count == system.particles:
            return
        particles.advance(_STEPS_BETWEEN_FILLS)
    raise SampleRejected(f"only {particles.count} of {system.particles} particles fit in the pores")


def check_mixing(particles: "Particles", counts: np.ndarray, exchanges: int) -> None:
    """Raise `SampleRejected` if the number of particles drifted, or the particles hardly move.

    ``counts`` holds particle numbers, with the shape (halves, stretches, copies, species).
    """
    copies = counts.shape[2]
    for own in counts.transpose(3, 0, 1, 2):
        first, last = own.mean(axis=(1, 2))
        noise = 1.5 * own.std(axis=(1, 2)).min()
        if copies >= 16:  # enough copies to estimate the standard error of their mean
            noise = 5 * np.diff(own.mean(axis=1), axis=0).std() / copies**0.5
        if abs(first - last) > max(noise, 0.02 * first, 1):
            raise SampleRejected(f"the loading drifted from {first:.1f} to {last:.1f}: run longer")
    if exchanges < 5 * copies * counts.sum(axis=3).mean() and _mobile_fraction(particles) < 0.2:
        raise SampleRejected("the particles hardly move: the fluid froze or is trapped")


def _mobile_fraction(particles: "Particles") -> float:
    """The fraction of particles that leave their cage of neighbours within 1,000 steps."""
    if particles.count < 10:
        return 1.0
    travelled = np.zeros((3, particles.count))
    for _ in range(10):
        before = particles.position[:, : particles.count].copy()
        particles.advance(100)
        travelled += (particles.position[:, : particles.count] - before) * np.c_[particles.box.unit]
    travelled -= travelled.mean(axis=1, keepdims=True)
    return float(np.mean(np.linalg.norm(travelled, axis=0) > 0.8))
