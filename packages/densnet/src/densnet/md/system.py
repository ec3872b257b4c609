"""Replicas of one molecule under a model's forces."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import ase
import numpy as np
import torch
from ase import units
from torch import Tensor

from sim_data.compute import Function, replayed, to_device

from ..model.trained import Model

_SKIN = 0.25  # A
_WIDE_SKIN = 2.0  # A, for a neighbour list that has to last a whole block of steps
_LOST = 1e9  # A; a replica with an atom this far away has blown up


def is_same_molecule(first: ase.Atoms, second: ase.Atoms) -> bool:
    """Whether both have the same atoms and masses, in the same order."""
    return np.array_equal(first.numbers, second.numbers) and np.allclose(
        first.get_masses(), second.get_masses(), rtol=1e-7
    )


class State(NamedTuple):
    """Arrays over replicas, in A, fs, eV and e. ``dipole`` is that of these same positions."""

    positions: Tensor  # [replicas, atoms, 3]
    velocities: Tensor  # [replicas, atoms, 3]
    forces: Tensor  # [replicas, atoms, 3]
    energy: Tensor  # [replicas]
    dipole: Tensor | None  # [replicas, 3]


class System:
    """Evaluates all replicas as one batch, and keeps their neighbour list valid."""

    def __init__(self, model: Model, starts: Sequence[ase.Atoms]) -> None:
        atoms = starts[0]
        self.model, self.numbers = model, atoms.numbers
        # In eV fs^2 / A^2, so that force over mass is an acceleration in A / fs^2.
        self.masses = to_device(atoms.get_masses() / units.fs**2, model.device)[:, None]
        self.graph, self._listed_positions = model.batch(starts, _SKIN)
        self.start = self._listed_positions.view(len(starts), -1, 3)
        self._starts = starts
        self.compiled: Function | None = None
        self._trusting, self._farthest = False, self.start.new_zeros(())
        self._force_functions: dict[bool, Function] = {}

    def prepare(self, steps: int, compiled: bool | None) -> None:
        """Choose eager or compiled code once, since a later switch would alter the trajectory."""
        if compiled is not False:
            self.compiled = self.model.engine.compiled_for(self.graph, calls=steps)

    def relist(self, positions: Tensor, trusting: bool = False) -> None:
        """Rebuild the neighbour list. If ``trusting``, it is not checked until `table_held`."""
        if not self.graph.complete:
            whole = (positions.abs() < _LOST).flatten(1).all(dim=1)[:, None, None]
            frames = positions.where(whole, self.start).numpy(force=True)
            molecules = [ase.Atoms(self.numbers, frame) for frame in frames]
            self.graph, self._listed_positions = self.model.batch(
                molecules, _WIDE_SKIN if trusting else _SKIN
            )
            self._trusting, self._farthest = trusting, torch.zeros_like(self._farthest)

    def table_held(self) -> bool:
        """Whether the neighbour list has stayed valid since it was built."""
        return not self._trusting or bool(self._farthest <= _WIDE_SKIN / 2)

    def state(self, positions: Tensor, velocities: Tensor, dipole: bool = False) -> State:
        flat = positions.flatten(0, 1)
        if self.graph.complete:  # every shape is then fixed
            if dipole not in self._force_functions:
                self._force_functions[dipole] = replayed(partial(self._compute, dipole), flat)
            energies, forces, *dipoles = self._force_functions[dipole](flat)
        else:
            # A replica at NaN must not hide how far the others have moved.
            moved = (flat - self._listed_positions).norm(dim=1).nan_to_num(0, 0, 0)
            self._farthest = self._farthest.maximum(moved.max())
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

    def given_or(self, velocities: Tensor) -> Tensor:
        """The starting geometries' own velocities, and ``velocities`` where they have none."""
        if not any(atoms.has("momenta") for atoms in self._starts):
            return velocities
        own = np.array([atoms.get_velocities() for atoms in self._starts]) * units.fs
        given = to_device(own, velocities.device, velocities.dtype)
        return given.where(given.flatten(1).any(dim=1)[:, None, None], velocities)

    def at_rest(self, velocities: Tensor) -> Tensor:
        """Remove the motion of the centre of mass. Rotation stays, as it shapes gas-phase bands."""
        return velocities - (self.masses * velocities).sum(1, keepdim=True) / self.masses.sum()

    def _compute(self, dipole: bool, positions: Tensor) -> Sequence[Tensor]:
        return self.model.compute(self.graph, positions, dipole, self.compiled)
