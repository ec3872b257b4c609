"""A molecule's most stable conformer, by a model's energy."""

import ase

import sim_data

from ..model.domain import ExtrapolationError
from ..model.trained import Model
from .harmonic import relax

_CANDIDATES = 8
_ROUGH = 0.02  # eV/A; a relaxation to this force ranks conformers to about 0.05 kcal/mol


def lowest_conformer(model: Model, atoms: ase.Atoms) -> ase.Atoms:
    """The lowest of the minima that the model reaches from RDKit's low-energy conformers.

    Up to 8 are tried, so a very flexible molecule may have a lower one. Those that the model cannot
    treat are passed over, unless all are.
    """
    minima, failures = [], []
    for start in sim_data.conformers(atoms, _CANDIDATES):
        try:
            minima.append(relax(model, start, _ROUGH))
        except (ExtrapolationError, RuntimeError) as error:
            failures.append(error)
    if not minima:
        raise failures[0]
    return relax(model, min(minima, key=ase.Atoms.get_potential_energy))
