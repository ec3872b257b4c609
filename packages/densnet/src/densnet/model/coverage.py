"""Which molecules a model can predict.

A model's energy is a sum of atomic energies. Training determines only the sums that occur in the
data, so the energy of a new molecule can be thousands of eV off even if its atom types are all
familiar. A model therefore covers the molecules that it was trained on, and any molecule whose
counts of atom types are a linear combination of theirs, with coefficients that sum to one. This
admits the longer members of a series such as the oligothiophenes. A model that was trained on one
molecule covers no other.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import ase
import numpy as np
from ase.symbols import symbols2numbers

from .bonding import BondGraph
from .surroundings import Surroundings, survey_frames

_ROUNDING = 1e-7


@dataclass(frozen=True)
class Coverage:
    """The molecules whose energies the training data determine.

    Attributes:
        isomers: for each `BondGraph.composition` in training, its `BondGraph.isomers`.
        null_vector: a weight for each atom type, followed by one for the number of molecules. This
            random vector is orthogonal to the counts of every training frame, and so to all their
            linear combinations but to no other counts.
        contacts: whether any training frame had two molecules within the cutoff of each other.
    """

    isomers: dict[str, list[int]]
    null_vector: list[float]
    contacts: bool

    @classmethod
    def around(cls, batches: Sequence[Surroundings], types: np.ndarray) -> Self:
        """The coverage of these training ``batches``, whose sorted atom types are ``types``."""
        isomers, rows = defaultdict(set), []
        for surroundings in batches:
            counts = np.zeros((surroundings.frame[-1] + 1, len(types) + 1))
            np.add.at(counts, (surroundings.frame, np.searchsorted(types, surroundings.types)), 1)
            for graph, atoms in surroundings.graphs:
                isomers[graph.composition].update(
                    graph.isomers(surroundings.positions[atoms]).tolist()
                )
                np.add.at(counts[:, -1], surroundings.frame[atoms[:, 0]], 1)
            rows.append(np.unique(counts, axis=0))
        counts = np.unique(np.concatenate(rows), axis=0)
        vector = np.random.default_rng(0).normal(size=len(types) + 1)
        vector -= counts.T @ np.linalg.lstsq(counts.T, vector)[0]
        contacts = any(surroundings.touching.any() for surroundings in batches)
        return cls(
            {key: sorted(isomers[key]) for key in sorted(isomers)}, vector.tolist(), contacts
        )

    def uncovered(self, surroundings: Surroundings, rows: np.ndarray) -> np.ndarray:
        """A mask of the atoms in uncovered molecules. ``rows`` index the atoms' types."""
        weights, mask = np.array(self.null_vector), np.zeros(len(rows), bool)
        totals = np.zeros(surroundings.frame[-1] + 1)
        for graph, atoms in surroundings.graphs:
            remainder = weights[rows[atoms[0]]].sum() + weights[-1]
            np.add.at(totals, surroundings.frame[atoms[:, 0]], remainder)
            if seen := self.isomers.get(graph.composition):
                isomers = graph.isomers(surroundings.positions[atoms])
                mask[atoms] = (isomers[:, None] != seen).all(axis=1, keepdims=True)
            else:
                mask[atoms] = abs(remainder) > _ROUNDING
        # If two molecules only ever occurred together, their separate energies are unknown.
        explained = np.bincount(surroundings.frame, mask) > 0
        return mask | ((abs(totals) > _ROUNDING) & ~explained)[surroundings.frame]


class FormulaCoverage:
    """The coverage of a model in format 1, which records only formulas and one example.

    The model covers those formulas and, if their element counts lie on one line, the whole series.
    A molecule with the example's formula must be the same isomer as the example, unless it has an
    atom type that the example lacks.
    """

    def __init__(self, card: Mapping[str, Any]) -> None:
        example = survey_frames([ase.Atoms(**card["example"])])
        self._example = example
        self._formulas = np.array([_formula(symbols2numbers(each)) for each in card["formulas"]])
        self._isomers = [
            graph.isomers(example.positions[atoms])[0] for graph, atoms in example.graphs
        ]
        self.contacts = len(example.graphs) > 1 or len(example.graphs[0][1]) > 1

    def uncovered(self, surroundings: Surroundings, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(rows), bool)
        for graph, atoms in surroundings.graphs:
            mask[atoms] = ~self._covers(graph, surroundings.positions[atoms])[:, None]
        for frame in np.unique(
            surroundings.frame[mask]
        ):  # a complex has the formula of its whole frame
            own = surroundings.frame == frame
            if self.contacts and np.ptp(surroundings.molecule[own]) > 0:
                mask[own] = (
                    not (self._formulas == _formula(surroundings.numbers[own])).all(axis=1).any()
                )
        return mask

    def _covers(self, graph: BondGraph, positions: np.ndarray) -> np.ndarray:
        steps = self._formulas - _formula(graph.numbers)
        if np.array_equal(np.sort(graph.numbers), np.sort(self._example.numbers)) and set(
            graph.types.tolist()
        ) <= set(self._example.types.tolist()):
            return np.isin(graph.isomers(positions), self._isomers)
        in_series = len(steps) > 1 and np.linalg.matrix_rank(steps) == 1
        return np.full(len(positions), in_series or not steps.any(axis=1).all())


def _formula(numbers: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.bincount(numbers, minlength=119)
