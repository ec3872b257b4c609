"""Fluid in a periodic solid, moved by OpenMM, with insertions and deletions between its runs."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..engines.openmm_dynamics import FRAME_STEPS, OpenMMDynamics
from ..engines.openmm_forces import table_force
from ..engines.particles import STRETCH, check_speed, exchange_attempts
from ..system import md_timestep
from . import moves
from .monte_carlo import MonteCarlo
from .tables import LEAST_ROOT, energy_table, heights, roots_and_floor, table_shape

if TYPE_CHECKING:
    from .sampler import PoreSystem

_ACCESSIBLE = 20.0  # in T above a table's lowest value: the fluid goes no higher
_MOST_POINTS = 2**21  # OpenMM's splines take 512 bytes for each
_SHORTER_STEP = 0.7  # the wells of a micropore are stiffer than the cage of neighbours in a liquid


class OpenMMChain(MonteCarlo):
    """`MonteCarlo` with Langevin dynamics in place of the displacements; a move is one MD step.

    Insertions are tried uniformly, so that this engine also checks the bias of the other.
    """

    def __init__(self, system: "PoreSystem", seed: int, platform: str | None) -> None:
        solids, temperature, fluid = system.solids, system.temperature, system.fluid
        if (points := sum(math.prod(table_shape(solid)) for solid in solids)) > _MOST_POINTS:
            raise ValueError(
                f"tables of {points:,} energies are past the limit of {_MOST_POINTS:,} for OpenMM: "
                "use the numba engine"
            )
        super().__init__(solids, temperature, fluid, seed)
        cell, externals = self.vectors / self.box.repeats[:, None], []
        for solid in solids:
            roots, floor = roots_and_floor(energy_table(solid, temperature), temperature)
            if (heights(roots[roots < 0], temperature) < _ACCESSIBLE).any():
                raise ValueError("OpenMM cannot integrate hard walls: use the numba engine")
            energy = f"max(table,{LEAST_ROOT})^(-8)+({floor})"
            externals.append(partial(table_force, energy, abs(roots), cell))
        timestep = _SHORTER_STEP * md_timestep(fluid, temperature)
        self.dynamics = OpenMMDynamics(
            self.vectors, fluid, externals, temperature, timestep, self.rng, platform
        )
        # With one site for the whole cell, insertions are uniform.
        self._site_energies = np.zeros((fluid.species, 1, 1, 1))

    def _tune(self, steps: int) -> None:
        self._stride = exchange_attempts(self.count)
        self.run(steps)

    def _sample(self, steps: int, histogram: np.ndarray) -> tuple[np.ndarray, int]:
        box, (position, species, _) = self.box, self._particles
        rounds, frames = max(steps // STRETCH, 1), STRETCH // FRAME_STEPS
        trace, exchanges = np.zeros((rounds * frames, len(histogram) + 1)), 0
        unused = np.zeros((len(histogram), 1, 1, 1), np.int64)
        for start in range(0, len(trace), frames):
            exchanges += self._walk(0.0, np.zeros((1, trace.shape[1])), unused)[0]
            present = position[:, : self.count], species[: self.count]
            velocity = self.rng.normal(0, math.sqrt(box.temperature), (3, self.count))
            for frame, _ in enumerate(self.dynamics.frames(*present, velocity, STRETCH), start):
                self.energy = moves.total_energy(box, *self._particles, self.count)
                trace[frame] = *np.bincount(present[1], minlength=len(histogram)), self.energy
                rotation = box.rotations[frame % len(box.rotations)]
                moves.deposit(histogram, position, species, self.count, box.repeats, rotation)
            check_speed(abs(velocity).max(initial=0), box.temperature)
        return trace, exchanges
