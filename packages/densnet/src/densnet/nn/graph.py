"""A batch of molecules as one padded neighbour table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np
from torch import Tensor

from sim_data.compute import Device, to_device

_ALL_PAIRS = 20  # atoms; up to here a search costs more than it saves
_FAR = 50.0  # A, along each axis: where padding points


@dataclass(frozen=True)
class Graph:
    """Who hears from whom. Atoms of all molecules are numbered in one run.

    Attributes:
        species: each atom's place in the model's list of elements, [atoms].
        senders: its neighbours, [atoms, most neighbours]. An atom pads its row with itself.
        molecule: its molecule, [atoms].
        padding: [atoms, most neighbours, 1], zero for a real neighbour.
        complete: whether every pair is listed, so that the table holds for any positions.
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
        arrays = (
            np.concatenate(species),
            senders,
            np.arange(len(sizes)).repeat(sizes),
            (senders == own)[..., None] * np.float32(_FAR),
        )
        a, b, c, d = (to_device(array, device) for array in arrays)
        return cls(a, b, c, d, len(sizes), max(sizes) <= _ALL_PAIRS)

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
        """From each atom to its neighbours: [atoms, most neighbours, 3]."""
        ends = positions.index_select(0, self.senders.flatten()).view(*self.senders.shape, 3)
        return ends - positions[:, None] + self.padding

    def forces(self, slopes: Tensor) -> Tensor:
        """Forces [atoms, 3] from the energy's derivative in `vectors`."""
        return slopes.sum(dim=1).index_add(
            0, self.senders.flatten(), slopes.flatten(0, 1), alpha=-1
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
