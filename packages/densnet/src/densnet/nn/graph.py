"""A batch of molecules as one padded neighbour list."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np
from torch import Tensor

from sim_data.compute import Device, to_device

_ALL_PAIRS = 20  # atoms; up to this size, listing all pairs is faster than a neighbour search
FAR = 50.0  # A; added to each component of a padding edge, which puts it beyond the cutoff


@dataclass(frozen=True)
class Graph:
    """A padded neighbour list for a batch of molecules, whose atoms are numbered consecutively.

    Attributes:
        species: each atom's index in the model's list of elements, [atoms].
        senders: each atom's neighbours, [atoms, most neighbours]. A row is padded with the atom's
            own index.
        molecule: the index of each atom's molecule, [atoms].
        padding: [atoms, most neighbours, 1], which is added to the edge vectors. It is zero for a
            real neighbour.
        molecules: the number of molecules.
        complete: whether every pair is listed, so that the list is valid for any positions.
    """

    species: Tensor
    senders: Tensor
    molecule: Tensor
    padding: Tensor
    molecules: int
    complete: bool

    @classmethod
    def build(
        cls,
        species: Sequence[np.ndarray],
        positions: Sequence[np.ndarray],
        radius: float,
        device: Device,
    ) -> Self:
        """List at least the pairs within ``radius``, for each molecule's species and positions."""
        tables = [
            _all_pairs(len(each)) if len(each) <= _ALL_PAIRS else _near_pairs(each, radius)
            for each in positions
        ]
        sizes = [len(table) for table in tables]
        own = np.arange(sum(sizes))[:, None]
        senders = own.repeat(max(1, *(table.shape[1] for table in tables)), axis=1)
        for table, end in zip(tables, np.cumsum(sizes), strict=True):
            senders[end - len(table) : end, : table.shape[1]] = table + (end - len(table))
        return cls(
            species=to_device(np.concatenate(species), device),
            senders=to_device(senders, device),
            molecule=to_device(np.arange(len(sizes)).repeat(sizes), device),
            padding=to_device((senders == own)[..., None] * np.float32(FAR), device),
            molecules=len(sizes),
            complete=max(sizes) <= _ALL_PAIRS,
        )

    def split(self, count: int) -> list[tuple[Self, slice]]:
        """``count`` graphs with nearly equal numbers of molecules, and the atoms of each."""
        if count == 1:
            return [(self, slice(None))]
        firsts = [self.molecules * part // count for part in range(count + 1)]
        edges = np.searchsorted(self.molecule.numpy(force=True), firsts).tolist()
        parts = []
        for (first, last), (start, stop) in zip(pairwise(firsts), pairwise(edges), strict=True):
            own = slice(start, stop)
            arrays = self.species[own], self.senders[own] - start, self.molecule[own] - first
            parts.append((type(self)(*arrays, self.padding[own], last - first, self.complete), own))
        return parts

    def vectors(self, positions: Tensor) -> Tensor:
        """The vectors from each atom to its neighbours: [atoms, most neighbours, 3]."""
        ends = positions.index_select(0, self.senders.flatten()).view(*self.senders.shape, 3)
        return ends - positions[:, None] + self.padding

    def forces(self, gradient: Tensor) -> Tensor:
        """Forces [atoms, 3] from the energy's gradient with respect to `vectors`."""
        return gradient.sum(dim=1).index_add(
            0, self.senders.flatten(), gradient.flatten(0, 1), alpha=-1
        )

    def sum(self, values: Tensor) -> Tensor:
        """Add ``values`` [atoms, ...] over each molecule."""
        totals = values.new_zeros(self.molecules, *values.shape[1:])
        return totals.index_add(0, self.molecule, values)


@cache
def _all_pairs(atoms: int) -> np.ndarray:
    return (np.arange(atoms)[:, None] + np.arange(1, atoms)) % atoms


def _near_pairs(positions: np.ndarray, radius: float) -> np.ndarray:
    from scipy.spatial import KDTree

    tree = KDTree(positions)
    most = max(2, tree.query_ball_point(positions, radius, return_length=True).max())
    _, found = tree.query(positions, k=range(2, most + 1), distance_upper_bound=radius)
    return np.where(found < len(positions), found, np.arange(len(positions))[:, None])
