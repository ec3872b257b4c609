"""Extended XYZ files with a row for each voxel, as the paper's program writes them."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from sim_data.text import check_size

MOST_BYTES = 2**28


def read_frames(
    path: Path, columns: Sequence[str], keys: Sequence[str] = ()
) -> Iterator[tuple[list[np.ndarray], list[float], dict[str, Any]]]:
    """Each frame's ``columns`` as (..., x, y, z), its box, and its header in lower case.

    ``pos`` holds the voxel's integer indices, and the header ``grid_spacing`` and all ``keys``.
    """
    check_size(path, MOST_BYTES)
    with path.open(encoding="utf-8-sig") as file:
        lines = ((n, line) for n, line in enumerate(file, 1) if line.strip())
        for number, count in chain([next(lines, (1, ""))], lines):  # an empty file is no frame
            size = int(count) + 1 if count.strip().isdigit() else 0
            rows = [line for _, line in islice(lines, size)]
            if not 0 < size == len(rows):
                raise ValueError(
                    f"line {number} must count the rows below its header, but is "
                    f"{count.strip()[:40]!r}"
                )
            yield _frame("".join([count, *rows]), columns, keys)


def _frame(
    text: str, columns: Sequence[str], keys: Sequence[str]
) -> tuple[list[np.ndarray], list[float], dict[str, Any]]:
    from ase.io.extxyz import read_xyz  # slow to import

    try:
        frame = next(read_xyz(io.StringIO(text), 0))
    except Exception as error:  # ASE's parser fails in many ways
        raise ValueError(f"not extended XYZ: {error}") from None
    info, arrays = ({k.lower(): v for k, v in each.items()} for each in (frame.info, frame.arrays))
    missing = [name for name in columns if name.lower() not in arrays]
    if missing := missing + [key for key in ("grid_spacing", *keys) if key.lower() not in info]:
        raise ValueError(f"it has no {' and no '.join(missing)}")
    index = np.nan_to_num(frame.positions, nan=-1).round().astype(int)
    shape = np.ptp(index, axis=0) + 1
    whole = np.allclose(index, frame.positions) and np.prod(shape, dtype=float) == len(index)
    if not (whole and len(np.unique(index, axis=0)) == len(index)):
        raise ValueError("pos must hold integer voxel indices, with every voxel once")
    order = np.lexsort(index.T[::-1])
    values = [np.asarray(arrays[name.lower()], float)[order].T for name in columns]
    sides = (shape * np.asarray(info["grid_spacing"], dtype=float)).tolist()
    return [each.reshape(*each.shape[:-1], *shape) for each in values], sides, info
