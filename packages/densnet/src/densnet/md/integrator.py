"""The BAOAB Langevin integrator, which without friction is velocity Verlet."""

from dataclasses import dataclass
from math import exp, sqrt

import torch

from .system import State, System


@dataclass(frozen=True)
class Integrator:
    """``timestep`` in fs, ``friction`` in 1/fs and ``temperature`` in K."""

    timestep: float
    friction: float
    temperature: float

    def step(self, system: System, state: State, generator: torch.Generator, dipole: bool) -> State:
        half = self.timestep / 2
        kicked = state.velocities + half * state.forces / system.masses
        velocities = kicked
        if self.friction:
            damping = exp(-self.friction * self.timestep)
            noise = system.thermal_velocities(self.temperature, generator)
            velocities = damping * kicked + sqrt(1 - damping**2) * noise
        new = system.state(state.positions + half * (kicked + velocities), velocities, dipole)
        return new._replace(velocities=velocities + half * new.forces / system.masses)
