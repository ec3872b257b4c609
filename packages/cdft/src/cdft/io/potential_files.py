"""External potentials from files."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from sim_data.fields import Potential
from sim_data.storage import PathLike, check_size

from ..grid import MAX_VOXELS, Grid
from .voxel_files import MOST_BYTES, read_frames

_MAX_BYTES = {".json": 2**24, ".npy": 16 * MAX_VOXELS, ".extxyz": MOST_BYTES, ".xyz": MOST_BYTES}


def read_potential(
    path: PathLike, *, lengths: Sequence[float] | None = None, spacing: float | None = None
) -> tuple[Grid, Potential | np.ndarray]:
    """Read an external potential, and return its grid and the potential.

    A ``.json`` file holds the terms of a `sim_data.Potential`, and takes a ``spacing`` (0.25 by
    default). A ``.npy`` file holds voxel values, and needs the box's ``lengths``. An ``.extxyz``
    file has a row for each voxel, with its integer indices as ``pos`` and a column ``V_ext``, and
    has ``grid_spacing`` in its header.
    """
    path = Path(path)
    kind = path.suffix.lower()
    if kind not in _MAX_BYTES:
        raise ValueError(
            f"{path} must end in one of {', '.join(_MAX_BYTES)}: save the voxel values with "
            "numpy.save, in units of epsilon, and give the box's lengths in units of sigma"
        )
    check_size(path, _MAX_BYTES[kind])
    if (lengths is None) == (kind == ".npy"):
        if lengths is None:
            raise ValueError(f"{path} does not hold the size of its box: give its three lengths")
        raise ValueError(f"{path} states the size of its box: leave out the lengths")
    if lengths is not None and np.shape(lengths) != (3,):
        raise ValueError(f"lengths must be three positive numbers, got {lengths}")
    if spacing is not None and kind != ".json":
        raise ValueError(f"{path} holds voxel values, which fix the spacing: leave the spacing out")
    if kind == ".json":
        potential = Potential.read(path)
        return Grid(potential.lengths, Grid.spacing if spacing is None else spacing), potential
    try:
        values, sides = _read_extxyz(path) if lengths is None else (_read_npy(path), lengths)
        grid = Grid(tuple(sides), float(np.divide(sides, values.shape).max()))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if grid.shape != values.shape:
        raise ValueError(
            f"{path}: {values.shape} voxels in a box of {grid.lengths} are far from cubes: "
            "check that the lengths are in the order of the axes, or resample the values"
        )
    return grid, values


def _read_npy(path: Path) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(path, "r")  # a wrong header then allocates no memory
    except ValueError as error:
        raise ValueError(f"it is no whole array of numbers ({error}): use numpy.save") from None
    if values.ndim != 3 or not values.size or values.dtype.kind not in "fiu":
        raise ValueError(
            f"expected real numbers along x, y and z, got {values.dtype} {values.shape}: "
            "give three axes, with a size of 1 where the values do not vary"
        )
    return np.array(values)


def _read_extxyz(path: Path) -> tuple[np.ndarray, Sequence[float]]:
    frames = list(islice(read_frames(path, ["V_ext"]), 2))
    if len(frames) != 1 or frames[0][0][0].ndim != 3:
        raise ValueError("it must hold one frame, of one species")
    return frames[0][0][0], frames[0][1]
