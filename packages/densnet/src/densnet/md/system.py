"""Replicas of one molecule under a model's forces."""

from collections.abc import Sequence
from typing import NamedTuple

import ase
import torch
from ase import units
from torch import Tensor

from ..model import Model

_SKIN = 0.25  # A


class State(NamedTuple):
    """Arrays over replicas, in A, fs, eV and e. ``dipole`` belongs to these very positions."""

    positions: Tensor  # [replicas, atoms, 3]
    velocities: Tensor  # [replicas, atoms, 3]
    forces: Tensor  # [replicas, atoms, 3]
    energy: Tensor  # [replicas]
    dipole: Tensor | None  # [replicas, 3]


class System:
    """Evaluates all replicas as one batch, and keeps their neighbour table valid."""

    def __init__(self, model: Model, starts: Sequence[ase.Atoms]) -> None:
        atoms = starts[0]
        self.model, self.numbers = model, atoms.numbers
        # In eV fs^2 / A^2, so that force over mass is an acceleration in A / fs^2.
        self.masses = torch.tensor(atoms.get_masses() / units.fs**2, device=model.device)[:, None]
        self.graph, self._anchor = model.batch(starts, _SKIN)
        self.compiled = False
        self.start = self._anchor.view(len(starts), -1, 3)

    def prepare(self, steps: int) -> None:
        """Choose the route once: a change on the way would alter the seed's trajectory."""
        self.compiled = self.model.engine.choose(len(self._anchor), calls=steps)

    def state(self, positions: Tensor, velocities: Tensor, dipole: bool = False) -> State:
        flat = positions.flatten(0, 1)
        if not self.graph.complete and (flat - self._anchor).norm(dim=1).max() > _SKIN / 2:
            frames = positions.nan_to_num(0, 0, 0).numpy(force=True)
            molecules = [ase.Atoms(self.numbers, frame) for frame in frames]
            self.graph, self._anchor = self.model.batch(molecules, _SKIN)
        energies, forces, dipoles = self.model.compute(self.graph, flat, dipole, self.compiled)
        return State(positions, velocities, forces.view_as(positions), energies, dipoles)

    def kinetic_energy(self, velocities: Tensor) -> Tensor:
        return 0.5 * (self.masses * velocities.square()).sum(dim=(1, 2))

    def thermal_velocities(self, temperature: float, generator: torch.Generator) -> Tensor:
        """A draw from the Maxwell-Boltzmann distribution."""
        noise = torch.empty_like(self.start).normal_(generator=generator)
        return noise * (units.kB * temperature / self.masses).sqrt()

    def at_rest(self, velocities: Tensor) -> Tensor:
        """With no drift of the centre of mass. Rotation stays: it shapes gas-phase bands."""
        return velocities - (self.masses * velocities).sum(1, keepdim=True) / self.masses.sum()
