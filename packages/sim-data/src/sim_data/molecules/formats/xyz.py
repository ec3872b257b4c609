"""XYZ and extended XYZ, with what their comment lines state."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import ase
from ase import units

from ..electrons import CHARGE_KEYS, ION, SINGLET_VALUES
from ..mistakes import evident_unit
from .nuclei import Nucleus, nucleus, set_nuclei

_LENGTHS = (
    dict.fromkeys(("a", "ang", "angs", "angstrom", "angstroem", "å", "ångström"), 1.0)
    | dict.fromkeys(("bohr", "au", "a.u.", "a0", "atomic"), units.Bohr)
    | dict.fromkeys(("nm", "nanometer", "nanometre"), units.nm)
    | {"pm": 0.01}
)
_ENERGIES = (
    {"ev": 1.0, "mev": 1e-3, "ry": units.Rydberg}
    | dict.fromkeys(("hartree", "ha", "eh", "au", "a.u."), units.Hartree)
    | {"kcal/mol": units.kcal / units.mol, "kj/mol": units.kJ / units.mol}
)
_ELECTRONS = re.compile(
    rf"\b({'|'.join([*CHARGE_KEYS, *SINGLET_VALUES])})\s*[:=\s]\s*([-+]?\d+\.?\d*)([-+]?)(?![\w.])",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\b(?:(length|pos|position|coord|coordinate|distance|energy|force)s?[_ ])?"
    r"units?\s*[:=]\s*\"?([^\s\",;]+)",
    re.IGNORECASE,
)
_CHARGE_AND_MULTIPLICITY = re.compile(r"\s*([-+]?[0-4])[\s,]+([1-7])\s*")
_PLAIN_ROW = re.compile(r"\s*(?:[HCNOFPS]|Cl|Br|Si)(?:\s+-?\d+\.\d+){3}(?:\s|$)")  # needs no change
_OTHER_COLUMNS = re.compile(r'Properties=(?!"?species:S:1:pos:R:3)')
_OPEN_SHELL = re.compile(r"(?i)\b(doublet|triplet|quartet|quintet)\b")
_UNIT_WORDS = {"bohr": r"bohrs?|a\.?u|atomic units", "nm": r"nm|nanomet\w+", "pm": r"pm|picomet\w+"}
# This one quick search saves running all the patterns above on every frame of a trajectory.
_MAY_STATE = re.compile(
    r"ch[ar]|mult|spin|unp|uhf|nopen|magmom|ion|let|tet|unit|bohr|a\.?u|[np]m|omet|^\s*[-+\d]"
)


def read_xyz(text: str) -> list[ase.Atoms]:
    """Read every frame, with the isotopes, charge, spin and units that it states."""
    from ase.io import extxyz

    frames = []
    for comment, rows, nuclei in _frames(text):
        # ASE would take each word of a title for a key, and "pbc" or "energy" for a value of True.
        header = comment if "=" in comment else ""
        block = io.StringIO("\n".join([str(len(rows)), header, *rows, ""]))
        atoms = next(extxyz.read_xyz(block, 0))
        if atoms.has("mass"):
            atoms.set_masses(atoms.arrays.pop("mass"))
        if nuclei:
            set_nuclei(atoms, nuclei)
        if _MAY_STATE.search(comment.lower()):
            _read_charge_and_spin(atoms, comment)
            _convert_units(atoms, comment)
        frames.append(atoms)
    return frames


def _frames(text: str) -> Iterator[tuple[str, list[str], list[Nucleus]]]:
    """Each frame's comment, its rows with plain element symbols, and its nuclei if it has isotopes.

    The frames are split here, because ASE takes an empty line for the end of an XYZ file and
    silently drops all later frames.
    """
    lines = enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1)
    for number, line in lines:
        if line.strip() in ("", ">"):  # ORCA puts ">" between frames
            continue
        if not line.strip().isdecimal():
            raise ValueError(f"line {number} should be a count of atoms, but is {line[:40]!r}")
        _, comment = next(lines, (0, ""))
        rows = list(islice(((n, row) for n, row in lines if row.strip()), int(line)))
        if len(rows) < int(line):
            raise ValueError(f"line {number} counts {int(line)} atoms, but {len(rows)} follow")
        texts = [row for _, row in rows]
        if all(map(_PLAIN_ROW.match, texts)) or _OTHER_COLUMNS.search(comment):
            yield comment, texts, []
            continue
        parsed = [_row(n, row) for n, row in rows]
        nuclei = [each for _, each in parsed]
        yield comment, [row for row, _ in parsed], nuclei * any(mass for _, mass in nuclei)


def _row(number: int, row: str) -> tuple[str, Nucleus]:
    label, *cells = row.split()
    try:
        x, y, z = (float(cell.lower().replace("d", "e")) for cell in cells[:3])
    except ValueError:
        raise ValueError(
            f"line {number} should be an element and three coordinates, but is {row.strip()[:50]!r}"
        ) from None
    try:
        found = nucleus(label)
    except ValueError as error:
        raise ValueError(f"in line {number}, {error}") from None
    return " ".join([found[0], repr(x), repr(y), repr(z), *cells[3:]]), found


def _read_charge_and_spin(atoms: ase.Atoms, comment: str) -> None:
    """Record the charge and spin of a comment such as "charge: 1", "Mult 3", "cation" or "0 1"."""
    for key, value, sign in _ELECTRONS.findall(comment):
        if isinstance(atoms.info.get(key, ""), str | bool):
            atoms.info[key] = -float(value) if sign == "-" else float(value)
    if found := _CHARGE_AND_MULTIPLICITY.fullmatch(comment):
        charge, multiplicity = map(int, found.groups())
        # Two numbers that do not fit the number of electrons are not a charge and multiplicity.
        if (atoms.numbers.sum() - charge + multiplicity) % 2:
            atoms.info.update(charge=charge, multiplicity=multiplicity)
    for key, synonyms, words in ("charge", CHARGE_KEYS, ION), ("spin", SINGLET_VALUES, _OPEN_SHELL):
        if (found := words.search(comment)) and not any(
            name.lower() in synonyms for name in atoms.info
        ):
            atoms.info[key] = found[0]


def _convert_units(atoms: ase.Atoms, comment: str) -> None:
    """Convert positions, energy and forces from the units in ``comment`` to angstrom and eV."""
    stated = {kind.lower(): unit.lower() for kind, unit in _UNIT.findall(comment)}
    energy, force = stated.pop("energy", None), stated.pop("force", None)
    if stated.get("") in _ENERGIES and stated[""] not in _LENGTHS:
        energy = stated.pop("")
    length = _factor(stated.popitem()[1], _LENGTHS) if stated else _unit_in_title(atoms, comment)
    if length == 1 and not energy and not force:
        return
    results = atoms.calc.results if atoms.calc else {}
    factors = {"energy": _factor(energy, _ENERGIES) if energy else None, "forces": None}
    if force:
        above, _, below = force.rpartition("/") if "/" in force else (force, "", force)
        factors["forces"] = _factor(above, _ENERGIES) / _factor(below, _LENGTHS)
    for name in results.keys() & factors.keys():
        if factors[name] is None and (
            length != 1 or any(f not in (1, None) for f in factors.values())
        ):
            raise ValueError(
                f"it states units other than eV and angstrom, but none for its {name}; "
                f"add {name}_unit=... to the comment line"
            )
        results[name] = results[name] * (factors[name] or 1)
    atoms.set_cell(atoms.cell * length)
    atoms.positions *= length
    if atoms.calc:
        atoms.calc.atoms = atoms.copy()
    atoms.info = {key: value for key, value in atoms.info.items() if "unit" not in key.lower()}


def _unit_in_title(atoms: ase.Atoms, comment: str) -> float:
    """The size in angstrom of a length unit that the title mentions, or else 1.

    A title may mention a unit for another reason, so the bond lengths must confirm it.
    """
    for unit, words in _UNIT_WORDS.items():
        if re.search(rf"(?i)(?<!/)\b({words})\b", comment) and evident_unit(atoms) == unit:
            return _LENGTHS[unit]
    return 1.0


def _factor(unit: str, known: dict[str, float]) -> float:
    if not (factor := known.get(unit) or known.get(unit.removesuffix("s"))):
        raise ValueError(f"its unit {unit[:20]!r} is not known; convert it to angstrom and eV")
    return factor
