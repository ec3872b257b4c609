"""The Lennard-Jones parameters of a solid's atoms, as typed or in a table, in any common unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ase import units
from ase.data import atomic_numbers

from sim_data.storage import Column, TextTable, as_numbers, read_text_table, squashed

from .raspa_files import read_raspa
from .uff import UFF

# P. Bai, M. Tsapatsis and J. I. Siepmann, J. Phys. Chem. C 117, 24375 (2013).
_SETS = {"uff": UFF, "zeolite": {"O": (3.3, 53.0), "Si": (2.3, 22.0)}}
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
# Patterns for the units as `squashed` normalises them, and the size of each unit in A or in K.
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
_UNITS = "sigma in A, nm, pm or bohr, and epsilon in K, kcal/mol, kJ/mol, eV, meV or hartree"


class _Row(NamedTuple):
    """One element's parameters as typed. Units are normalised, and empty if not stated."""

    place: str
    element: str
    numbers: Sequence[str]
    units: Sequence[str]
    size: str = "sigma"  # which length the first number is
    titles: Sequence[str] = ("sigma", "epsilon")


def parameter_set(name: str) -> dict[str, tuple[float, float]]:
    """The Universal Force Field, "uff", or TraPPE-zeo for all-silica zeolites, "zeolite"."""
    if name.strip().lower() not in _SETS:
        raise ValueError(f'the parameters must be "uff", "zeolite" or a mapping, got {name!r}')
    return dict(_SETS[name.strip().lower()])


def read_parameters(given: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Each element's sigma in A and epsilon in K, from entries like ``C:3.4:28`` or one table.

    A number in an entry may end in its unit, as in ``C:0.34nm:0.23kJ/mol``. A table's header may
    give the units and the order of the columns, and Rmin or Rmin/2 in place of sigma. The one
    entry may also be the name of a `parameter_set`, or a force-field file of RASPA. In a file,
    rows that are no element are skipped.
    """
    if len(given) == 1 and given[0].strip().lower() in _SETS:
        return parameter_set(given[0])
    if len(given) == 1 and (given[0].count(":") != 2 or Path(given[0]).is_file()):
        if not Path(given[0]).is_file():
            raise FileNotFoundError(f"{given[0]} is neither a table nor like C:3.4:28")
        rows = _file_rows(Path(given[0]))
    else:
        rows = [_entry(entry) for entry in given]
    found: dict[str, tuple[float, float]] = {}
    for row in rows:
        if (element := row.element.strip().capitalize()) not in atomic_numbers:
            raise ValueError(
                f"{row.place} must give an element, such as Zn, but has {row.element[:20]!r}"
            )
        if found.setdefault(element, values := _converted(row)) != values:
            raise ValueError(f"{row.place} gives {element} again, with other parameters: keep one")
    deepest = max((epsilon for _, epsilon in found.values()), default=0)
    if 0 < deepest < _SHALLOW and not any(row.units[1] for row in rows):
        raise ValueError(
            f"the largest epsilon is {deepest:g}, too small to be in K: state its unit, as "
            "in the header 'epsilon (kcal/mol)' or the entry C:3.4:0.105kcal/mol"
        )
    return found


def check_parameters(name: str, sigma: float, epsilon: float, typed: str) -> None:
    """Refuse values that no atom has, which result from swapped columns or a wrong unit."""
    if not (0 <= epsilon < 5000 and (epsilon == 0 or 0.5 <= sigma <= 8)):
        raise ValueError(
            f"{name} needs a sigma of 0.5 to 8 A, then an epsilon of 0 to 5,000 K, got {typed}: "
            "check their order, signs and units"
        )


def _converted(row: _Row) -> tuple[float, float]:
    typed = " and ".join(map("{} = {:.20}".format, row.titles, row.numbers))
    length, energy = _scale(row.units[0], _LENGTHS), _scale(row.units[1], _ENERGIES)
    if length is None or energy is None:
        title = row.titles[0] if length is None else row.titles[1]
        raise ValueError(f"the unit of {title!r} for {row.place} is not understood: give {_UNITS}")
    if (numbers := as_numbers(row.numbers)) is None:
        raise ValueError(f"{row.place} has {typed}: give two plain numbers")
    sigma, epsilon = numbers[0] * length * _TO_SIGMA[row.size], numbers[1] * energy
    check_parameters(row.place, sigma, epsilon, typed)
    return sigma, epsilon


def _entry(entry: str) -> _Row:
    number = r"\s*([-+]?[\d.]+(?:[ed][-+]?\d+)?)\s*([^\W\d][^:]*|)"
    if not (parts := re.fullmatch(f"([^:]*):{number}:{number}", entry, re.I)):
        raise ValueError(f"{entry!r} must be ELEMENT:SIGMA:EPSILON, in A and K, like C:3.4:28")
    return _Row(repr(entry), parts[1], parts.group(2, 4), [*map(squashed, parts.group(3, 5))])


def _file_rows(path: Path) -> list[_Row]:
    if (raspa := read_raspa(path)) is not None:
        rows = [_Row(f"{name} in {path}", name, numbers, ("a", "k")) for name, numbers in raspa]
    else:
        rows = _table_rows(read_text_table(path, _COLUMNS))
    if not rows:
        raise ValueError(f"{path} gives no element's parameters: add a row for each element")
    # If no row is an element, the wrong column was taken for them, and the first row says so.
    return [row for row in rows if row.element.strip().capitalize() in atomic_numbers] or rows


def _table_rows(table: TextTable) -> list[_Row]:
    size, element, columns = "sigma", 0, [Column(1, "sigma", ""), Column(2, "epsilon", "")]
    if table.columns is not None:
        size, length = table.column(list(_TO_SIGMA), _EXAMPLE)
        columns = [length, table.column(["epsilon"], _EXAMPLE)[1]]
        if table.columns.keys() & {"element", "type"}:  # pandas leaves its index untitled
            element = table.column(["element", "type"], _EXAMPLE)[1].index
    elif (width := len(table.rows[0][1])) != 3:
        raise ValueError(
            f"{table.path} has {width} columns: name them in a header like {_EXAMPLE!r}"
        )
    # Another unit in a title or a spare column may describe the table or only its source.
    spare = [(n, " ".join(cells[:element] + cells[element + 1 :])) for n, cells in table.rows]
    remarks = replace(table, notes=table.notes + spare)
    doubts = [] if table.columns else remarks.mentions("rmin")
    for column, known in zip(columns, (_LENGTHS, _ENERGIES), strict=True):
        others = "|".join(pattern for pattern, scale in known.items() if scale != 1)
        doubts += [] if column.unit else remarks.mentions(others)
    if doubts:
        raise ValueError(
            f"line {doubts[0][0]} of {table.path} mentions {doubts[0][1]}, but the columns' titles "
            f"do not: say what they hold, in a header like {_EXAMPLE!r}"
        )
    places, titles, stated = zip(*((c.index, c.title, c.unit) for c in columns), strict=True)
    return [
        _Row(
            f"line {n} of {table.path}",
            row[element],
            [row[i] for i in places],
            stated,
            size,
            titles,
        )
        for n, row in table.rows
    ]


def _scale(unit: str, known: Mapping[str, float]) -> float | None:
    return next((scale for pattern, scale in known.items() if re.fullmatch(pattern, unit)), None)
