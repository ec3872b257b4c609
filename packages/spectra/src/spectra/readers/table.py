"""Columns of numbers, as programs, people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .text import cut_short, number, quoted

CUT_OFF = "dropped the last record, which is cut off"
_COMMENT = "#@%!&`"
_NO_VALUE = re.compile(r"|-+|\?+|n/?a|null|none|#.*", re.IGNORECASE)
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])[,;\t]")
_GROUPED = re.compile(r"[-+]?[\d.,]*\d([eEdD][-+]?\d+)?")
_MAX_PREAMBLE = 2000


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # (row, column); NaN where a cell holds no number
    preamble: list[str]  # every line above the numbers
    headings: list[list[str]]  # the preamble's lines with one cell per column, the lowest first
    notes: list[str]
    rows: Sequence[str] = ()  # the text of each row of values
    lines: Sequence[str] = ()  # all lines of the file, to locate a row in an error message

    @property
    def numeric(self) -> list[int]:
        """The indices of the columns in which at least half of the cells are numbers."""
        return np.flatnonzero(np.isnan(self.values).mean(axis=0) <= 0.5).tolist()

    def take(self, columns: Sequence[int]) -> np.ndarray:
        """The values of these columns. A cell that is not a finite number raises a ValueError."""
        values = self.values[:, list(columns)]
        if not (finite := np.isfinite(values)).all():
            row, column = np.argwhere(~finite)[0]
            where = _locate(self.rows[row], self.lines) if self.rows else f"row {row + 1}"
            raise ValueError(
                f"column {columns[column] + 1} is NaN or not a number in {where}. Correct that row"
            )
        return values

    def chosen(self, columns: Sequence[int], counts: Sequence[int]) -> list[int]:
        """The indices of a user's ``columns``, which count from 1."""
        width = self.values.shape[1]
        if len(columns) not in counts or not all(c in range(1, width + 1) for c in columns):
            raise ValueError(
                f"columns must be {' or '.join(map(str, counts))} numbers from 1 to {width}, "
                f"got {list(columns)}"
            )
        return [int(column) - 1 for column in columns]


def _locate(row: str, lines: Sequence[str]) -> str:
    index = next(i for i, line in enumerate(lines) if line.strip(" ") == row)
    return f"line {index + 1}: {quoted(row)}"


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error:
            return [line]
        return [cell.strip() for cell in cells]
    return [cell.strip() for cell in line.split(separator)]


def _count_numbers(cells: list[str]) -> int:
    return sum(number(cell) is not None for cell in cells)


def _row_layout(line: str) -> tuple[str | None, int, int]:
    """A row's separator (None for whitespace), and its counts of cells and of numbers."""
    words = line.split()
    separator = next((mark for mark in ";|" if mark in line), None)
    if not separator and _count_numbers(words) < len(words) and re.search(r"[^,\s] *\t", line):
        separator = "\t"  # the row has cells of text, which may contain spaces
    decimal_commas = sum(bool(_GROUPED.fullmatch(word)) for word in words) > 1
    if not separator and "," in line and not decimal_commas:
        separator = ","
    cells = _cells(line, separator)
    return separator, len(cells), _count_numbers(cells)


def _is_prose(line: str, separator: str | None, width: int, numbers: int) -> bool:
    """Whether a line above or below the table is a title or a label, not a damaged row."""
    tabbed = separator is None and line.count("\t") == width - 1
    cells = _cells(line, "\t" if tabbed else separator)
    count = _count_numbers(cells)
    if cells in ([*map(str, range(width))], ["", *map(str, range(width - 1))]):
        return width > 2  # the names that pandas gives to unnamed columns
    if len(cells) != width:
        return count < len(cells) or count == 1
    starts_with_a_word = not (_NO_VALUE.fullmatch(cells[0]) or re.search(r"\d", cells[0]))
    labelled = starts_with_a_word and number(cells[0]) is None
    return count == 0 or (count < numbers and labelled)


def _heading(line: str, separator: str | None, width: int) -> list[str] | None:
    """The line's cells, if it has one for each column."""
    line = line.lstrip(_COMMENT + " ").rstrip()
    splits = [_cells(line, mark) for mark in (separator, "\t", ",", ";") if mark and mark in line]
    if separator:  # blank cells at the end may have been trimmed
        splits += [cells + [""] * (width - len(cells)) for cells in splits[:1] if len(cells) > 1]
    # A unit in brackets, or after a slash, belongs to the word before it.
    splits += [re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]]|\s+/\s+\S+)*", line)]
    splits += [re.findall(r"[(\[][^)\]]*[)\]]|\S+", line), re.split(r"\s{2,}", line)]
    return next((cells for cells in splits if len(cells) == width), None)


def _values(rows: list[str], separator: str | None, width: int, lines: list[str]) -> np.ndarray:
    """The numbers in ``rows``, with NaN for each cell that holds none."""
    text = "\n".join(rows)
    plain = rows
    if "," in text and (separator != "," or '"' in text):
        marked = text if separator != "," else " ".join(re.findall(r'"[^"]*"', text))
        if re.search(r"\d,\d", marked):
            _check_decimal_comma(marked, text)
        plain = rows if separator == "," else text.replace(",", ".").split("\n")
    sample = [_cells(row, separator)[:width] for row in rows[:: 1 + len(rows) // 20]]
    numeric = sorted(
        {i for row in sample for i, cell in enumerate(row) if number(cell) is not None}
    )
    # Choosing columns turns off NumPy's check for ragged rows, so count the separators.
    skip = separator and 0 < len(numeric) < width
    skip = skip and all(row.count(separator or "") == width - 1 for row in rows)
    values = np.full((len(rows), width), np.nan)
    with suppress(ValueError):
        found = np.loadtxt(
            plain, delimiter=separator, quotechar='"', ndmin=2, usecols=numeric if skip else None
        )
        if found.shape == (len(rows), len(numeric) if skip else width):
            values[:, numeric if skip else slice(None)] = found
            return values
    # Some cells are text or damaged. Parse cell by cell, to keep the others and locate any error.
    for i, row in enumerate(rows):
        cells = _cells(re.sub(r"\s+#\s.*", "", row), separator)
        if any(cells[width:]) or (len(cells) < width and separator is None):
            raise ValueError(
                f"{len(cells)} columns, not {width}, in {_locate(row, lines)}. Correct that row"
            )
        values[i, : len(cells)] = [number(cell) for cell in cells[:width]]
    return values


def _check_decimal_comma(marked: str, text: str) -> None:
    """Refuse commas that might group thousands."""
    point = "." in text and re.search(r"\d\.\d", text)
    if point or not re.search(r",(?!\d{3}\b)\d|\b0,|\d{4},", marked):
        mixed = re.search(r"\d+(\.\d+,|,\d+\.)\d+", marked)
        example = mixed[0] if mixed else re.findall(r"\d+,\d+", marked)[0]
        raise ValueError(
            f"the comma in {quoted(example)} could be a decimal mark or a thousands separator: "
            "save the numbers with decimal points and no thousands separators"
        )


def _last_row_is_cut_off(rows: list[str], separator: str | None, width: int) -> bool:
    """Whether the last row is cut off: it lacks columns, or its last number lacks digits."""
    cells = _cells(rows[-1], separator)
    above = [_cells(row, separator)[-1] for row in rows[-21:-1]]
    return len(cells) < width or cut_short(cells[-1], above)


def parse_table(text: str) -> Table:
    """Find and parse the table in ``text``, with its separator, decimal mark and header."""
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    rows = [
        row
        for line in lines
        if (row := line.strip(" "))
        and (row[0] not in _COMMENT or _ERROR_CELL.match(row))
        and (row[-1].isdigit() or row.strip(',;\t"\x1a\xa0 '))
    ]
    sample = (_row_layout(row.partition(" #")[0]) for row in rows[:: 1 + len(rows) // 100])
    shapes = Counter(shape for shape in sample if shape[2] > 1)
    if not shapes:
        raise ValueError(
            "found no rows with two or more columns of plain numbers: save the table with no "
            "thousands separators, and with units in the header only"
        )
    separator, width, _ = shape = shapes.most_common(1)[0][0]

    def is_prose(row: str) -> bool:
        return _is_prose(row.partition(" #")[0], *shape)

    notes = []
    first = next((i for i, row in enumerate(rows) if not is_prose(row)), len(rows))
    if first < len(rows) - 1 and re.match(r"\s*[-+.\d]", rows[-1]):
        unfinished = rows[-1] == lines[-1].strip(" ") and _last_row_is_cut_off(
            rows, separator, width
        )
        if unfinished or (separator is None and len(rows[-1].split()) < width):
            notes.append(CUT_OFF)
            rows.pop()
    while len(rows) > first and is_prose(rows[-1]):
        notes.append(f"ignored {quoted(rows.pop())} below the table")
    titles, rows = set(rows[:first]), rows[first:]
    if not rows:
        raise ValueError("found no rows of numbers below the header")
    start = next(i for i, line in enumerate(lines) if line.strip(" ") == rows[0])
    if titles:  # files that were concatenated repeat their titles
        rows = [
            row for row in rows if row not in titles or _count_numbers(_cells(row, separator)) > 1
        ]
    preamble = [line for line in lines[:start][-_MAX_PREAMBLE:] if 0 < len(line.strip()) < 5000]
    headings = [cells for line in preamble[::-1] if (cells := _heading(line, separator, width))]
    return Table(_values(rows, separator, width, lines), preamble, headings, notes, rows, lines)
