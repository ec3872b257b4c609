"""A box of particles that moves by the compiled kernels."""

import numpy as np

from . import moves
from .system import FluidSystem

_MAX_DENSITY = 1.5


class Particles:
    """Positions (32-bit fractions of the box) and velocities; the first ``count`` are in use."""

    def __init__(self, system: FluidSystem, rng: np.random.Generator) -> None:
        self.system, self.rng = system, rng
        self.box = moves.tabulate(system.potential)
        self.capacity = int(_MAX_DENSITY * system.volume)
        self.position = np.zeros((3, self.capacity + moves.LANES), np.int32)
        self.velocity = np.zeros(self.position.shape)
        self.count = 0

    def advance(self, steps: int, histogram: np.ndarray) -> int:
        """Run Langevin dynamics, add frames to ``histogram`` and return how many."""
        state = self.box, self.position, self.velocity, self.count, self.system.temperature
        return moves.langevin(*state, self.system.timestep, steps, histogram, self.rng)

    def exchange(self, chemical_potential: float, attempts: int, most: int | None = None) -> int:
        """Try insertions and deletions, and return how many were accepted."""
        state = self.box, self.position, self.velocity, self.count, self.system.temperature
        self.count, accepted = moves.exchange(
            *state, chemical_potential, attempts, most or self.capacity, self.rng
        )
        return accepted
