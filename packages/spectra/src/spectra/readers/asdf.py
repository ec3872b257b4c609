"""The (X++(Y..Y)) tables of JCAMP-DX, in plain (AFFN, PAC) or compressed (ASDF) form.

In the compressed form a letter stands for a sign and a first digit. The letter also says whether
the number is a value (SQZ), a difference from the last value (DIF) or a repeat count for the last
item (DUP). After a line that ends in a difference, the next line starts with the same value again,
as a check.
"""

import math
import re

from .text import quoted

_PLAIN = r"(?:\d+\.?\d*|\.\d+)"
_AFFN = re.compile(rf"[+-]?{_PLAIN}(?:[Ee][+-]?\d+)?|\?")
_COMPRESSED = re.compile(rf"[@%A-Za-s]\d*\.?\d*|[+-]?{_PLAIN}|\?")
_SEPARATORS = " \t,;"
_LETTERS = {
    letter: (kind, f"{sign}{digit}")
    for kind, sign, letters, first in [
        ("value", "", "@ABCDEFGHI", 0),
        ("value", "-", "abcdefghi", 1),
        ("difference", "", "%JKLMNOPQR", 0),
        ("difference", "-", "jklmnopqr", 1),
        ("count", "", "STUVWXYZs", 1),
    ]
    for digit, letter in enumerate(letters, first)
}


def _is_plain(line: str) -> bool:
    """Whether "E" on this line can only be an exponent, and not the compressed digit 5."""
    return not _AFFN.sub("", line).strip(_SEPARATORS) and len(_AFFN.findall(line)) > 1


def decode(lines: list[tuple[int, str]], count: int) -> tuple[list[float], dict[int, float]]:
    """The ordinates of numbered lines, and each line's abscissa by its first point's index.

    ``count`` is the number of points that the header states.
    """
    plain = all(_is_plain(text) or not re.search("[@%A-Za-z]", text) for _, text in lines)
    pattern = _AFFN if plain else _COMPRESSED
    values: list[float] = []
    abscissas: dict[int, float] = {}
    check = False
    for number, text in lines:
        tokens = pattern.findall(text)
        if pattern.sub("", text).strip(_SEPARATORS) or tokens[:1] == ["?"] or not tokens:
            raise ValueError(f"line {number} is not JCAMP-DX data: {quoted(text)}")
        if tokens[0][0] in _LETTERS:
            raise ValueError(f"line {number} does not start with an abscissa: {quoted(text)}")
        row, ends_in_difference = _ordinates(tokens[1:], count + 1 - len(values), number)
        if not row:
            continue
        if check:
            expected = values.pop()
            # Some writers close the table with a line that holds a dummy check value.
            closing = len(row) == 1 and len(values) + 1 == count and number == lines[-1][0]
            if closing and row[0] == 0:
                values.append(expected)
                break
            if not math.isclose(row[0], expected, rel_tol=1e-9, abs_tol=1e-6):
                raise ValueError(
                    f"line {number} starts with {row[0]:.12g}, but the differences before it "
                    f"add up to {expected:.12g}: the data are damaged"
                )
        abscissas[len(values)] = float(tokens[0])
        values += row
        check = ends_in_difference
    return values, abscissas


def _ordinates(tokens: list[str], room: int, number: int) -> tuple[list[float], bool]:
    """The ordinates of line ``number``, and whether it ends in a difference.

    ``room`` is the number of points that the table may still hold.
    """
    row: list[float] = []
    step = None
    for token in tokens:
        kind, lead = _LETTERS.get(token[0], ("value", token[0]))
        amount = math.nan if token == "?" else float(lead + token[1:])
        if kind == "value":
            row.append(amount)
            step = None
        elif not row:
            raise ValueError(f"line {number} starts with a {kind}, where a value must stand")
        elif kind == "difference":
            row.append(row[-1] + amount)
            step = amount
        elif amount - 1 > room - len(row):
            raise ValueError(f"line {number} repeats a value past the header's NPOINTS")
        else:
            last = row[-1]
            row += [last + (step or 0) * i for i in range(1, int(amount))]
    return row, step is not None
