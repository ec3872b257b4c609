"""A box of particles that is moved by the numba kernels."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...jobs.shards import SampleRejected
from ..system import FluidSystem
from . import moves

STRETCH = 40  # MD steps between rounds of insertions and deletions
_ATTEMPTS = 9  # attempted insertions and deletions, per particle and round
MAX_DENSITY = 2.5


def exchange_attempts(count: int) -> int:
    """The insertions and deletions to try in each round, in a box of ``count`` particles."""
    return _ATTEMPTS * (count + 4)


def check_speed(fastest: float, temperature: float) -> None:
    if not fastest < 10 * math.sqrt(temperature):
        raise SampleRejected("the dynamics blew up: the potential is too steep or too deep")


def check_room(count: int, capacity: int) -> None:
    """Reject a run that has filled its arrays, since a cap on the count would bias it."""
    if count >= capacity:
        raise SampleRejected(
            f"the box reached its limit of {capacity} particles, far past a liquid's density: "
            "lower the chemical potential"
        )


class Particles:
    """Positions (32-bit fractions of the box), velocities and species of the particles.

    Only the first ``count`` entries of each array are in use.
    """

    def __init__(self, system: FluidSystem, rng: np.random.Generator) -> None:
        self.system, self.rng = system, rng
        self.box = moves.tabulate(system)
        self.capacity = int(MAX_DENSITY * system.volume)
        self.position = np.zeros((3, self.capacity + moves.LANES), np.int32)
        self.velocity = np.zeros(self.position.shape)
        self.species = np.zeros(self.position.shape[1], np.int32)
        self.count, self.timestep = 0, system.timestep
        self.adapt()

    @property
    def counts(self) -> np.ndarray:
        """The number of particles of each species."""
        return np.bincount(self.species[: self.count], minlength=self.system.fluid.species)

    def adapt(self) -> None:
        """Scale the number of attempted exchanges with the number of particles.

        Calling this during a measurement would bias the result.
        """
        self.attempts = exchange_attempts(self.count)

    def stretches(
        self, steps: int, histogram: np.ndarray | None = None
    ) -> Iterator[tuple[int, int]]:
        """Run the MD, yielding each stretch's accepted exchanges and counted frames."""
        for _ in range(steps // STRETCH):
            mu = self.system.chemical_potential
            accepted = 0 if mu is None else self.exchange(mu, self.attempts)
            frames = self.advance(STRETCH, histogram)
            self.check_speed(np.abs(self.velocity[:, : self.count]).max(initial=0))
            yield accepted, frames

    def run(self, steps: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Return mean particles per voxel, counts (stretches, 1, species), accepted exchanges."""
        histogram = np.zeros((self.system.fluid.species, *self.system.shape))
        rows = [(*row, self.counts) for row in self.stretches(steps, histogram)]
        accepted, frames, counts = zip(*rows, strict=True)
        return histogram / sum(frames), np.array(counts)[:, None], sum(accepted)

    def check_speed(self, fastest: float) -> None:
        check_speed(fastest, self.system.temperature)

    def advance(self, steps: int, histogram: np.ndarray | None = None) -> int:
        """Run Langevin dynamics, and return the number of frames that were counted.

        The frames are added to ``histogram``, of shape (species, x, y, z).
        """
        if histogram is None:
            histogram = np.zeros((self.system.fluid.species, 1, 1, 1))
        return moves.langevin(*self._state, self.timestep, steps, histogram, self.rng)

    def exchange(self, chemical_potential: Any, attempts: int, most: int | None = None) -> int:
        """Try insertions and deletions, and return how many were accepted."""
        mus = np.array(chemical_potential, float, ndmin=1)
        self.count, accepted = moves.exchange(
            *self._state, mus, attempts, most or self.capacity, self.rng
        )
        check_room(self.count, self.capacity)
        return accepted

    @property
    def _state(self) -> tuple[moves.Box, np.ndarray, np.ndarray, np.ndarray, int, float]:
        arrays = self.position, self.velocity, self.species
        return self.box, *arrays, self.count, float(self.system.temperature)
