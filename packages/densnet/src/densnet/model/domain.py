"""The molecules and geometries that a model was trained on, so that it can refuse the others.

A network gives smooth, plausible output for any input, so the input has to be checked. Every atom
gets a type, from the elements up to two bonds away, and a few measures of its surroundings. A frame
is outside the domain if a type never occurred in training, if a molecule is not covered (see
`coverage`), or if a measure lies well outside the range that its type had in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from ase.data import chemical_symbols
from ase.symbols import Symbols

from .coverage import Coverage, FormulaCoverage
from .surroundings import Surroundings

_MARGIN = 0.25  # of the trained range, on each side

# For each measure: the message for too high a value, and a fixed margin for narrow ranges.
_MEASURES = (
    ("has a longer bond than any in training", 0.05),
    ("has a shorter bond than any in training", 0.06),
    ("is closer to a non-bonded atom than any in training", 0.05),
    ("has bond angles wider than any in training", 0.075),
    ("has bond angles narrower than any in training", 0.075),
    ("is too close to another molecule, or to a distant part of its own", 0.05),
)


class ExtrapolationError(ValueError):
    """The model was asked about something unlike its training data."""


class Fault(NamedTuple):
    """Why a frame is outside the domain. The ``description`` is a clause for a message."""

    kind: Literal["bonding", "molecule", "contact", "geometry", "error"]
    description: str


@dataclass(frozen=True)
class Domain:
    """The atom ``types`` seen in training, sorted, and the upper ``limits`` of their measures."""

    types: list[int]
    limits: list[list[float]]
    coverage: Coverage | FormulaCoverage | None = None

    @classmethod
    def around(cls, batches: Sequence[Surroundings]) -> Self:
        """The domain of these training ``batches``, with a margin on every limit."""
        every_type = np.concatenate([surroundings.types for surroundings in batches])
        measures = np.concatenate([surroundings.measures for surroundings in batches])
        types = np.unique(every_type)
        least = np.array([margin for _, margin in _MEASURES])
        groups = [measures[every_type == each] for each in types]
        limits = [group.max(axis=0) + _MARGIN * np.ptp(group, axis=0) + least for group in groups]
        return cls(types.tolist(), np.round(limits, 4).tolist(), Coverage.around(batches, types))

    def within(self, other: Self) -> Self:
        """This domain with the stricter of both sets of limits. ``other`` must have its types."""
        theirs = np.array(other.limits)[np.searchsorted(other.types, self.types)]
        return replace(self, limits=np.minimum(self.limits, theirs).tolist())

    def excess(self, surroundings: Surroundings) -> np.ndarray:
        """How far each measure is past its limit [atoms, measures]; inf for an unknown type."""
        rows = self._rows(surroundings)
        known = np.array(self.types)[rows] == surroundings.types
        return np.where(known[:, None], surroundings.measures - np.array(self.limits)[rows], np.inf)

    def faults(self, surroundings: Surroundings) -> dict[int, Fault]:
        """The frames that are outside the domain, in order, each with its most basic fault."""
        assert self.coverage is not None
        excess, uncovered = (
            self.excess(surroundings),
            self.coverage.uncovered(surroundings, self._rows(surroundings)),
        )
        touching = surroundings.touching & (not self.coverage.contacts)
        outside = ~(excess <= 0).all(axis=1) | uncovered | touching
        faults = {}
        for frame in sorted(set(surroundings.frame[outside].tolist())):
            own = slice(*np.searchsorted(surroundings.frame, [frame, frame + 1]))
            faults[frame] = _fault(
                surroundings.numbers[own],
                surroundings.molecule[own],
                excess[own],
                uncovered[own],
                touching[own],
            )
        return faults

    def _rows(self, surroundings: Surroundings) -> np.ndarray:
        return np.searchsorted(self.types, surroundings.types).clip(max=len(self.types) - 1)


def _fault(
    numbers: np.ndarray,
    molecule: np.ndarray,
    excess: np.ndarray,
    uncovered: np.ndarray,
    touching: np.ndarray,
) -> Fault:
    def named(atom: int | np.integer) -> str:
        return f"atom {atom} ({chemical_symbols[numbers[atom]]})"

    if (unknown := excess[:, 0] == np.inf).any():
        return Fault("bonding", f"{named(unknown.argmax())} is bonded unlike any atom in training")
    if uncovered.any():
        formula = Symbols(numbers[molecule == molecule[uncovered.argmax()]]).get_chemical_formula()
        return Fault("molecule", f"this {formula} is not a molecule that the model was trained on")
    if touching.any():
        return Fault("contact", f"{named(touching.argmax())} is close to another molecule")
    atom, measure = np.argwhere(~(excess <= 0))[0]
    return Fault("geometry", f"{named(atom)} {_MEASURES[measure][0]}")
