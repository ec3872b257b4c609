"""Each atom's bonds and contacts, described so that they can be compared with training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import ase
import numpy as np
import torch
from ase.data import covalent_radii
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..nn.graph import Graph
from .bonding import BondGraph, bond_graphs

BONDED = 1.32  # longest bond, in sums of covalent radii; S to C across a thiophene ring is 1.43
_COMPACT = 16  # atoms; a molecule up to this size has no distant parts
_PRIME = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Arrays over the atoms of a batch of frames, each of which holds one molecule or several.

    Attributes:
        types: a hash of the elements up to two bonds away.
        measures: [atoms, 6], in the order of ``_MEASURES`` in `densnet.model.domain`.
        molecule: the number of the atom's connected component.
        touching: whether an atom of another molecule lies within the cutoff.
    """

    numbers: np.ndarray
    positions: np.ndarray
    types: np.ndarray
    measures: np.ndarray
    bonds: csr_array
    frame: np.ndarray
    molecule: np.ndarray
    touching: np.ndarray

    @cached_property
    def graphs(self) -> list[tuple[BondGraph, np.ndarray]]:
        """Each distinct bond graph, and the atoms [copies, atoms] of its molecules."""
        return list(bond_graphs(self.numbers, self.types, self.bonds, self.molecule))


def survey_frames(frames: Sequence[ase.Atoms], cutoff: float = 3.0) -> Surroundings:
    """The surroundings of the atoms in ``frames``. This needs no model, and takes any element."""
    numbers, places = [each.numbers for each in frames], [each.positions for each in frames]
    graph = Graph.build(numbers, places, cutoff, "cpu")
    positions = torch.from_numpy(np.concatenate(places))
    return survey(np.concatenate(numbers), graph, positions, cutoff)


@np.errstate(all="ignore")  # atoms of a replica that blew up may coincide, or be at NaN
def survey(numbers: np.ndarray, graph: Graph, positions: Tensor, cutoff: float) -> Surroundings:
    """The surroundings of each atom in a padded neighbour list."""
    senders, frame, places, vectors = (
        each.numpy(force=True)
        for each in (graph.senders, graph.molecule, positions, graph.vectors(positions))
    )
    lengths = np.sqrt(np.einsum("ijx,ijx->ij", vectors, vectors))
    radii = covalent_radii[numbers]
    stretch = lengths / (radii[:, None] + radii[senders])
    bonded = stretch < BONDED
    types = numbers.astype(np.int64)
    for _ in range(2):  # a hash of the atom and the multiset of its bonded neighbours
        mixed = (types * 48271 + 11) % _PRIME
        mixed = mixed * mixed % _PRIME * mixed % _PRIME
        types = (types * 16807 + (mixed[senders] * bonded).sum(axis=1)) % _PRIME

    starts = np.concatenate([[0], bonded.sum(axis=1).cumsum()])
    bonds = csr_array((np.ones(starts[-1]), senders[bonded], starts), shape=(len(numbers),) * 2)
    molecule = connected_components(bonds, connection="strong")[1]
    apart = molecule[senders] != molecule[:, None]
    touching = (apart & (lengths < cutoff)).any(axis=1)
    if np.bincount(molecule).max() > _COMPACT:
        reach = bonds.astype(bool) + eye_array(len(numbers), dtype=bool)
        for _ in range(3):  # squaring three times reaches atoms up to eight bonds away
            reach = reach @ reach
        owners = np.arange(len(numbers)).repeat(senders.shape[1])
        apart = ~reach[owners, senders.ravel()].reshape(senders.shape)
    contact = (1 - (lengths / cutoff) ** 2).clip(0) ** 3 * apart
    bond_vector_sum = np.linalg.norm(np.einsum("ij,ijx->ix", bonded / lengths, vectors), axis=1)
    columns = [
        stretch.max(axis=1, where=bonded, initial=0),
        -stretch.min(axis=1, where=bonded, initial=BONDED),
        -stretch.min(axis=1, where=~bonded, initial=4),
        -bond_vector_sum,
        bond_vector_sum,
        contact.sum(axis=1),
    ]
    measures = np.stack(columns, axis=1)
    return Surroundings(numbers, places, types, measures, bonds, frame, molecule, touching)
