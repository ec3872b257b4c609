"""Small tables, as people type them and as spreadsheets save them."""

import re
from pathlib import Path

import numpy as np

from .atomic import PathLike

_MOST_BYTES = 2**22


def cell_rows(path: PathLike) -> list[tuple[int, list[str]]]:
    """The line number and cells of each row that is neither empty nor a comment."""
    if Path(path).stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is past the limit of {_MOST_BYTES >> 20} MB for a table")
    rows = []
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        line = line.partition("#")[0].replace('"', "").strip()
        if re.search(r"[;\t]|[^,\s] +[^,\s]", line):  # with another separator, commas are decimal
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        if cells := re.findall(r"[^,;\s|]+", line):
            rows.append((number, cells))
    return rows


def as_numbers(cells: list[str]) -> list[float] | None:
    try:
        return [float(cell.lower().replace("d", "e")) for cell in cells]
    except ValueError:
        return None


def number_rows(path: PathLike) -> np.ndarray:
    """All rows of numbers [rows, columns]. Text may stand only above them."""
    found: list[list[float]] = []
    for number, cells in cell_rows(path):
        values = as_numbers(cells)
        if found and (values is None or len(values) != len(found[0])):
            raise ValueError(f"line {number} of {path} should hold {len(found[0])} numbers")
        found += [values] if values else []
    if not found:
        raise ValueError(f"{path} holds no rows of numbers")
    return np.array(found)
