"""The Lennard-Jones parameters of a solid's atoms, as typed or in a table, in any common unit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ase import units
from ase.data import atomic_numbers

from sim_data.text import TextTable, as_numbers, read_text_table, squashed

_EXAMPLE = "element,sigma (A),epsilon (K)"
_COLUMNS = {
    "element": "(element|elem|el|symbol|sym|species)s?(symbol|name)?$|atom(ic)?symbol$",
    "type": "(atom|type|name|label|site)s?(type|name|label)?$",
    "sigma": "(lj)?(sig(ma)?|\u03c3)(lj|ii)?",
    "Rmin/2": "rmin(2|half|over2)|halfrmin",
    "Rmin": "rm(in)?|x[i1]",  # x is UFF's name for it
    "epsilon": "(lj)?(eps(ilon)?|\u03b5|(well)?depth|d[i01])(lj|ii)?",
}
_TO_SIGMA = {"sigma": 1.0, "Rmin": 2 ** (-1 / 6), "Rmin/2": 2 ** (5 / 6)}
# Patterns for squashed units, and the size of each unit in A or in K.
_LENGTHS = {
    "|a|aa|ang|angstroms?": 1.0,
    "nm|nanomet(er|re)s?": 10.0,
    "pm": 0.01,
    "bohrs?": units.Bohr,
}
_ENERGIES = {
    "(kb?)?(k|kelvin)?": 1.0,
    "kcal(mole?1?)?": units.kcal / units.mol / units.kB,
    "kj(mole?1?)?": units.kJ / units.mol / units.kB,
    "jmole?1?": units.J / units.mol / units.kB,
    "ev": 1 / units.kB,
    "mev": 1e-3 / units.kB,
    "hartrees?|ha|eh": units.Hartree / units.kB,
}
_SHALLOW = 2.0  # in K, below any well in UFF; in kcal/mol, kJ/mol or eV nearly all are below 2

_Row = tuple[str, str, str, str]  # where it stands, then the element, size and energy as typed


def read_parameters(given: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Each element's sigma in A and epsilon in K, from entries like ``C:3.4:28`` or one table.

    A number in an entry may end in its unit, as in ``C:0.34nm:0.23kJ/mol``. A table's header may
    give the units and the order of the columns, and Rmin or Rmin/2 in place of sigma.
    """
    if len(given) == 1 and (given[0].count(":") != 2 or Path(given[0]).is_file()):
        if not Path(given[0]).is_file():
            raise FileNotFoundError(f"{given[0]} is neither a table nor like C:3.4:28")
        rows, size = _table_rows(read_text_table(given[0], _COLUMNS))
    else:
        rows, size = [_entry(entry) for entry in given], "sigma"
    found: dict[str, tuple[float, float]] = {}
    unstated = []
    for place, name, length, energy in rows:
        if (element := name.strip().capitalize()) not in atomic_numbers:
            raise ValueError(f"{place} must give an element, such as Zn, but has {name[:20]!r}")
        sigma = _TO_SIGMA[size] * _quantity(length, _LENGTHS, place, "A, nm, pm or bohr")
        epsilon = _quantity(energy, _ENERGIES, place, "K, kcal/mol, kJ/mol, eV, meV or hartree")
        check_parameters(f"{element} in {place}", sigma, epsilon, f"{size} {length} and {energy}")
        if found.setdefault(element, (sigma, epsilon)) != (sigma, epsilon):
            raise ValueError(f"{place} gives {element} again, with other parameters: keep one")
        unstated += [epsilon] if as_numbers([energy]) else []
    if 0 < max(unstated, default=0) < _SHALLOW:
        raise ValueError(
            f"the largest epsilon is {max(unstated):g}, too small to be in K: state its unit, as "
            "in the header 'epsilon (kcal/mol)' or the entry C:3.4:0.105kcal/mol"
        )
    return found


def check_parameters(name: str, sigma: float, epsilon: float, typed: str) -> None:
    """Refuse values that no atom has, which come of swapped columns or a wrong unit."""
    if not (0 <= epsilon < 5000 and (epsilon == 0 or 0.5 <= sigma <= 8)):
        raise ValueError(
            f"{name} needs a sigma of 0.5 to 8 A, then an epsilon of 0 to 5,000 K, got {typed}: "
            "check their order, signs and units"
        )


def _entry(entry: str) -> _Row:
    if entry.count(":") != 2:
        raise ValueError(f"{entry!r} must be ELEMENT:SIGMA:EPSILON, in A and K, like C:3.4:28")
    element, length, energy = entry.split(":")
    return repr(entry), element, length, energy


def _table_rows(table: TextTable) -> tuple[list[_Row], str]:
    """The rows with their columns' units after the numbers, and which size they give."""
    size, places, suffixes = "sigma", [0, 1, 2], ["", ""]
    if table.columns is not None:
        _, element = table.column(["element", "type"], _EXAMPLE)
        size, length = table.column(list(_TO_SIGMA), _EXAMPLE)
        _, energy = table.column(["epsilon"], _EXAMPLE)
        places, suffixes = [element.index, length.index, energy.index], [length.unit, energy.unit]
        for column, known in ((length, _LENGTHS), (energy, _ENERGIES)):
            if _scale(column.unit, known) is None:
                raise ValueError(
                    f"the column {column.title!r} of {table.path} is not understood: give sigma in "
                    "A, nm, pm or bohr, and epsilon in K, kcal/mol, kJ/mol, eV, meV or hartree"
                )
    elif (width := len(table.rows[0][1])) != 3:
        raise ValueError(
            f"{table.path} has {width} columns: name them in a header like {_EXAMPLE!r}"
        )
    # A title that speaks of another unit may describe the table or its source, so it is not obeyed.
    doubts = [] if table.columns else table.mentions("rmin")
    for suffix, known in zip(suffixes, (_LENGTHS, _ENERGIES), strict=True):
        others = "|".join(pattern for pattern, scale in known.items() if scale != 1)
        doubts += [] if suffix else table.mentions(others)
    if doubts:
        raise ValueError(
            f"line {doubts[0][0]} of {table.path} mentions {doubts[0][1]}, but no column's title "
            f"says what holds: write a header like {_EXAMPLE!r}"
        )
    rows = []
    for number, cells in table.rows:
        name, *values = (cells[index] for index in places)
        first, second = (f"{v} {unit}".strip() for v, unit in zip(values, suffixes, strict=True))
        rows.append((f"line {number} of {table.path}", name, first, second))
    return rows, size


def _scale(unit: str, known: Mapping[str, float]) -> float | None:
    return next((scale for pattern, scale in known.items() if re.fullmatch(pattern, unit)), None)


def _quantity(text: str, known: Mapping[str, float], place: str, names: str) -> float:
    parts = re.fullmatch(r"([-+]?[\d.]+(?:[ed][-+]?\d+)?)\s*([^\W\d].*|)", text.strip(), re.I)
    value, scale = (
        (as_numbers([parts[1]]), _scale(squashed(parts[2]), known)) if parts else (None, None)
    )
    if value is None or scale is None:
        raise ValueError(f"{place} has {text[:30]!r}, where it needs a number in {names}")
    return value[0] * scale
