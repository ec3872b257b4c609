"""The geometries that a model was trained on, so that it can refuse the others.

A network answers smoothly and confidently anywhere. Here every atom gets a type, from the elements
up to two bonds away, and a few measures of its surroundings. An atom is out of the domain if its
type never occurred in training, or a measure lies well outside that type's range.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components

BONDED = 1.32  # times the sum of covalent radii; across a thiophene ring, S to C is 1.43
_COMPACT = 16  # atoms; a molecule up to this size has no distant parts
_PRIME = 2**31 - 1
_MARGIN = 0.25  # of the trained range, on each side

# For each measure: what too much of it means, and a margin for types whose range is narrow.
_MEASURES = (
    ("has a longer bond than any in training", 0.05),
    ("has a shorter bond than any in training", 0.06),
    ("is closer to an atom that it is not bonded to than any in training", 0.05),
    ("has bond angles wider than any in training", 0.075),
    ("has bond angles narrower than any in training", 0.075),
    ("is closer to another molecule, or to a distant part of its own, than any in training", 0.05),
)


class ExtrapolationError(ValueError):
    """The model was asked about something unlike its training data."""


class Surroundings(NamedTuple):
    numbers: np.ndarray  # [atoms]
    types: np.ndarray  # [atoms]
    measures: np.ndarray  # [atoms, measures]


def survey(
    numbers: np.ndarray, senders: np.ndarray, vectors: np.ndarray, cutoff: float
) -> Surroundings:
    """Describe each atom of a padded neighbour table."""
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
    fragment = connected_components(bonds, connection="strong")[1]
    apart = fragment[senders] != fragment[:, None]
    if np.bincount(fragment).max() > _COMPACT:
        reach = bonds.astype(bool) + eye_array(len(numbers), dtype=bool)
        for _ in range(3):  # to eight bonds
            reach = reach @ reach
        owners = np.arange(len(numbers)).repeat(senders.shape[1])
        apart = ~reach[owners, senders.ravel()].reshape(senders.shape)
    contact = (1 - (lengths / cutoff) ** 2).clip(0) ** 3 * apart
    lopsided = np.linalg.norm(np.einsum("ij,ijx->ix", bonded / lengths, vectors), axis=1)
    measures = [
        stretch.max(axis=1, where=bonded, initial=0),
        -stretch.min(axis=1, where=bonded, initial=BONDED),
        -stretch.min(axis=1, where=~bonded, initial=4),
        -lopsided,
        lopsided,
        contact.sum(axis=1),
    ]
    return Surroundings(numbers, types, np.stack(measures, axis=1))


@dataclass(frozen=True)
class Domain:
    """The atom ``types`` seen in training, sorted, and the upper ``limits`` of their measures."""

    types: list[int]
    limits: list[list[float]]

    @classmethod
    def around(cls, batches: Sequence[Surroundings]) -> Self:
        training = Surroundings(*map(np.concatenate, zip(*batches, strict=True)))
        types = np.unique(training.types)
        least = np.array([margin for _, margin in _MEASURES])
        groups = [training.measures[training.types == each] for each in types]
        limits = [group.max(axis=0) + _MARGIN * np.ptp(group, axis=0) + least for group in groups]
        return cls(types.tolist(), np.round(limits, 4).tolist())

    def within(self, other: Self) -> Self:
        """With the stricter of both limits. ``other`` must know all these types."""
        theirs = np.array(other.limits)[np.searchsorted(other.types, self.types)]
        return type(self)(self.types, np.minimum(self.limits, theirs).tolist())

    def excess(self, found: Surroundings) -> np.ndarray:
        """How far each measure is past its limit [atoms, measures]; inf for an unknown type."""
        rows = np.searchsorted(self.types, found.types).clip(max=len(self.types) - 1)
        known = np.array(self.types)[rows] == found.types
        return np.where(known[:, None], found.measures - np.array(self.limits)[rows], np.inf)

    def fault(self, found: Surroundings) -> tuple[int, str, str] | None:
        """An atom that is outside the domain, its symbol and what is wrong with it, or None."""
        excess = self.excess(found)
        if (excess == np.inf).any():
            atom, why = excess[:, 0].argmax(), "is bonded unlike any atom in training"
        elif (excess > 0).any():
            atom, measure = np.argwhere(excess > 0)[0]
            why = _MEASURES[measure][0]
        else:
            return None
        return int(atom), chemical_symbols[found.numbers[atom]], why
