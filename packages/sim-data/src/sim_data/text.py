"""Text files and small tables, as people type them and as spreadsheets save them."""

import re
from collections.abc import Sequence
from pathlib import Path

from .atomic import PathLike

_MOST_BYTES = 2**22
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^```.*")  # but not a spreadsheet's errors


def check_size(path: PathLike, most_bytes: int) -> None:
    if Path(path).stat().st_size > most_bytes:
        raise ValueError(f"{path} is past the limit of {most_bytes >> 20} MB for such a file")


def read_text(path: PathLike, most_bytes: int) -> str:
    check_size(path, most_bytes)
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def read_columns(path: PathLike, names: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The line number and cells of each row below any title, without empty rows and comments.

    ``names`` are patterns. If each begins one word of a header, the cells are those columns.
    """
    rows = _cells(path)
    width = len(rows[-1][1]) if rows else 0
    has_data = (len(row) == width and any(as_numbers([c]) for c in row) for _, row in rows)
    if (first := next((n for n, found in enumerate(has_data) if found), None)) is None:
        raise ValueError(f"{path} holds no rows of numbers")
    header, data = rows[first - 1][1] if first else [], rows[first:]
    for number, row in rows:  # a row that begins or goes on with numbers alone is no title
        if len(row) != width and (
            number > data[0][0] or as_numbers(row[:1]) or as_numbers(row[1:])
        ):
            raise ValueError(f"line {number} of {path} has {len(row)} cells, and the last {width}")
    header = [word for word in header if word[0] not in "(["]
    places = [[n for n, word in enumerate(header) if re.match(name, word, re.I)] for name in names]
    if len(header) == width and all(len(found) == 1 for found in places):
        return [(number, [row[n] for (n,) in places]) for number, row in data]
    return data


def as_numbers(cells: Sequence[str]) -> list[float] | None:
    try:
        return [float(cell.lower().replace("d", "e")) for cell in cells]
    except ValueError:
        return None


def _cells(path: PathLike) -> list[tuple[int, list[str]]]:
    text, rows, parts = read_text(path, _MOST_BYTES).replace("\N{MINUS SIGN}", "-"), [], []
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole = _COMMENT.sub("", whole).replace('"', "").strip()
        if re.search(r"[;\t]|[^,\s] +[^,\s]", line):  # with another separator, commas are decimal
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        if cells := re.findall(r"[^,;\s|]+", line):
            rows.append((number, cells))
            parts.append(re.split(r"[,;|]", whole))
    # A line that is divided like the last and ends in a number is a row, even with a spoilt cell.
    for (number, cells), own in zip(rows, parts, strict=True):
        alike = len(own) == len(parts[-1]) > 1 and as_numbers(own[-1:])
        if alike and not (len(cells) == len(rows[-1][1]) and as_numbers(cells[-1:])):
            raise ValueError(f"line {number} of {path} has a cell that is no plain number")
    return rows
