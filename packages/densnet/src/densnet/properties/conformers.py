"""A molecule's most stable conformers, by a model's energy."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import ase
import numpy as np
from scipy.spatial.distance import pdist

import sim_data

from ..model.domain import ExtrapolationError
from ..model.trained import Model
from .harmonic import relax

Result = TypeVar("Result")
_CANDIDATES = 8
_ROUGH = 0.02  # eV/A; a relaxation to this force ranks conformers to about 0.05 kcal/mol
_SAME = 0.02  # A; as the RMS difference of two geometries' sorted distances


def lowest_conformer(model: Model, atoms: ase.Atoms) -> ase.Atoms:
    """The lowest of the minima that the model reaches from RDKit's low-energy conformers.

    Up to 8 are tried, so a very flexible molecule may have a lower one. Those that the model cannot
    treat are passed over, unless all are.
    """
    return relax(model, minima(model, atoms)[0])


def minima(model: Model, atoms: ase.Atoms) -> list[ase.Atoms]:
    """The distinct conformers, roughly relaxed, the lowest first."""
    found = for_each(partial(relax, model, fmax=_ROUGH), sim_data.conformers(atoms, _CANDIDATES))
    found.sort(key=ase.Atoms.get_potential_energy)
    return [found[index] for index in distinct(found)]


def for_each(work: Callable[[ase.Atoms], Result], conformers: Sequence[ase.Atoms]) -> list[Result]:
    """The results of ``work``. Conformers that fail are passed over aloud, unless all fail."""
    found, failures = [], []
    for atoms in conformers:
        try:
            found.append(work(atoms))
        except (ExtrapolationError, RuntimeError) as error:
            failures.append(error)
    if not found:
        raise failures[0]
    if failures:
        logging.getLogger("densnet").warning(
            "densnet: %d of %d conformers were passed over, the first since %s",
            *(len(failures), len(conformers), failures[0]),
        )
    return found


def distinct(geometries: Sequence[ase.Atoms]) -> list[int]:
    """The indices of the geometries that repeat no earlier one, nor its mirror image."""
    kept: dict[int, np.ndarray] = {}
    for index, atoms in enumerate(geometries):
        kinds = np.add.outer(*[np.sqrt(atoms.get_masses())] * 2)[np.triu_indices(len(atoms), 1)]
        distances = pdist(atoms.positions)
        distances = distances[np.lexsort((distances, kinds.round(3)))]
        if all(np.square(distances - other).mean() > _SAME**2 for other in kept.values()):
            kept[index] = distances
    return list(kept)
