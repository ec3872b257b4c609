"""JCAMP-DX files: their blocks, headers and tables, each checked against its own header."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from .asdf import decode
from .text import number, quoted

MAX_POINTS = 10**7
_TABLES = ("XYDATA", "XYPOINTS")


@dataclass
class Block:
    """One spectrum's records, from ##TITLE to ##END."""

    header: dict[str, str] = field(default_factory=dict)
    lines: list[tuple[int, str]] = field(default_factory=list)  # the table's, with line numbers

    def quantity(self, label: str, default: float | None = None) -> float:
        """The number in the header record ``label``, or ``default`` if there is no such record."""
        text = self.header.get(label, "")
        value = number(text.split()[0]) if text else default
        if value is None or not math.isfinite(value):
            raise ValueError(f"##{label} must be a number, but is {quoted(text or 'missing')}")
        return value

    def points(self) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """x and y in the header's units, and notes on any irregularities."""
        x, y = self._from_xydata() if "XYDATA" in self.header else self._from_pairs()
        factor = self.quantity("YFACTOR", 1.0)
        if factor == 0:
            raise ValueError("##YFACTOR is zero")
        y = y * factor
        known = ~np.isnan(y)
        notes = [] if known.all() else [f"left out {(~known).sum()} points marked '?'"]
        stated = number(self.header.get("FIRSTY", ""))
        if stated is not None and known[:1].any():
            slack = 0.01 * np.abs(y[known]).max()
            if abs(stated - y[0]) > slack:
                notes.append(f"##FIRSTY is {stated:g}, but the table starts with {y[0]:g}")
        return x[known], y[known], notes

    def _check_count(self, found: int) -> None:
        if found != (stated := self.quantity("NPOINTS", found)):
            raise ValueError(f"the table has {found} points, but ##NPOINTS is {stated:g}")

    def _from_xydata(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y of an XYDATA table, whose abscissas are normally evenly spaced."""
        if not re.match(
            r"\(?X\+\+\([YR]\.\.[YR]\)", self.header["XYDATA"].replace(" ", "").upper()
        ):
            return self._from_pairs()
        count = int(self.quantity("NPOINTS"))
        if not 2 <= count <= MAX_POINTS:
            raise ValueError(f"##NPOINTS must be from 2 to {MAX_POINTS}, got {count}")
        y, starts = decode(self.lines, count)
        self._check_count(len(y))
        x, step = np.linspace(self.quantity("FIRSTX"), self.quantity("LASTX"), count, retstep=True)
        factor = self.quantity("XFACTOR", 1.0)
        index, stated = np.array(list(starts)), np.array(list(starts.values())) * factor
        rounding = abs(factor) if all(value % 1 == 0 for value in starts.values()) else 0.0
        off = np.abs(stated - x[index]) > 2 * abs(step) + rounding
        if off.any():
            # A digitised chart may change its step, so follow the abscissa that starts each line.
            if index[-1] < count - 1:
                index, stated = np.append(index, count - 1), np.append(stated, x[-1])
            pace = np.diff(stated) / np.diff(index) / (step or math.inf)
            if off[0] or not ((pace > 0.2) & (pace < 5)).all():
                raise ValueError(
                    f"a line starts at x = {stated[off.argmax()]:g}, where ##FIRSTX and ##LASTX "
                    f"put {x[index[off.argmax()]]:g}"
                )
            x = np.interp(np.arange(count), index, stated)
        return x, np.array(y)

    def _from_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y of a table that lists them in pairs."""
        values = []
        for line, text in self.lines:
            cells = re.findall(r"[^\s,;()]+", text)
            row = [math.nan if cell == "?" else number(cell) for cell in cells]
            if None in row or len(row) % 2:
                raise ValueError(f"line {line} is not a list of x, y pairs: {quoted(text)}")
            values += row
        x, y = np.array(values, dtype=float).reshape(-1, 2).T
        self._check_count(len(x))
        return x * self.quantity("XFACTOR", 1.0), y


def is_jcamp(text: str) -> bool:
    """Whether this is JCAMP-DX, rather than plain columns under a header in its style."""
    head = r"^[ \t]*## *(TITLE|JCAMP.?DX) *="
    table = r"^[ \t]*## *(XY.?DATA|XY.?POINTS|PEAK.?(TABLE|ASSIGNMENTS)|NTUPLES|BLOCKS) *="
    flags = re.IGNORECASE | re.MULTILINE
    return bool(re.search(head, text[:20_000], flags) and re.search(table, text, flags))


def parse_blocks(text: str) -> list[Block]:
    """The blocks that hold a spectrum, in the file's order."""
    finished: list[Block] = []
    nested: list[Block] = []
    label = ""
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.partition("$$")[0].strip()
        if line.startswith("##"):
            name, _, value = line[2:].partition("=")
            label = re.sub(r"[\s/_-]", "", name).upper()
            if label == "END":
                finished += nested[-1:]
                del nested[-1:]
                continue
            if (label == "TITLE" and nested and "TITLE" in nested[-1].header) or not nested:
                nested.append(Block())
            nested[-1].header[label] = value.strip()
        elif line and label in _TABLES:
            nested[-1].lines.append((line_number, line))
    if any(block.lines for block in nested):
        raise ValueError("a table has no ##END= after it: the file is cut off")
    blocks = [block for block in finished if block.lines]
    if not blocks:
        raise ValueError(
            "found no ##XYDATA or ##XYPOINTS table (peak tables and NTUPLES are not read): "
            "export the spectrum as XYDATA or as two columns"
        )
    if nested and len(finished) < nested[0].quantity("BLOCKS", 0):
        raise ValueError(f"only {len(finished)} of the ##BLOCKS are there: the file is cut off")
    return blocks
