"""Dipoles in the formats that are not tables: CP2K, i-PI extras, LAMMPS vectors and extxyz."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from .recording import STEPS, Recording
from .table import CUT_OFF
from .text import cut_short, number, quoted

_CP2K_MOMENT = re.compile(r"Dipole moment \[Debye\][^\n]*(?:\n+[^\n=]*X=([^\nT]*))?")
_CP2K_TAGGED = re.compile(r"DIPOLE(?:\| +Moment +\[Debye\]|[^\n|]*\( *Debye *\) *\|)([^\n]*)")
_CP2K_CELL = re.compile(r"\[[XYZ]\][ =]\[([^\]\n]*)\]")
_IPI = re.compile(r"EXTRAS(?:\(([^)\n]*)\))?\*?# *Step: *(\d+)[^\n]*([^#]*)")
_XYZ_PAIR = re.compile(r'(?<!\S)(\w+) *= *("[^"]*"|\[[^\]]*\]|\S+)')


def _numbers(records: list[str], width: int, what: str) -> np.ndarray:
    """Records of ``width`` finite numbers each, or an error that shows the first bad one."""
    if not records:
        raise ValueError(f"found no complete {what}")
    with suppress(ValueError):
        values = np.loadtxt(records, ndmin=2, comments=None) if records[0].strip() else np.empty(0)
        if values.shape == (len(records), width) and np.isfinite(values).all():
            return values
    rows = []
    for i, record in enumerate(records):
        rows.append(np.array([number(cell) for cell in record.split()], dtype=float))
        if len(rows[-1]) != width or not np.isfinite(rows[-1]).all():
            raise ValueError(
                f"{what} {i + 1} should be {width} finite numbers, but is {quoted(record)} "
                "(NaN, or a damaged line)"
            )
    return np.array(rows)


def _drop_cut_off(records: list[str], text: str) -> list[str]:
    """Remove the last record if the file ends inside it, and give the note that says so."""
    last = records[-1].split() if records else []
    above = [cell for record in records[-21:-1] for cell in record.split()[-1:]]
    if records and (len(last) < 3 or (text.endswith(last[-1]) and cut_short(last[-1], above))):
        records.pop()
        return [CUT_OFF]
    return []


def read_cp2k(text: str) -> Recording:
    """Read CP2K's MOMENTS output, from Quickstep (with its Berry-phase cell), TB or MM."""
    records = [r.replace("Y=", " ").replace("Z=", " ") for r in _CP2K_MOMENT.findall(text)]
    records = records or _CP2K_TAGGED.findall(text)
    notes = _drop_cut_off(records, text)
    dipoles = _numbers(records, 3, "CP2K dipole")
    quanta = None
    if rows := _CP2K_CELL.findall(text):
        if not 0 <= len(rows) - 3 * len(dipoles) <= 3:
            raise ValueError(f"{len(dipoles)} dipoles, but {len(rows) / 3:g} Berry-phase cells")
        quanta = _numbers(rows[: 3 * len(dipoles)], 3, "cell row").reshape(-1, 3, 3)
    # A restart prints a frame twice: the dipole stands still for one step, then moves on as before.
    steps = np.diff(dipoles, axis=0)
    onward = (steps[:-2] * steps[2:]).sum(axis=1)
    again = 2 + np.flatnonzero((steps[1:-1] ** 2).sum(axis=1) < 1e-6 * onward)
    if len(again):
        notes.append(f"dropped {len(again)} frames that a restart printed twice")
        dipoles = np.delete(dipoles, again, axis=0)
        quanta = None if quanta is None else np.delete(quanta, again, axis=0)
    return Recording(dipoles, "debye", quanta=quanta, notes=notes)


def read_ipi(text: str) -> Recording:
    """Read an i-PI extras file: a comment with the step, then the dipole, bare or in JSON."""
    found = _IPI.findall(text)
    found = [entry for entry in found if "dip" in entry[0].lower()] or found
    if found and found[0][0] and not re.search("dip|raw", found[0][0], re.IGNORECASE):
        raise ValueError(f"these i-PI extras hold {quoted(found[0][0])}, not the dipole")
    records = [body for _, _, body in found]
    if "{" in text:
        inner = (re.search(r"dipole\W+?\[([^\]]*)\]", body) for body in records)
        records = [match[1].replace(",", " ") if match else "" for match in inner]
    records = [record.replace("\n", " ") for record in records]
    notes = _drop_cut_off(records, text)
    steps = np.array([step for _, step, _ in found[: len(records)]], dtype=float)
    return Recording(_numbers(records, 3, "i-PI dipole"), None, steps, STEPS, notes=notes)


def read_lammps_vector(text: str) -> Recording:
    """Read LAMMPS's ``fix ave/time ... mode vector``: x, y and z as rows, or a row per molecule."""
    lines = [line for line in text.split("\n") if line.strip() and line.lstrip()[0] != "#"]
    count = int(_numbers(lines[:1], 2, "LAMMPS step line")[0, 1])
    if not 0 < count < len(lines):
        raise ValueError(f"found no complete block of {count} rows")
    size, width = count + 1, len(lines[1].split())
    if not ((width == 2 and count in (3, 4)) or width in (4, 5)):
        raise ValueError(f"{count} rows of {width - 1} values are not a dipole")
    last, above = lines[-1].split(), [line.split()[-1] for line in lines[count:-1:size][-20:]]
    cut = len(last) < width or (text.endswith(last[-1]) and cut_short(last[-1], above))
    whole = (len(lines) - cut) // size * size
    notes = [CUT_OFF] if whole < len(lines) else []
    del lines[whole:]
    heads = _numbers(lines[::size], 2, "LAMMPS step line")
    del lines[::size]
    rows = _numbers(lines, width, "LAMMPS row").reshape(-1, count, width)
    if (odd := (heads[:, 1] != count) | (rows[..., 0] != np.arange(1, size)).any(axis=1)).any():
        raise ValueError(f"block {odd.argmax() + 1} does not have the rows 1 to {count}")
    dipoles = rows[:, :3, 1] if width == 2 else rows[:, :, 1:4].sum(axis=1)
    return Recording(dipoles, None, heads[:, 0], STEPS, notes=notes)


def read_extxyz(text: str) -> Recording:
    """Read the ``dipole`` on each frame's comment line, with its ``time`` or ``step`` if given."""
    lines, comments, at = text.rstrip().split("\n"), [], 0
    while at + 1 < len(lines):
        if count := lines[at].strip():
            if not count.isdecimal():
                raise ValueError(f"line {at + 1} should count the atoms, but is {quoted(count)}")
            comments.append(lines[at + 1])
            at += int(count) + 1
        at += 1
    notes = []
    if at > len(lines):
        notes.append(CUT_OFF)
        comments.pop()
    if not comments:
        raise ValueError("found no complete frame")
    keys = {key.lower(): key for key, _ in _XYZ_PAIR.findall(comments[0])}
    named = ["dipole"] if "dipole" in keys else [k for k in keys if "dipole" in k or k == "mu"]
    if len(named) != 1:
        raise ValueError(f"each frame needs one dipole on its comment line; found {list(keys)}")

    def values(key: str, width: int) -> np.ndarray:
        pattern = re.compile(rf'{keys[key]}(?<!\S{keys[key]}) *= *(?:["\[]([^"\]]*)|(\S+))')
        found = (pattern.search(comment) for comment in comments)
        cells = [(match[1] or match[2] or "").replace(",", " ") if match else "" for match in found]
        return _numbers(cells, width, f"the {keys[key]} of frame")

    clocks = {"time_fs": "fs", "time_ps": "ps", "step": STEPS, "time": None}
    clock = next((key for key in clocks if key in keys), None)
    stated = dict(_XYZ_PAIR.findall(comments[0]))
    unit = next((stated[keys[k]] for k in ("dipole_unit", "dipole_units") if k in keys), None)
    return Recording(
        values(named[0], 3),
        unit.strip('"') if unit else "debye" if named[0].endswith("debye") else None,
        values(clock, 1)[:, 0] if clock else None,
        clocks[clock] if clock else None,
        notes=notes,
        usual_unit="e A" if named == ["dipole"] else None,
    )


def reader_for(text: str) -> Callable[[str], Recording] | None:
    """The reader that the content calls for, or None for a table."""
    head = text[:1_000_000]
    if re.search(r"Dipole moment \[Debye\]\s[^\n=]*\n?[^\n=]*X=", head) or _CP2K_TAGGED.search(
        head
    ):
        return read_cp2k
    if _IPI.search(head):
        return read_ipi
    if "Number-of-rows" in head:
        return read_lammps_vector
    if re.match(r"\s*\d+[ \t]*\n[^\n]*\n\s*[A-Za-z]{1,3}\d*(\s+-?[\d.]\S*){3}", head):
        return read_extxyz
    return read_extxyz if re.match(r"\s*\d+\s*\n[^\n]*Properties=", head) else None
