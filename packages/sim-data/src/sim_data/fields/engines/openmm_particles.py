"""A box of particles that is moved by OpenMM, with insertions and deletions between its runs."""

from functools import partial

import numpy as np

from ..potentials import Hard
from ..system import FluidSystem
from . import moves
from .openmm_dynamics import FRAME_STEPS, OpenMMDynamics
from .openmm_forces import formula_force
from .particles import Particles


class OpenMMParticles(Particles):
    """`Particles` whose Langevin dynamics is OpenMM's."""

    def __init__(self, system: FluidSystem, rng: np.random.Generator, platform: str | None) -> None:
        super().__init__(system, rng)
        if any(isinstance(term.profile, Hard) for each in system.potentials for term in each.terms):
            raise ValueError("OpenMM cannot integrate hard walls: use the numba engine")
        self.dynamics = OpenMMDynamics(
            np.diag(np.array(system.lengths, float)),
            system.fluid,
            [partial(formula_force, potential) for potential in system.potentials],
            system.temperature,
            self.timestep,
            rng,
            platform,
            closed=system.particles,
        )

    def advance(self, steps: int, histogram: np.ndarray | None = None) -> int:
        present = (each[..., : self.count] for each in (self.position, self.species, self.velocity))
        position, species, velocity = present
        for _ in self.dynamics.frames(position, species, velocity, steps):
            if histogram is not None:
                moves.deposit(self.position, self.species, self.count, histogram)
        return steps // FRAME_STEPS
