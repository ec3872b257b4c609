"""Pair potentials as they are typed on a command line, or saved as tables."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..storage.atomic import PathLike
from ..storage.text import TextTable, as_numbers, read_text_table
from .pairs import Fluid, Mie, Pair, Table

_NAMED = {"lj": Mie, "mie": Mie, "wca": Mie.wca}
_UNIT = r"$|sig|eps|\u03c3|\u03b5|star|reduced|lj|a$|ang|[np]m|bohr|k|m?ev|hartree"
_COLUMNS = {
    "distance": rf"(dist(ance)?s?|radius|sep(aration)?)(r(?!ed))?|(r|x|rij)(?={_UNIT})",
    "energy": r"(pair)?(pot(ential)?(energy)?|energy|energies)([uv](r(?!ed))?|e$)?"
    rf"|(u|v|e|phi)(pair|lj|ij)?r?(?={_UNIT})",
}
_REDUCED = "sig(ma)?|\u03c3", "eps(ilon)?|\u03b5"
_LAMMPS_COUNT = r"N\s+(\d+)(\s+(R|RSQ|FPRIME)\s.*)?"
_LAMMPS_UNITS = r"(?i)\bunits:?\s+(real|metal|si|cgs|electron|micro|nano)\b"


def read_fluid(pairs: str | Sequence[str]) -> Fluid:
    """Read a `Fluid` from its pair potentials, given in the order that `Fluid` takes them.

    Each is written like ``mie:n=15,m=6`` or ``wca``, or is the path of a table.
    """
    return Fluid(*map(_read_pair, [pairs] if isinstance(pairs, str) else pairs))


def read_table(path: PathLike) -> Table:
    """Read a pair potential from columns of distance and energy, in reduced units.

    A table in any other unit is refused. Without a header, an index may come before the two columns
    and a force after them.
    """
    table = read_text_table(path, _COLUMNS, _LAMMPS_COUNT)
    places = _named_columns(table)
    lines = [(n, [cells[i] for i in places] if places else cells) for n, cells in table.rows]
    for number, cells in lines:
        if as_numbers(cells) is None:
            raise ValueError(f"line {number} of {path} must hold numbers only, but has {cells}")
    for number, note in table.notes:
        if (count := re.fullmatch(f"# {_LAMMPS_COUNT}", note.strip())) and int(count[1]) != len(
            lines
        ):
            raise ValueError(
                f"line {number} of {path} counts {count[1]} rows, but the file has {len(lines)}: "
                "give one whole table"
            )
    rows = np.array([as_numbers(cells) for _, cells in lines])
    if rows.shape[1] > 2 and (np.diff(rows[:, 0]) == 1).all():
        rows = rows[:, 1:]
    if rows.shape[1] not in (2, 3):
        raise ValueError(
            f"{path} has {rows.shape[1]} columns: name the distance r and the energy u in a header"
        )
    rows = rows[rows[:, 1] != np.inf]
    try:
        return Table(*map(tuple, rows[rows[:, 0].argsort(), :2].T))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _named_columns(table: TextTable) -> list[int]:
    """The indices of the distance and energy columns, after checking that their units are reduced.

    The list is empty if the table has no header. A physical unit cannot be converted, since no file
    says which sigma and epsilon define the reduced temperature and lengths that go with it.
    """
    columns = [] if table.columns is None else [table.column([n], "r,u")[1] for n in _COLUMNS]
    stated = [
        f"the column {column.title!r}"
        for column, reduced in zip(columns, _REDUCED, strict=False)
        if not re.fullmatch(f"({reduced}|star|(reduced|lj)(units?)?)?", column.unit)
    ]
    if not (columns and all(column.unit for column in columns)):
        stated += [f"{word!r} in line {number}" for number, word in table.mentions()]
        styles = [(n, re.search(_LAMMPS_UNITS, note)) for n, note in table.notes]
        stated += [f"{style[0]!r} in line {number}" for number, style in styles if style]
    if stated:
        raise ValueError(
            f"{table.path} must be in reduced units, but has {stated[0]}: divide distances by "
            "sigma and energies by epsilon, and head the columns 'r/sigma,u/epsilon'"
        )
    return [column.index for column in columns]


def _read_pair(text: str) -> Pair:
    name, _, rest = text.lower().partition(":")
    if name.strip() not in _NAMED:
        if not Path(text).is_file():
            raise FileNotFoundError(f"{text} is neither a table nor one of {', '.join(_NAMED)}")
        return read_table(text)
    try:
        settings = [part.split("=") for part in re.split("[,;]", rest) if part.strip()]
        values = {key.strip(): float(value) for key, value in settings}
    except ValueError:
        raise ValueError(f"write a pair like mie:n=15,m=6,sigma=1, not {text!r}") from None
    known = ["n", "m", "epsilon", "sigma"] + ["cutoff"] * (name.strip() != "wca")
    if unknown := set(values) - set(known):
        raise ValueError(f"{name} takes {', '.join(known)}, but not {min(unknown)!r}")
    return _NAMED[name.strip()](**values)
