"""Pair potentials as they are typed on a command line, or saved as tables."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..atomic import PathLike
from ..text import as_numbers, read_columns
from .pairs import Fluid, Mie, Pair, Table

_NAMED = {"lj": Mie, "mie": Mie, "wca": Mie.wca}


def read_fluid(pairs: str | Sequence[str]) -> Fluid:
    """From one to three pairs, each like ``mie:n=15,m=6``, ``wca``, or the path of a table."""
    return Fluid(*map(_read_pair, [pairs] if isinstance(pairs, str) else pairs))


def read_table(path: PathLike) -> Table:
    """Columns of distance and energy; an index before them and a force after are ignored."""
    lines = read_columns(path, [r"(r|x)(?![a-z])|dist|rad|sep", r"(u|v|e|phi)(?![a-z])|ener|pot"])
    for number, cells in lines:
        if as_numbers(cells) is None:
            raise ValueError(f"line {number} of {path} must hold numbers only, but has {cells}")
    rows = np.array([as_numbers(cells) for _, cells in lines])
    if rows.shape[1] > 2 and (np.diff(rows[:, 0]) == 1).all():
        rows = rows[:, 1:]
    if rows.shape[1] not in (2, 3):
        raise ValueError(f"{path} needs columns of distance and energy, but has {rows.shape[1]}")
    rows = rows[rows[:, 1] != np.inf]
    try:
        return Table(*map(tuple, rows[rows[:, 0].argsort(), :2].T))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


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
