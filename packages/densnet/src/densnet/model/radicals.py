"""Recognising radicals and ions by their bonds. A general model refuses them."""

import ase
import numpy as np
from ase.data import chemical_symbols
from ase.symbols import symbols2numbers

from .domain import Fault
from .surroundings import Surroundings

_VALENCES = {"H": 1, "C": 4, "N": 3, "O": 2, "F": 1, "S": 2, "Cl": 1}
_VALENCE_OF = np.array([_VALENCES.get(symbol, 0) for symbol in chemical_symbols])
# These can form a further bond although their valence is full, as in N-oxides and sulfoxides.
_OXIDISABLE = symbols2numbers(["N", "O", "P", "S", "As", "Se", "I"])


def open_shells(found: Surroundings) -> dict[int, Fault]:
    """The frames that hold a radical or an ion, such as a broken bond leaves.

    The signs are a fragment with an odd number of electrons, and an atom with too few neighbours,
    none of which could form a multiple bond with it. Such atoms may look familiar to the estimate.
    """
    numbers, faults = found.numbers, {}
    missing = _VALENCE_OF[numbers] - found.bonds.sum(axis=1)
    can_share = (missing > 0) | np.isin(numbers, _OXIDISABLE)
    for atom in np.flatnonzero((missing > 0) & (found.bonds @ can_share == 0)).tolist():
        index = atom - np.searchsorted(found.frame, found.frame[atom])
        cause = f"atom {index} ({chemical_symbols[numbers[atom]]}) lacks a bond, as in a radical"
        faults[int(found.frame[atom])] = Fault("bonding", cause)
    for odd in np.flatnonzero(np.bincount(found.molecule, numbers) % 2):
        own = found.molecule == odd
        formula = ase.Atoms(numbers[own]).get_chemical_formula()
        cause = f"its part {formula} has an odd number of electrons, so is a radical or an ion"
        faults[int(found.frame[own][0])] = Fault("bonding", cause)
    return faults
