"""Which columns of a table hold the clock (time or step number) and the dipole, and their units.

This covers plain columns, GROMACS xvg, LAMMPS scalar output and i-PI properties.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from ..units import dipole_unit, time_unit
from .recording import STEPS, Recording
from .table import Table

_STEP = re.compile(r"(time|md|n)?[ _]?steps?\b", re.IGNORECASE)
_TIME = re.compile(r"(v_|sim\w*[ _]|elapsed[ _])?(t|time)(?![a-z])", re.IGNORECASE)
_COMPONENT = re.compile(r"(.*?)(?:([xyz])(?:[ _-]?(?:comp\w*|axis))?|\[?([0-3])\]?)", re.IGNORECASE)
_AXIS_FIRST = re.compile(r"([xyz])[ _-](.*)", re.IGNORECASE)
_DIPOLE = re.compile(r"dip|mu|μ|moment|^(?:[cvf]_)?[mdp][\W_]*$", re.IGNORECASE)
_BRACKETED = re.compile(r"\s*[(\[{]([^()\[\]{}]*[^\W\d][^()\[\]{}]*)[)\]}]\s*$")
_UNIT_IN_PROSE = re.compile(
    r"(?:\bin |units?\s*[:=]|[(\[])\s*(debye|e[ *·]?(?:å|angstrom|a))\b", re.IGNORECASE
)
_TIME_IN_PROSE = re.compile(r"\btime\W{1,3}(?:in |units?\W+)?([fpn]s)\b", re.IGNORECASE)


def _name_and_unit(label: str) -> tuple[str, str | None]:
    """Split "time (fs)", "time/fs", "time in fs" or "time_fs"."""
    label = unicodedata.normalize("NFKC", label).strip()
    if match := _BRACKETED.search(label):
        return label[: match.start()], match[1]
    for match in re.finditer(r"\s*/\s*|\s+in\s+|[_ ]", label):
        if dipole_unit(unit := label[match.end() :]) or time_unit(unit):
            return label[: match.start()], unit
    return label, None


def _program_headings(table: Table) -> list[list[str]]:
    """The column labels of GROMACS and i-PI files, which spread them over several header lines."""
    text, width = "\n".join(table.preamble), table.values.shape[1]
    axes = dict(re.findall(r'^@\s*([xy])axis\s+label\s+"(.*)"', text, re.MULTILINE))
    unit = _name_and_unit(axes.get("y", ""))[1]
    named = {0: axes["x"]} if "x" in axes else {}
    for index, legend in re.findall(r'^@\s*s(\d+)\s+legend\s+"(.*)"', text, re.MULTILINE):
        named[int(index) + 1] = re.sub(r"\\[sSN]|\s", "", legend) + (f" ({unit})" if unit else "")
    for low, high, name, braces in re.findall(
        r"^#\s*col\S*\s+(\d+)(?:-(\d+))?\s*-->\s*(\w+)(\{\w+\})?", text, re.MULTILINE
    ):
        axes_of_vector = "xyz" if high and int(high) == int(low) + 2 else " "
        for i, axis in enumerate(axes_of_vector):
            named[int(low) - 1 + i] = f"{name} {axis}".strip() + braces
    return [[named.get(i, "") for i in range(width)]] if named else []


def _vectors(names: Sequence[str]) -> dict[str, list[int]]:
    """The x, y and z columns of each vector, by the part of their names that they share."""
    stems: dict[str, dict[str, list[int]]] = {}
    for i, name in enumerate(names):
        if match := _AXIS_FIRST.fullmatch(name):
            axis, stem = match.groups()
        elif match := _COMPONENT.fullmatch(name):
            stem, axis = match[1], match[2] or match[3]
        else:
            continue
        stems.setdefault(stem.lower(), {}).setdefault(axis.lower(), []).append(i)
    found = {}
    for stem, axes in stems.items():
        for order in ["xyz", *(["012", "123"] if stem and len(axes) == 3 else [])]:
            if all(axis in axes for axis in order):
                found[stem] = [column for axis in order for column in axes[axis]]
    return found


def _by_name(names: Sequence[str]) -> list[int] | None:
    """The dipole's columns according to their names, or None if no names form a vector."""
    vectors = _vectors(names)
    likely = [v for stem, v in vectors.items() if _DIPOLE.search(stem)] or list(vectors.values())
    if len(likely) > 1 or (likely and len(likely[0]) > 3):
        raise ValueError(
            f"several sets of columns could be the dipole ({', '.join(names)}): give columns"
        )
    return likely[0] if likely else None


def _is_clock(column: np.ndarray, tolerance: float) -> bool:
    """Whether a column rises in even steps, within a relative ``tolerance``, as times do."""
    steps = np.diff(column[:2000])
    steps = steps[np.isfinite(steps)]
    usual = np.median(steps) if len(steps) else 0.0
    ticks = steps[steps != 0]
    if tolerance > 0.1 and 0 < len(ticks) < 0.9 * len(steps):  # perhaps printed with too few digits
        return bool(np.mean(ticks > 0) >= 0.9)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= tolerance * usual) >= 0.7)


def _by_position(table: Table, named_clock: int | None) -> tuple[int | None, list[int]]:
    """The clock and dipole among unnamed columns: up to two clocks, x, y, z, perhaps the norm."""
    columns, values = table.numeric, table.values[:2000]
    if len(columns) > 3:
        norm = np.hypot.reduce(values[:, columns[-4:-1]], axis=1)
        if np.isclose(values[:, columns[-1]], norm, rtol=0.02).mean() > 0.9:
            columns = columns[:-1]
    clocks, vector = columns[:-3], columns[-3:]
    timed = all(c == named_clock or _is_clock(values[:, c], 0.6) for c in clocks)
    if len(vector) == 3 and len(clocks) <= 2 and timed:
        counts_rows = len(values) > 8 and _is_clock(values[:, vector[0]], 1e-6)
        if not counts_rows and named_clock not in vector:
            return (clocks[-1] if clocks else None), vector
    raise ValueError(
        f"cannot tell which of the {len(table.numeric)} columns of numbers are the dipole's x, y "
        "and z, or one is missing: name them in a header, or give columns"
    )


def _stated_unit(
    headings: list[list[str]], columns: list[int], size: Callable[[str], float | None]
) -> str | None:
    """The unit that the labels of these columns give, in a name or in a row of its own."""
    cells = (row[c] for row in headings for c in columns)
    units = [unit for cell in cells if size(unit := _name_and_unit(cell)[1] or cell)]
    if len({size(unit) for unit in units}) > 1:
        raise ValueError(f"the header gives different units: {', '.join(sorted(set(units)))}")
    return units[0] if units else None


def _unit_in_preamble(pattern: re.Pattern[str], table: Table) -> str | None:
    """The unit that ``pattern`` finds in the text above the table, if it finds exactly one."""
    found = {unit.lower() for unit in pattern.findall("\n".join(table.preamble))}
    return found.pop() if len(found) == 1 else None


def from_table(table: Table, columns: Sequence[int] | None) -> Recording:
    """Pick the dipole by the user's ``columns``, else by names, else by position."""
    headings = _program_headings(table) or table.headings
    all_names = [[_name_and_unit(cell)[0] for cell in row] for row in headings]
    row = next((i for i, names in enumerate(all_names) if _vectors(names)), None)
    names = all_names[row or 0] if all_names else []
    headings = headings[: (row or 0) + 1]  # the names, and any units below them
    steps = [i for i, name in enumerate(names) if _STEP.match(name)]
    times = [i for i, name in enumerate(names) if _TIME.match(name) and i not in steps]
    # "T" may be the temperature.
    times = [i for i in times if names[i] != "T" or _is_clock(table.values[:, i], 0.6)]
    clock = next(iter(times + steps), None)
    if columns is not None:
        *first, x, y, z = table.chosen(columns, (3, 4))
        clock, vector = next(iter(first), clock), [x, y, z]
    elif named := _by_name(names):
        vector = named
        if clock is None:
            others = (c for c in table.numeric if c not in vector)
            clock = next((c for c in others if _is_clock(table.values[:, c], 0.26)), None)
    else:
        clock, vector = _by_position(table, clock)
    dipoles = table.take(vector)
    bracketed = [_name_and_unit(row[c])[1] for row in headings for c in vector]
    unit = _stated_unit(headings, vector, dipole_unit)
    unit = unit or (None if any(bracketed) else _unit_in_preamble(_UNIT_IN_PROSE, table))
    if clock is None:
        return Recording(dipoles, unit, notes=table.notes)
    clock_unit = _stated_unit(headings, [clock], time_unit)
    clock_unit = clock_unit or (
        STEPS if clock in steps else _unit_in_preamble(_TIME_IN_PROSE, table)
    )
    return Recording(dipoles, unit, table.take([clock])[:, 0], clock_unit, notes=table.notes)
