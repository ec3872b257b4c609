"""Text files and small tables, as people type them and as spreadsheets save them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .atomic import PathLike

_MOST_BYTES = 2**22
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^```.*")  # but not a spreadsheet's errors
_PHRASE = re.compile(r"(?<=[,;|]) *[^\W\d][^,;|\t]*")  # a cell of text, which may hold spaces
# Physical units that a title or a comment may mention, and the words that a unit is made of.
_UNIT_NAMES = r"k?cal|kj|m?ev|hartrees?|kelvin|nm|nanomet\w+|pm|bohrs?|angstroms?"
_UNIT_WORD = re.compile(rf"(in|per|{_UNIT_NAMES}|k|kb|a|ang|reduced)?(/?mol.*)?")


@dataclass(frozen=True)
class Column:
    """A column's ``title`` as typed, and its ``unit``: the title after the name, as "kcalmol"."""

    index: int
    title: str
    unit: str


@dataclass(frozen=True)
class TextTable:
    """A table's cells, with the line number of each row and of each title or comment.

    ``columns`` holds those that the header names, and is None if there is no header.
    """

    path: PathLike
    rows: list[tuple[int, list[str]]]
    columns: dict[str, list[Column]] | None
    header: str
    notes: list[tuple[int, str]]

    def column(self, names: Sequence[str], example: str) -> tuple[str, Column]:
        """The first of these ``names`` that the header has, and its column."""
        name = next((name for name in names if name in (self.columns or {})), names[0])
        if len(found := (self.columns or {}).get(name, [])) != 1:
            raise ValueError(
                f"the header {self.header[:70]!r} of {self.path} names {len(found) or 'no'} "
                f"columns of {name}: write it like {example!r}"
            )
        return name, found[0]

    def mentions(self, pattern: str = _UNIT_NAMES) -> list[tuple[int, str]]:
        """The words in titles and comments that match ``pattern``, by default physical units."""
        words = [(n, w) for n, note in self.notes for w in re.findall(r"[^\W\d_]+", note)]
        return [(number, word) for number, word in words if re.fullmatch(pattern, squashed(word))]


def check_size(path: PathLike, most_bytes: int) -> None:
    if Path(path).stat().st_size > most_bytes:
        raise ValueError(f"{path} is past the limit of {most_bytes >> 20} MB for such a file")


def read_text(path: PathLike, most_bytes: int) -> str:
    check_size(path, most_bytes)
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def read_text_table(path: PathLike, names: Mapping[str, str], remark: str = "(?!)") -> TextTable:
    """The rows below any title and header, without empty rows and comments.

    ``names`` maps each column's name to a pattern for the start of its `squashed` title; the first
    that matches counts. The header may be a comment, and may have a row of units below it.
    Lines that match ``remark`` are taken as comments.
    """
    lines = (
        read_text(path, _MOST_BYTES).replace("\N{MINUS SIGN}", "-").replace('"', "").splitlines()
    )
    lines = [f"# {line}" if re.fullmatch(remark, line.strip()) else line for line in lines]
    rows = _data_rows(_cells(lines, path), path)
    start, width = rows[0][0], len(rows[0][1])
    above = [(n, line) for n, line in enumerate(lines[: start - 1], 1) if squashed(line)]
    below = [
        (n, m[0]) for n, line in enumerate(lines, 1) if n >= start and (m := _COMMENT.search(line))
    ]
    for place, (number, line) in reversed(list(enumerate(above))):
        titles = _titles(line, width)
        known = [name for title in titles if (name := _name(title, names))]
        typed = not line.lstrip().startswith("#")
        if len(titles) != width:
            if typed and len(set(known)) >= min(width, 3) and _name(titles[0], names):
                raise ValueError(
                    f"the header in line {number} of {path} has {len(titles)} cells, and the rows "
                    f"{width}: give each column one title, with its unit in brackets"
                )
            continue
        # Space-separated words may be the table's title, unless the first one names a column.
        divided = re.search(r"[,;|\t]", line.strip()) and re.search(r"[,;|\t]", lines[start - 1])
        evident = len(set(known)) > 1 or (typed and (divided or _name(titles[0], names)))
        if not evident or (place and _is_units(line)):
            continue
        del above[place]
        if place < len(above) and _is_units(units := above[place][1]):
            cells = _titles(units, width, grouped=False)
            cells = [""] * (width - len(cells)) + cells  # a first column of names has no unit
            titles = [f"{title} {unit}".strip() for title, unit in zip(titles, cells, strict=False)]
            del above[place]
        columns: dict[str, list[Column]] = {}
        for index, title in enumerate(titles):
            if name := _name(title, names):
                unit = re.sub(f"^(?:{names[name]})", "", squashed(title))
                columns.setdefault(name, []).append(Column(index, title, unit))
        return TextTable(path, rows, columns, line.strip(), above + below)
    return TextTable(path, rows, None, "", above + below)


def squashed(text: str) -> str:
    """Only the letters and digits, in lower case: "Sigma in \u00c5" becomes "sigmaa"."""
    words = re.findall(
        r"[^\W_]+", re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    )
    return "".join(word for word in map(str.lower, words) if word not in ("in", "per"))


def as_numbers(cells: Sequence[str]) -> list[float] | None:
    try:
        return [float(cell.lower().replace("d", "e")) for cell in cells]
    except ValueError:
        return None


def _name(title: str, names: Mapping[str, str]) -> str | None:
    return next((name for name, start in names.items() if re.match(start, squashed(title))), None)


def _is_units(line: str) -> bool:
    words = [squashed(word) for word in re.split(r"[,;|\s]", line)]
    return all(_UNIT_WORD.fullmatch(word) or word in ("unit", "units") for word in words)


def _titles(line: str, width: int, grouped: bool = True) -> list[str]:
    """The cells of a header. If spaces separate them, a unit stays with the word before it."""
    line = re.sub(r"(?i)^\s*#+\s*(columns?:)?", "", line).partition("#")[0]
    cells = [cell.strip() for cell in re.split(r"[,;|\t](?![^(\[]*[)\]])", line)]
    for titles in ([cell for cell in cells if cell], cells):
        if len(titles) == width:
            return titles
    titles = []
    for word in re.findall(r"(?:\(.*?\)|\[.*?\]|/\s*|[^\s,;|])+", line):
        if grouped and titles and (word[0] in "([/" or _UNIT_WORD.fullmatch(squashed(word))):
            titles[-1] += f" {word}"
        else:
            titles.append(word)
    words = re.findall(r"[^\s,;|]+", line)
    return words if len(titles) < width == len(words) else titles


def _data_rows(rows: list[tuple[int, list[str]]], path: PathLike) -> list[tuple[int, list[str]]]:
    width = len(rows[-1][1]) if rows else 0
    has_data = (len(row) == width and any(as_numbers([c]) for c in row) for _, row in rows)
    if (first := next((n for n, found in enumerate(has_data) if found), None)) is None:
        raise ValueError(f"{path} must end in rows of numbers: put # before any text below them")
    for number, row in rows:  # numbers in the first cell, or in all others, rule out a title
        if len(row) != width and (
            number > rows[first][0] or as_numbers(row[:1]) or as_numbers(row[1:])
        ):
            raise ValueError(
                f"line {number} of {path} has {len(row)} cells, and the last line {width}: "
                "fill every cell, or put # before a line that is no row"
            )
    return rows[first:]


def _cells(lines: Sequence[str], path: PathLike) -> list[tuple[int, list[str]]]:
    rows, parts = [], []
    for number, whole in enumerate(lines, 1):
        line = whole = _COMMENT.sub("", whole).strip()
        line = _PHRASE.sub(lambda phrase: "_".join(phrase[0].split()), line)
        if re.search(r"[;\t]|[^,\s] +[^,\s]", line):  # with another separator, commas are decimal
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        if (cells := re.findall(r"[^,;\s|]+", line)) and line.strip("-=:| "):  # not a ruled line
            rows.append((number, cells))
            parts.append(re.split(r"[,;|]", whole))
    # A line with the last line's separators that ends in a number is a row, even with a bad cell.
    for (number, cells), own in zip(rows, parts, strict=True):
        alike = len(own) == len(parts[-1]) > 1 and as_numbers(own[-1:])
        if alike and not (len(cells) == len(rows[-1][1]) and as_numbers(cells[-1:])):
            raise ValueError(
                f"line {number} of {path} has a cell that is no plain number: correct it"
            )
    return rows
