"""Replicas of one molecule under a model's forces."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import ase
import torch
from ase import units
from torch import Tensor

from sim_data.tensors.devices import Function, replayed, upload

from ..model import Model

_SKIN = 0.25  # A
_WIDE_SKIN = 2.0  # for a table that has to last a whole block of steps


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
        self.masses = upload(atoms.get_masses() / units.fs**2, model.device)[:, None]
        self.graph, self._anchor = model.batch(starts, _SKIN)
        self.start = self._anchor.view(len(starts), -1, 3)
        self.compiled: Function | None = None
        self._trusting, self._farthest = False, self.start.new_zeros(())
        self._routes: dict[bool, Function] = {}

    def prepare(self, steps: int, compiled: bool | None) -> None:
        """Choose the route once: a change on the way would alter the seed's trajectory."""
        if compiled is not False and self.model.engine.choose(self.graph, calls=steps):
            self.compiled = self.model.engine.function()

    def relist(self, positions: Tensor, trusting: bool = False) -> None:
        """List the neighbours anew. A ``trusting`` table is not checked until `table_held`."""
        if not self.graph.complete:
            frames = positions.nan_to_num(0, 0, 0).numpy(force=True)
            molecules = [ase.Atoms(self.numbers, frame) for frame in frames]
            self.graph, self._anchor = self.model.batch(
                molecules, _WIDE_SKIN if trusting else _SKIN
            )
            self._trusting, self._farthest = trusting, 0 * self._farthest.nan_to_num(0, 0, 0)

    def table_held(self) -> bool:
        return not self._trusting or bool(self._farthest <= _WIDE_SKIN / 2)

    def state(self, positions: Tensor, velocities: Tensor, dipole: bool = False) -> State:
        flat = positions.flatten(0, 1)
        if self.graph.complete:  # every shape is then fixed
            if dipole not in self._routes:
                self._routes[dipole] = replayed(partial(self._compute, dipole), flat)
            energies, forces, *dipoles = self._routes[dipole](flat)
        else:
            self._farthest = self._farthest.maximum((flat - self._anchor).norm(dim=1).max())
            if not self._trusting and self._farthest > _SKIN / 2:
                self.relist(positions)
            energies, forces, *dipoles = self._compute(dipole, flat)
        moment = dipoles[0] if dipole else None
        return State(positions, velocities, forces.view_as(positions), energies, moment)

    def kinetic_energy(self, velocities: Tensor) -> Tensor:
        return 0.5 * (self.masses * velocities.square()).sum(dim=(1, 2))

    def thermal_velocities(self, temperature: float, generator: torch.Generator) -> Tensor:
        """A draw from the Maxwell-Boltzmann distribution."""
        noise = torch.empty_like(self.start).normal_(generator=generator)
        return noise * (units.kB * temperature / self.masses).sqrt()

    def at_rest(self, velocities: Tensor) -> Tensor:
        """With no drift of the centre of mass. Rotation stays: it shapes gas-phase bands."""
        return velocities - (self.masses * velocities).sum(1, keepdim=True) / self.masses.sum()

    def _compute(self, dipole: bool, positions: Tensor) -> Sequence[Tensor]:
        return self.model.compute(self.graph, positions, dipole, self.compiled)
