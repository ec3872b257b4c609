"""Text files, the numbers in them, and errors that name the file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..output.destination import PathLike

MAX_BYTES = 10**9
_DIGITS = re.compile(r"[+-]?\d*[.,]?(\d*)(?:[eEdD][+-]?(\d*))?")


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Prefix the file's name to the message of any ValueError that the block raises."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_text(path: PathLike) -> str:
    """The file's text, with every kind of line end as a newline."""
    if (size := Path(path).stat().st_size) > MAX_BYTES:
        raise ValueError(f"{size / 1e9:.1f} GB is over the limit of 1 GB for text: use .npy")
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:200]:
        raise ValueError("this is not UTF-8 text: save it as CSV or plain text, in UTF-8")
    if not text or text.isspace():
        raise ValueError("the file is empty")
    return text


def number(cell: str) -> float | None:
    """The number in a cell, which may have a decimal comma or Fortran's D exponent."""
    try:
        return float(cell.lower().replace(",", ".").replace("d", "e").replace("_", "?"))
    except ValueError:
        return None


def cut_short(last: str, earlier: Sequence[str]) -> bool:
    """Whether the ``last`` number of a file has lost digits, compared with the ``earlier`` ones."""
    if number(last) is None:
        return any(number(cell) is not None for cell in earlier)
    shapes = [_DIGITS.fullmatch(cell) for cell in (last, *earlier)]
    counts = [[len(part or "") for part in shape.groups()] for shape in shapes if shape]
    if len(counts) < 3 or not shapes[0]:
        return False
    decimals, exponents = zip(*counts[1:], strict=True)
    # If trailing zeros are trimmed, a short number proves nothing, so allow for varying lengths.
    lost = counts[0][0] < min(decimals) - 2 * (max(decimals) - min(decimals))
    return lost or counts[0][1] < min(exponents)


def quoted(text: str) -> str:
    """A piece of a file, short enough for a message."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
