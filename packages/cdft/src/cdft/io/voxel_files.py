"""Extended XYZ files with a row for each voxel, as the program of Cheng's paper writes them."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import ase
import numpy as np

from sim_data.storage import check_size, squashed

MOST_BYTES = 2**28
_REDUCED = "((reduced|lj|lennardjones|sigma|eps|epsilon|dimensionless)(units?|3)?|1sigma3)+"


def read_frames(
    path: Path, columns: Sequence[str], keys: Sequence[str] = ()
) -> Iterator[tuple[list[np.ndarray], list[float], dict[str, Any]]]:
    """Each frame's ``columns`` as (..., x, y, z), its box, and its header in lower case.

    ``pos`` holds the voxel's integer indices, and the header ``grid_spacing`` and all ``keys``.
    Whatever else the header says about the box or the units must agree with that.
    """
    check_size(path, MOST_BYTES)
    with path.open(encoding="utf-8-sig") as file:
        lines = ((n, line) for n, line in enumerate(file, 1) if line.strip())
        for number, count in chain([next(lines, (1, ""))], lines):  # so an empty file is refused
            size = int(count) + 1 if count.strip().isdigit() else 0
            rows = [line for _, line in islice(lines, size)]
            if not 0 < size == len(rows):
                raise ValueError(
                    f"line {number} must count the rows below its header, but is "
                    f"{count.strip()[:40]!r}: check that the file is whole"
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
        raise ValueError(
            f"it has no {' and no '.join(missing)}: it needs the columns pos, "
            f"{', '.join(columns)}, and in its header {' and '.join(['grid_spacing', *keys])}"
        )
    index = np.nan_to_num(frame.positions, nan=-1).round().astype(int)
    shape = np.ptp(index, axis=0) + 1
    whole = np.allclose(index, frame.positions) and np.prod(shape, dtype=float) == len(index)
    if not (whole and len(np.unique(index, axis=0)) == len(index)):
        raise ValueError("pos must hold integer voxel indices, with every voxel once")
    order = np.lexsort(index.T[::-1])
    values = [np.asarray(arrays[name.lower()], float)[order].T for name in columns]
    steps = _numbers(info, "grid_spacing", (1, 3)) * np.ones(3)
    if not ((steps > 0) & np.isfinite(steps)).all():
        raise ValueError(f"grid_spacing must be positive, but is {info['grid_spacing']}")
    _check_box(frame, info, shape, steps)
    _check_origin(info, arrays, index, steps)
    for key, unit in info.items():
        if re.search("units?$", key) and not re.fullmatch(_REDUCED, squashed(str(unit))):
            raise ValueError(
                f"it states {key}={unit}, but must be in reduced units: "
                "divide lengths by sigma and energies by epsilon"
            )
    sides = (shape * steps).tolist()
    return [each.reshape(*each.shape[:-1], *shape) for each in values], sides, info


def _numbers(info: dict[str, Any], key: str, sizes: Sequence[int]) -> np.ndarray:
    values = np.ravel(info[key])
    if values.dtype.kind not in "fi" or len(values) not in sizes:
        counts = " or ".join(map(str, sizes))
        raise ValueError(f"{key} must hold {counts} numbers, but is {str(values.tolist())[:60]}")
    return values.astype(float)


def _check_box(
    frame: ase.Atoms, info: dict[str, Any], shape: np.ndarray, steps: np.ndarray
) -> None:
    """``Lattice`` may count voxels, as ``pos`` does, or give the box's lengths."""
    stated = {"Lattice": (frame.cell[:], [shape, shape * steps])} if frame.cell.any() else {}
    for key, sides in (("physical_lattice", shape * steps), ("grid_size", shape)):
        if key in info:
            values = _numbers(info, key, (1, 3, 9))
            stated[key] = values.reshape(3, 3) if len(values) == 9 else values * np.eye(3), [sides]
    for key, (cell, allowed) in stated.items():
        if not np.allclose(cell, np.diag(cell.diagonal()), atol=1e-6):
            raise ValueError(
                f"its {key} is oblique or turned: give the values in a box along x, y and z"
            )
        if not any(np.allclose(cell.diagonal(), sides, rtol=1e-3) for sides in allowed):
            raise ValueError(
                f"its {key} is {cell.diagonal().tolist()}, but its rows are {shape.tolist()} "
                f"voxels of {steps.tolist()}: add the missing rows, or correct the header"
            )
    if not frame.pbc.all() and (frame.pbc.any() or frame.cell.any()):
        raise ValueError(
            'its pbc says that the box does not repeat, but every box does: set pbc="T T T", '
            "and close the box with a layer of voxels where V_ext is inf"
        )


def _check_origin(
    info: dict[str, Any], arrays: dict[str, Any], index: np.ndarray, steps: np.ndarray
) -> None:
    """Results are given from the corner of the first voxel, so a stated origin must be there."""
    for key in {"origin", "grid_origin"} & info.keys():
        if _numbers(info, key, (1, 3)).any():
            raise ValueError(
                f"it states {key}={np.ravel(info[key]).tolist()}, but coordinates in results "
                "start at 0 in the box's corner: delete that entry, and add it to them afterwards"
            )
    first = {"zerobased": 0, "onebased": 1}.get(squashed(str(info.get("grid_indexing"))))
    if first is not None and (index.min(axis=0) != first).any():
        raise ValueError(
            f"grid_indexing is {info['grid_indexing']}, but pos starts at "
            f"{index.min(axis=0).tolist()}: add the missing rows, or correct the header"
        )
    centres = arrays.get("grid_center", index * steps)
    if centres.shape != index.shape or (np.ptp(centres / steps - index, axis=0) > 0.05).any():
        raise ValueError("grid_center does not step by grid_spacing: correct one of the two")
