"""Velocities and masses, for the density of states."""

import re
import shlex
from pathlib import Path
from typing import Any

import xarray as xr

from ..output.destination import PathLike
from ..units import require_velocity_unit
from .arrays import open_run, read_npy
from .text import naming

_FRAME_INTERVAL = 3.5  # fs; frames this far apart resolve 4000 cm^-1 at any stable time step
_LEAST_DURATION = 100.0  # fs


def read_velocities(path: PathLike, unit: str | None = None) -> xr.DataArray:
    """Read velocities as ([replica,] time, atom, xyz), with their unit in the attrs.

    A densnet run gives its times, and ``masses`` as a coordinate. A .npy file needs ``unit``,
    such as "A/fs" or "nm/ps".
    """
    with naming(path):
        if Path(path).is_dir():
            velocities, settings = open_run(path, "velocities", "masses")
            if settings.get("schema") == "densnet-run":
                velocities.attrs["rerun"] = _rerun(Path(path), settings)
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


def _rerun(path: Path, settings: dict[str, Any]) -> str:
    """The commands that repeat a densnet run with frames close enough for a density of states."""
    folder = path.absolute().parent.name
    named = re.fullmatch(r"(.+)-(ir|md)", folder)  # as densnet names its output
    molecule = str(settings.get("model") or (named[1] if named else "MOLECULE"))
    timestep, output = (
        settings.get("timestep", 0.5),
        f"{Path(molecule.removesuffix('/model')).stem}-vdos",
    )
    every = max(1, int(_FRAME_INTERVAL / timestep))
    steps = max(settings.get("steps", 0), round(_LEAST_DURATION / timestep))
    words = ["densnet", "md", molecule, "--frame-every", every]
    for option, value, default in [
        ("--replicas", settings.get("replicas", 1), 1),
        ("-T", settings.get("temperature", 300), 300),
        ("--timestep", timestep, 0.5),
        ("--steps", steps, 2000),
        ("--ensemble", settings.get("ensemble", "nve"), "nve"),
    ]:
        words += [option, value] * (value != default)
    again = shlex.join(str(word) for word in [*words, "-o", output])
    return f"{again} && {shlex.join(['spectra', 'vdos', f'{output}/run.zarr'])}"
