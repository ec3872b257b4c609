"""Velocities and masses, for the density of states."""

from pathlib import Path

import xarray as xr

from ..destination import PathLike
from ..units import require_velocity_unit
from .arrays import open_run, read_npy
from .text import naming


def read_velocities(path: PathLike, unit: str | None = None) -> xr.DataArray:
    """Velocities ([replica,] time, atom, xyz), with their unit in the attrs.

    A densnet run gives its times, and ``masses`` as a coordinate. A .npy file needs ``unit``,
    such as "A/fs" or "nm/ps".
    """
    with naming(path):
        if Path(path).is_dir():
            run = open_run(path, "velocities", "masses").set_coords("masses")
            velocities = run.velocities
            stated = velocities.attrs.get("units", "A/fs")
            if unit and require_velocity_unit(unit) != require_velocity_unit(stated):
                raise ValueError(f"unit is {unit!r}, but the run states {stated!r}")
            return velocities
        array = read_npy(path)
        if array.ndim not in (3, 4):
            raise ValueError(f"the shape must be ([replica,] time, atom, 3), got {array.shape}")
        if not unit:
            raise ValueError("the file does not state its unit: give unit, such as A/fs or nm/ps")
    dims = ("replica", "time", "atom", "xyz")[-array.ndim :]
    return xr.DataArray(array, dims=dims, attrs={"units": unit})
