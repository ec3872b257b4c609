"""Which molecules a model answers for.

A model's energy is a sum over atoms. Training fixes only those sums of its atom types' shares that
occur in the data, so a molecule of familiar types can still be thousands of eV off. A model
therefore covers the molecules that it was trained on, and those whose count of each type is a
linear combination of theirs, with a total of one molecule. The latter are the longer members of a
series such as the oligothiophenes, and a model of one molecule has none.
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
    """What training has determined.

    Attributes:
        isomers: for each `BondGraph.composition` in training, its `BondGraph.isomers`.
        null_vector: a weight for each atom type, and a last one for a molecule. It is a random
            vector that is orthogonal to the counts of every training frame, and so to all their
            linear combinations and to no other counts.
        contacts: whether training had two molecules within the cutoff.
    """

    isomers: dict[str, list[int]]
    null_vector: list[float]
    contacts: bool

    @classmethod
    def around(cls, batches: Sequence[Surroundings], types: np.ndarray) -> Self:
        isomers, rows = defaultdict(set), []
        for found in batches:
            counts = np.zeros((found.frame[-1] + 1, len(types) + 1))
            np.add.at(counts, (found.frame, np.searchsorted(types, found.types)), 1)
            for graph, atoms in found.graphs:
                isomers[graph.composition].update(graph.isomers(found.positions[atoms]).tolist())
                np.add.at(counts[:, -1], found.frame[atoms[:, 0]], 1)
            rows.append(np.unique(counts, axis=0))
        counts = np.unique(np.concatenate(rows), axis=0)
        vector = np.random.default_rng(0).normal(size=len(types) + 1)
        vector -= counts.T @ np.linalg.lstsq(counts.T, vector)[0]
        contacts = any(found.touching.any() for found in batches)
        return cls(
            {key: sorted(isomers[key]) for key in sorted(isomers)}, vector.tolist(), contacts
        )

    def uncovered(self, found: Surroundings, rows: np.ndarray) -> np.ndarray:
        """A mask of the atoms of uncovered molecules. ``rows`` are their types' places."""
        weights, mask = np.array(self.null_vector), np.zeros(len(rows), bool)
        totals = np.zeros(found.frame[-1] + 1)
        for graph, atoms in found.graphs:
            remainder = weights[rows[atoms[0]]].sum() + weights[-1]
            np.add.at(totals, found.frame[atoms[:, 0]], remainder)
            if seen := self.isomers.get(graph.composition):
                isomers = graph.isomers(found.positions[atoms])
                mask[atoms] = (isomers[:, None] != seen).all(axis=1, keepdims=True)
            else:
                mask[atoms] = abs(remainder) > _ROUNDING
        # Two molecules that training had only together have no known energies of their own.
        explained = np.bincount(found.frame, mask) > 0
        return mask | ((abs(totals) > _ROUNDING) & ~explained)[found.frame]


class FormulaCoverage:
    """The same for a model of format 1, which records only formulas and one example.

    It covers those formulas, and the series that they form if they lie on one line. A molecule with
    the example's formula must be the example, unless it has an atom type that the example lacks.
    """

    def __init__(self, card: Mapping[str, Any]) -> None:
        example = survey_frames([ase.Atoms(**card["example"])])
        self._example = example
        self._formulas = np.array([_formula(symbols2numbers(each)) for each in card["formulas"]])
        self._isomers = [
            graph.isomers(example.positions[atoms])[0] for graph, atoms in example.graphs
        ]
        self.contacts = len(example.graphs) > 1 or len(example.graphs[0][1]) > 1

    def uncovered(self, found: Surroundings, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(rows), bool)
        for graph, atoms in found.graphs:
            mask[atoms] = ~self._covers(graph, found.positions[atoms])[:, None]
        for frame in np.unique(found.frame[mask]):  # a complex has the formula of its whole frame
            own = found.frame == frame
            if self.contacts and np.ptp(found.molecule[own]) > 0:
                mask[own] = not (self._formulas == _formula(found.numbers[own])).all(axis=1).any()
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
