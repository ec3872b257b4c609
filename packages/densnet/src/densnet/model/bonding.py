"""The bond graphs of the molecules in a batch, and hashes that tell isomers apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, shortest_path

_VALENCE = {6: 4, 7: 3, 8: 2, 16: 2}
_GRAPH_CACHE_SIZE = 256
_GRAPH_CACHE: dict[int, "BondGraph"] = {}


def hashed(values: np.ndarray) -> np.ndarray:
    """A hash of each 64-bit integer, after SplitMix64. A sum of these identifies a multiset."""
    mixed = values.view(np.uint64) + 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= factor
    return np.asarray(mixed ^ mixed >> 31).view(np.int64)


@dataclass(frozen=True, eq=False)
class BondGraph:
    """One connected molecule: its atomic ``numbers``, atom ``types`` and ``bonds``."""

    numbers: np.ndarray
    types: np.ndarray
    bonds: csr_array

    @cached_property
    def composition(self) -> str:
        """A key that is equal for all molecules with the same number of atoms of each type."""
        return str(hashed(self.types).sum())

    def isomers(self, positions: np.ndarray) -> np.ndarray:
        """A hash of the isomer, for each geometry in ``positions`` [geometries, atoms, 3].

        Conformers, mirror images and other orderings of the atoms have the same hash.
        Constitutional isomers, diastereomers and cis and trans isomers each have their own.
        """
        identity = np.full(len(positions), self._constitution)
        centres, handedness = self._centres
        double_bonds, sides = self._double_bonds
        if not len(centres) + len(double_bonds):
            return identity
        corners = positions[:, centres]
        hands = np.where(np.linalg.det(corners[:, :, 1:] - corners[:, :, :1]) > 0, 1, -1)
        first, axis, last = np.moveaxis(np.diff(positions[:, double_bonds], axis=2), 2, 0)
        cis = np.where((np.cross(first, axis) * np.cross(axis, last)).sum(axis=2) > 0, 1, -1)
        for mirror in (1, -1):
            views = hashed(mirror * hands @ handedness + cis @ sides)
            identity += hashed(views.sum(axis=1))
        return identity

    @cached_property
    def _distances(self) -> np.ndarray:
        return np.asarray(shortest_path(self.bonds, unweighted=True), dtype=np.int64)

    @cached_property
    def _colours(self) -> np.ndarray:
        """Each atom's colour: a hash of its place in the whole graph, as in colour refinement."""
        colours = hashed(self.types)
        for _ in range(2):
            colours = hashed(colours + self._distances).sum(axis=1)
        return colours

    @cached_property
    def _constitution(self) -> np.int64:
        return np.int64(hashed(self._colours).sum())

    @cached_property
    def _neighbours(self) -> list[np.ndarray]:
        return np.split(self.bonds.indices, self.bonds.indptr[1:-1])

    @cached_property
    def _views(self) -> np.ndarray:
        """The colours [views, atoms], hashed with the distance from each non-terminal atom.

        Such a view breaks the graph's symmetry. Without it, the two paths around the ring of
        1,4-dimethylcyclohexane would look the same, and so would its cis and trans isomers.
        """
        return hashed(self._colours + self._distances[np.diff(self.bonds.indptr) > 1])

    def _parity(self, atoms: np.ndarray) -> np.ndarray:
        """In each view, the sign of the permutation that sorts these atoms; 0 if two are alike."""
        parity = np.ones(len(self._views), np.int64)
        for first, second in combinations(self._views.T[atoms], 2):
            parity *= (first > second).astype(np.int64) - (first < second)
        return parity

    @cached_property
    def _centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The four neighbours of each stereocentre, and its signed colour in each view."""
        return self._stereogenic(
            [
                (around, self._parity(around) * self._views[:, atom])
                for atom, around in enumerate(self._neighbours)
                if len(around) == 4
            ]
        )

    @cached_property
    def _double_bonds(self) -> tuple[np.ndarray, np.ndarray]:
        """A dihedral across each double bond, and the bond's signed colour in each view."""
        degrees = np.diff(self.bonds.indptr)
        missing = np.array([_VALENCE.get(number, 0) for number in self.numbers.tolist()]) - degrees
        pairs = np.transpose(self.bonds.nonzero())
        pairs = pairs[(pairs[:, 0] < pairs[:, 1]) & (missing[pairs] > 0).all(axis=1)]
        found = []
        for index, (first, second) in enumerate(pairs):
            if any(missing[end] != 1 or degrees[end] < 2 for end in (first, second)):
                continue
            # Bond lengths vary too much at high temperature to show the bond order. Instead, a bond
            # is double if cutting it leaves an odd number of unused valences on each side.
            rest = np.delete(pairs, index, axis=0).T
            cut = csr_array((np.ones(rest.shape[1]), tuple(rest)), shape=self.bonds.shape)
            parts = connected_components(cut, directed=False)[1]
            if all(missing[parts == parts[end]].sum() % 2 for end in (first, second)):
                left = np.setdiff1d(self._neighbours[first], second)
                right = np.setdiff1d(self._neighbours[second], first)
                colour = hashed(self._views[:, first] + self._views[:, second])
                sign = self._parity(left) * self._parity(right)
                found.append((np.array([left[0], first, second, right[0]]), sign * colour))
        return self._stereogenic(found)

    def _stereogenic(
        self, candidates: list[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        kept = [(atoms, colours) for atoms, colours in candidates if colours.any()]
        return (
            np.array([atoms for atoms, _ in kept], np.int64).reshape(len(kept), 4),
            np.array([colours for _, colours in kept], np.int64).reshape(
                len(kept), len(self._views)
            ),
        )


def bond_graphs(
    numbers: np.ndarray, types: np.ndarray, bonds: csr_array, molecule: np.ndarray
) -> Iterator[tuple[BondGraph, np.ndarray]]:
    """Yield each distinct graph, and the atoms [copies, atoms] of the molecules that have it.

    ``molecule`` gives each atom's connected component in ``bonds``. Since equal molecules are
    grouped, thousands of replicas cost about as much as one.
    """
    order, sizes = molecule.argsort(kind="stable"), np.bincount(molecule)
    starts = sizes.cumsum() - sizes
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order)) - starts.repeat(sizes)
    marks = hashed(place << 32 | types)
    ends = np.concatenate([[0], marks[bonds.indices].cumsum()])[bonds.indptr]
    keys = np.add.reduceat(hashed(np.diff(ends) + 3 * marks)[order], starts)
    for key in set(keys.tolist()):
        (copies,) = np.nonzero(keys == key)
        atoms = order[starts[copies, None] + np.arange(sizes[copies[0]])]
        if (graph := _GRAPH_CACHE.get(key)) is None:
            if len(_GRAPH_CACHE) >= _GRAPH_CACHE_SIZE:
                _GRAPH_CACHE.clear()
            own = atoms[0]
            graph = _GRAPH_CACHE[key] = BondGraph(numbers[own], types[own], bonds[own][:, own])
        yield graph, atoms
