"""Checks that a molecule is neutral and closed-shell."""

import re
from typing import Any

import ase
import numpy as np

CHARGE_KEYS = (
    "charge",
    "chrg",
    "total_charge",
    "net_charge",
    "formal_charge",
    "molecular_charge",
    "pubchem_total_charge",
)
ION = re.compile(r"(?i)\b(di|tri)?(cation|anion)\b")
_MULTIPLICITIES = ("multiplicity", "mult", "spin_multiplicity", "molecular_multiplicity")
_UNPAIRED = ("unpaired", "unpaired_electrons", "uhf", "nopen", "spinpol", "magmom")
# Programs disagree on whether "spin" is 2S or 2S + 1. Both 0 and 1 mean a singlet, since 2S cannot
# be 1 with an even number of electrons.
SINGLET_VALUES = (
    dict.fromkeys(_MULTIPLICITIES, (1,))
    | dict.fromkeys(_UNPAIRED, (0,))
    | dict.fromkeys(("spin", "total_spin"), (0, 1))
)


def check_stated_electrons(atoms: ase.Atoms, name: str) -> None:
    """Raise a ValueError if ``atoms`` carries a net charge or spin, in its info or its arrays."""
    info = {str(key).lower(): value for key, value in atoms.info.items()}
    for key in CHARGE_KEYS:
        if isinstance(info.get(key), str) and (word := ION.search(info[key])):
            raise ValueError(
                f"{name} is marked as {word[0]!r}; only neutral molecules are supported"
            )
    charges = [_total(info[key]) for key in CHARGE_KEYS if key in info]
    if atoms.has("initial_charges"):
        charges.append(atoms.get_initial_charges().sum())
    for charge in charges:
        if charge is not None and not abs(charge) <= 0.1:
            raise ValueError(
                f"{name} has charge {charge:+.3g}; only neutral molecules are supported"
            )
    spins = [(key, info[key]) for key in SINGLET_VALUES if key in info]
    if atoms.has("initial_magmoms"):
        spins.append(("magmom", atoms.get_initial_magnetic_moments().sum()))
    for key, value in spins:
        if (total := _total(value)) is None:
            singlet = isinstance(value, bool) or str(value).lower() in ("", "singlet", "none")
        else:
            singlet = any(abs(total - each) <= 0.1 for each in SINGLET_VALUES[key])
        if not singlet:
            shown = str(value)[:20] if total is None else f"{total:.3g}"
            raise ValueError(
                f"{name} has unpaired spins ({key} {shown}); only closed shells are supported"
            )


def check_electron_count(atoms: ase.Atoms, name: str) -> None:
    """Raise a ValueError if the neutral molecule has an odd number of electrons."""
    if atoms.numbers.sum() % 2:
        raise ValueError(
            f"{name} ({atoms.get_chemical_formula()}) has an odd number of electrons, so it lacks "
            "an atom or is a radical or an ion; only neutral closed-shell molecules are supported"
        )


def _total(value: Any) -> float | None:
    """The sum of a number, an array of numbers or a numeric string; None for anything else."""
    if isinstance(value, bool):
        return None
    try:
        return float(np.asarray(value, dtype=float).sum()) if value is not None else None
    except (TypeError, ValueError):
        return None
