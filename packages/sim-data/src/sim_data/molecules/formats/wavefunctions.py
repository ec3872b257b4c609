"""Files of orbitals: fchk, wfn, wfx, mwfn, mkl and QCSchema, which IOData reads, and molden."""

import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import ase
from ase.units import Bohr, _amu, _me

from .nuclei import from_nuclei, nucleus, require, set_printed_masses

# IOData's name for the format of each suffix.
IODATA_KINDS = {"fch": "fchk", "mkl": "molekel"} | {s: s for s in ("fchk", "wfn", "wfx", "mwfn")}


def load_text(text: str, kind: str, **options: Any) -> Any:
    """Parse ``text`` in IOData's format ``kind``, through a temporary file, which IOData needs."""
    require("iodata", f"reading {kind} files")
    import iodata
    from iodata.utils import LoadError

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = Path(folder, "copy")
        file.write_text(text, encoding="ascii", errors="replace")
        try:
            return iodata.load_one(str(file), fmt=kind, **options)
        except LoadError as error:
            cause = str(error.__cause__ or error.args[0]).split(". ")[0].rstrip(".")
            place = f" at line {error.lineno}" if error.lineno else ""
            raise ValueError(f"it is damaged or has an unknown layout{place} ({cause})") from None


def read_wavefunction(text: str, kind: str) -> list[ase.Atoms]:
    """Read the geometry, charge, spin and masses from a file in IOData's format ``kind``."""
    data = load_text(text, kind)
    if not data.atcorenums.all():
        raise ValueError("it has ghost atoms, and only real atoms are supported")
    atoms = ase.Atoms(data.atnums, data.atcoords * Bohr)
    _set_charge_and_spin(atoms, data.charge or 0, data.spinpol or 0)
    if kind == "json_qcschema":  # IOData leaves these masses in amu, and may put them in `extra`
        masses = data.extra["molecule"].get("masses", data.atmasses)
    else:
        masses = None if data.atmasses is None else data.atmasses * _me / _amu
    if masses is not None:
        set_printed_masses(atoms, masses)
    return [atoms]


def read_molden(text: str) -> list[ase.Atoms]:
    """Read the geometry of a molden file, and its charge and spin from the occupations.

    IOData is not used. It requires orbitals, which a file of normal modes lacks, and it checks
    their norms with an overlap matrix that takes far longer than the rest of the reading.
    """
    parts = re.split(r"(?m)^\s*\[([^\]\n]+)\](.*)", text)[1:]
    sections = {
        name.lower(): (parts[3 * n + 1], parts[3 * n + 2]) for n, name in enumerate(parts[::3])
    }
    if "atoms" in sections:
        unit, body = sections["atoms"]
        if not re.search(r"(?i)au|ang|bohr", unit):
            raise ValueError("its [Atoms] line names no unit; add AU or Angs")
    elif "fr-coord" in sections:
        unit, body = "au", sections["fr-coord"][1]
    else:
        raise ValueError("it has no [Atoms] section")
    rows = [row.split() for row in body.splitlines() if row.strip()]
    positions = [[_number(cell) for cell in row[-3:]] for row in rows]
    atoms = from_nuclei([nucleus(row[0]) for row in rows], positions)
    atoms.positions *= 1 if "ang" in unit.lower() else Bohr
    charges = [_number(row[2]) for row in rows if len(row) == 6]
    if 0 in charges:
        raise ValueError("it has ghost atoms, and only real atoms are supported")
    orbitals = sections.get("mo", ("", ""))[1].lower()
    if occupations := [_number(each) for each in re.findall(r"occup\s*=\s*(\S+)", orbitals)]:
        spins = re.findall(r"spin\s*=\s*(\w)", orbitals)
        if "b" in spins:
            pairs = zip(spins, occupations, strict=True)
            unpaired = sum(count if spin == "a" else -count for spin, count in pairs)
        elif max(occupations) <= 1 and 2 * round(sum(occupations)) == sum(charges):
            occupations, unpaired = 2 * occupations, 0  # some programs count one spin only
        else:
            unpaired = occupations.count(1)
        cores = re.findall(r"(?m)^\s*\d+\s*:\s*(\d+)", sections.get("core", ("", ""))[1])
        nuclear = min(sum(charges), atoms.numbers.sum() - sum(map(int, cores)))
        _set_charge_and_spin(atoms, nuclear - sum(occupations), unpaired)
    return [atoms]


def _number(cell: str) -> float:
    return float(cell.lower().replace("d", "e"))


def _set_charge_and_spin(atoms: ase.Atoms, charge: float, unpaired: float) -> None:
    atoms.info.update(charge=round(charge), multiplicity=round(abs(unpaired)) + 1)
