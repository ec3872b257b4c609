"""A batch of labels as arrays, which may be padded to fixed sizes."""

import copy
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from ..model.trained import Model
from ..nn.graph import FAR, Graph
from .labels import Labels
from .recipe import Recipe

_SPARE = 2.5  # the room in a padded batch beyond the mean size, in standard deviations


class Packed(NamedTuple):
    """The first four arrays are those of a `Graph`. Its last molecule is padding, of no weight."""

    species: Any
    senders: Any
    molecule: Any
    padding: Any
    positions: Any
    bonds: Any
    forces: Any
    atom_weights: Any
    energies: Any  # without the model's offsets
    dipoles: Any
    molecule_weights: Any  # of the energy, the dipole and the AFE
    samples: Any


class Room(NamedTuple):
    """The sizes of a padded batch."""

    atoms: int
    sites: int  # on bonds
    neighbours: int


class _Molecule(NamedTuple):
    species: np.ndarray
    senders: np.ndarray
    positions: np.ndarray
    bonds: tuple[np.ndarray, ...]  # each bond site's atom, and its column in ``senders``
    energy: float

    @property
    def size(self) -> tuple[int, int]:
        return len(self.species), len(self.bonds[0])


class Packer:
    """Packs ``labels`` on the host. Each label's neighbours and bonds are found once."""

    def __init__(self, model: Model, labels: Labels, recipe: Recipe) -> None:
        density = recipe.density_weight
        self._weights = recipe.energy_weight, density * recipe.dipole_weight, density
        self.items, self._elements, self._cutoff = labels.items, model.elements, model.cutoff
        self._offsets = model.offsets.numpy(force=True)
        self._density = copy.deepcopy(model.network.density).cpu()
        self._molecule, self.room = cache(self._describe), cache(self._room)

    def pack(
        self, order: Sequence[int], batch: np.ndarray, samples: np.ndarray, room: Room | None
    ) -> Packed:
        """Pack these labels and their ``samples``, weighted for a mean over the whole ``batch``.

        Rarely, the last labels overflow the ``room``, and are left out.
        """
        molecules, slots = list(map(self._molecule, order)), len(order) + 1
        ends = np.cumsum([(0, 0), *(each.size for each in molecules)], axis=0)
        widest = max(each.senders.shape[1] for each in molecules)
        # Compiled code assumes that no size is 0 or 1.
        atoms, sites, width = room or np.maximum([*ends[-1] + 1, widest], 2)
        count = int((ends[1:] < (atoms, sites)).all(axis=1).sum())
        species, owner = np.zeros(atoms, int), np.full(atoms, slots - 1)
        senders, bonds = (
            np.arange(atoms)[:, None].repeat(width, 1),
            np.full(sites, atoms * width - 1),
        )
        positions, forces = np.zeros((2, atoms, 3), "f4")
        energies, dipoles = np.zeros(slots, "f4"), np.zeros((slots, 3), "f4")
        for slot, (index, each) in enumerate(zip(order[:count], molecules, strict=False)):
            rows, own_sites = map(slice, ends[slot], ends[slot + 1])
            species[rows], owner[rows], positions[rows] = each.species, slot, each.positions
            senders[rows, : each.senders.shape[1]] = each.senders + rows.start
            bonds[own_sites] = (each.bonds[0] + rows.start) * width + each.bonds[1]
            forces[rows], dipoles[slot] = self.items[index].forces, self.items[index].dipole
            energies[slot] = each.energy
        padding = (senders == np.arange(atoms)[:, None])[..., None] * np.float32(FAR)
        total = sum(len(self.items[index].atoms) for index in batch)
        shares = (np.arange(slots) < count) / len(batch)
        return Packed(
            *(species, senders, owner, padding, positions, bonds, forces),
            atom_weights=((owner < count) / total).astype("f4"),
            energies=energies,
            dipoles=dipoles,
            molecule_weights=np.outer(shares, self._weights).astype("f4"),
            samples=np.pad(samples, [(0, 1), (0, 0), (0, 0)]),
        )

    def _room(self, count: int) -> Room:
        molecules = list(map(self._molecule, range(len(self.items))))
        sizes = np.array([each.size for each in molecules])
        usual = count * sizes.mean(axis=0) + _SPARE * count**0.5 * sizes.std(axis=0)
        atoms, sites = np.maximum(usual, sizes.max(axis=0)).astype(int) + 2
        return Room(atoms, sites, max(each.senders.shape[1] for each in molecules))

    def _describe(self, index: int) -> _Molecule:
        item = self.items[index]
        species = np.searchsorted(self._elements, item.atoms.numbers)
        positions = item.atoms.positions - item.atoms.positions.mean(axis=0)
        graph = Graph.build([species], [positions], self._cutoff, "cpu")
        bonds = self._density.bonds(graph, torch.from_numpy(positions)).numpy()
        energy = item.energy - self._offsets[species].sum()
        places = np.divmod(bonds, graph.senders.shape[1])
        return _Molecule(species, graph.senders.numpy(), positions, places, energy)
