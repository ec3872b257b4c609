"""Elements and isotopes, from the labels that files give their atoms."""

import re
from collections.abc import Sequence
from importlib.util import find_spec

import ase
import numpy as np
from ase.data import atomic_masses, atomic_masses_common, atomic_numbers, chemical_symbols
from numpy.typing import ArrayLike

_HYDROGEN_MASSES = {1: 1.007825032, 2: 2.014101778, 3: 3.016049278}
_HEAVY_HYDROGEN = {"D": 2, "T": 3}
_LABEL = re.compile(r"(\d*)([A-Za-z]{1,2})(?:[\d_'*-]\S*)?")
# Other pairs of capitals usually name a site: CA is an alpha carbon, and HO a hydroxyl hydrogen.
_TWO_CAPITALS = ("CL", "BR", "SI", "SE", "LI", "MG", "AL", "ZN", "FE", "CU", "MN")

Nucleus = tuple[str, float | None]  # the element's symbol, and the mass if one is stated


def require(module: str, purpose: str) -> None:
    """Raise an ImportError that names the extra, unless ``module`` is installed."""
    if not find_spec(module):
        raise ImportError(f"{purpose} needs {module}: install sim-data with its [formats] extra")


def isotope_mass(symbol: str, value: float) -> float:
    """The mass in amu. A whole ``value`` is a mass number, and any other is already a mass."""
    if not 0 < value < np.inf:
        raise ValueError(f"{value:g} is not a possible mass for {symbol}")
    if value != round(value):
        return value
    if symbol == "H" and value in _HYDROGEN_MASSES:
        return _HYDROGEN_MASSES[round(value)]
    require("rdkit", f"the mass of {symbol}-{value:g}")
    from rdkit import Chem

    if not (mass := Chem.GetPeriodicTable().GetMassForIsotope(symbol, round(value))):
        raise ValueError(f"{symbol}-{value:g} is not a known isotope")
    return mass


def nucleus(label: str) -> Nucleus:
    """The nucleus that a label such as C, cl, 8, H12, D or 13C names."""
    if label.isdecimal() and int(label) < len(chemical_symbols):
        return chemical_symbols[int(label)], None
    if label.lower().endswith((":", "bq")) or label.lower().startswith(("@", "gh")):
        raise ValueError(f"{label} is a ghost atom, and only real atoms are supported")
    found = _LABEL.fullmatch(label)
    symbol = found[2].capitalize() if found else ""
    if symbol in _HEAVY_HYDROGEN:
        return "H", _HYDROGEN_MASSES[_HEAVY_HYDROGEN[symbol]]
    if not found or symbol not in atomic_numbers:
        raise ValueError(f"{label[:20]!r} is not an element")
    return symbol, isotope_mass(symbol, int(found[1])) if found[1] else None


def named_nucleus(name: str) -> Nucleus:
    """The nucleus that a force field's atom name such as CA, HO2, 1HB or CL1 stands for."""
    letters = re.sub(r"^\d*([A-Za-z]{0,2}).*", r"\1", name.strip())
    if letters.upper() == "DU":  # a dummy atom, not deuterium
        return "X", None
    if letters in atomic_numbers or letters.upper() in _TWO_CAPITALS:
        return nucleus(letters)
    if letters[:1].upper() not in (*atomic_numbers, *_HEAVY_HYDROGEN):
        raise ValueError(f"the atom name {name.strip()!r} does not identify an element")
    return nucleus(letters[0])


def set_nuclei(atoms: ase.Atoms, nuclei: Sequence[Nucleus]) -> ase.Atoms:
    """Give ``atoms`` these elements and any stated masses, and return ``atoms``."""
    atoms.numbers = [atomic_numbers[symbol] for symbol, _ in nuclei]
    if any(mass for _, mass in nuclei):
        pairs = zip(nuclei, atoms.get_masses(), strict=True)
        atoms.set_masses([mass or usual for (_, mass), usual in pairs])
    return atoms


def from_nuclei(nuclei: Sequence[Nucleus], positions: ArrayLike) -> ase.Atoms:
    return set_nuclei(ase.Atoms(positions=np.reshape(positions, (len(nuclei), 3))), nuclei)


def set_printed_masses(atoms: ase.Atoms, masses: ArrayLike) -> None:
    """Use the masses that a program printed, unless they are just its default masses."""
    values = np.asarray(masses, dtype=float)
    defaults = np.array([atomic_masses[atoms.numbers], atomic_masses_common[atoms.numbers]])
    if (abs(values - defaults).min(axis=0) > 0.02).any():
        atoms.set_masses(values)
