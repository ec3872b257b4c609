"""Isotopologues, from substitutions such as OH=D or 2=13C."""

import re
from collections.abc import Sequence

import ase
import numpy as np

import sim_data

from ..modes.structure import bond_matrix


def substituted(atoms: ase.Atoms, substitutions: Sequence[str]) -> ase.Atoms:
    """A copy with other masses. Each substitution is ATOMS=ISOTOPE.

    ATOMS is an atom's number from 0, an element for all its atoms, or a pair such as OH for the
    hydrogens on oxygen. ISOTOPE is written like D or 13C.
    """
    result, symbols = atoms.copy(), np.array(atoms.symbols)
    for text in substitutions:
        if not (parts := re.fullmatch(r"(\d+|[A-Za-z]{1,3})=(\w+)", text.strip())):
            raise ValueError(f"an isotope must be given like OH=D, H=D or 2=13C, got {text!r}")
        place, (symbol, mass) = parts[1].upper(), sim_data.nucleus(parts[2].upper())
        if mass is None:
            raise ValueError(f"{text} names no isotope: give its mass number, as in D, 13C or 18O")
        chosen = np.arange(len(atoms)) == int(place) if place.isdecimal() else symbols == symbol
        if not place.isdecimal() and place != symbol.upper():
            partner = place.removesuffix("H").capitalize() if symbol == "H" else ""
            chosen &= bond_matrix(atoms) @ (symbols == partner)
        if not (chosen & (symbols == symbol)).any():
            listed = " ".join(f"{atom.index}:{atom.symbol}" for atom in atoms[:30])
            raise ValueError(f"{text} matches no {symbol} atom. The atoms are {listed}")
        result.set_masses(np.where(chosen, mass, result.get_masses()))
    return result
