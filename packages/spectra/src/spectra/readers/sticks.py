"""A table of harmonic wavenumbers and intensities."""

import re
from collections.abc import Sequence

import numpy as np

from ..output.destination import PathLike
from .spectra import labelled_pair
from .table import parse_table
from .text import naming, quoted, read_text


def read_sticks(
    path: PathLike, columns: Sequence[int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Wavenumbers in cm^-1 and intensities in km/mol, for ``broaden``.

    ``columns`` picks the two, counting from 1, in a table whose header does not.
    """
    with naming(path):
        table = parse_table(read_text(path))
        chosen, labels = labelled_pair(table, columns)
        for column, wrong in zip(chosen, (r"hz\b|ev\b|[nuμ]m\b", r"amu|esu|a\.?u\b"), strict=True):
            if re.search(wrong, labels[column]):
                raise ValueError(f"{quoted(labels[column])}: lines must be in cm^-1 and km/mol")
        if table.notes:  # each row is a band of its own, so none may be skipped
            raise ValueError(f"the table's end is unclear ({table.notes[0]}): check its last line")
        wavenumbers, intensities = table.take(chosen).T
    return wavenumbers, intensities
