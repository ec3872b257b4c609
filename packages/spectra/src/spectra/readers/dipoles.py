"""Any dipole file as an evenly spaced, continuous series in e A and fs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..output.destination import PathLike
from ..trajectories.jumps import checked_steps, unwrap
from ..trajectories.series import as_array
from ..units import positive, require_dipole_unit, require_time_unit
from .arrays import open_run, read_npy
from .clock import even_spacing
from .columns import from_table
from .programs import reader_for
from .recording import STEPS, Recording
from .restarts import without_restarts
from .table import Table, parse_table
from .text import naming, read_text


def read_dipoles(
    path: PathLike,
    interval: float | None = None,
    timestep: float | None = None,
    unit: str | None = None,
    *,
    time_unit: str | None = None,
    columns: Sequence[int] | None = None,
    cell: Any = None,
) -> xr.DataArray:
    """Read dipoles as (replica, time, xyz) in e A, with ``time`` in fs.

    The content decides the format: CP2K, GROMACS, LAMMPS, i-PI, extxyz, plain columns, .npy or
    a densnet run. What the file does not state must be given, and what it states must not be
    contradicted. Repairs, such as a dropped last line, are listed in ``attrs["notes"]``.

    Args:
        path: the file, or the folder of a Zarr store.
        interval: fs between rows.
        timestep: the integrator's step in fs. It converts step numbers to times, and lets
            ``infrared`` correct the Verlet integrator's frequency shift.
        unit: the unit of the dipoles: "debye", "e A", "au", "e nm" or "C m".
        time_unit: the unit of a time column that states none: "fs", "ps", "ns", "s" or "au".
        columns: the columns of a table to read, counted from 1: (x, y, z) or (time, x, y, z).
        cell: three lengths, or three vectors as rows, in A, to unwrap Berry-phase dipoles
            from a file that does not hold the cell.
    """
    interval = None if interval is None else positive("interval", interval)
    with naming(path):
        found = _parse(Path(path), columns)
        attrs: dict[str, Any] = dict(found.attrs)
        if timestep is not None:
            _check_agreement("timestep", positive("timestep", timestep), attrs.get("timestep"))
            attrs["timestep"] = timestep
        tick = _fs_per_clock_unit(found, timestep, time_unit, interval)
        _ask_for_missing(found, unit or found.unit or found.usual_unit, interval or tick)
        unit = unit or found.unit or found.usual_unit or ""
        scale = require_dipole_unit(unit)
        if found.unit and not np.isclose(scale, require_dipole_unit(found.unit)):
            raise ValueError(f"unit is {unit!r}, but the file states {found.unit!r}: omit unit")

        expected = interval / tick if interval and tick else None
        found = without_restarts(found, expected)
        count, start = found.dipoles.shape[-2], 0.0
        if count < 2:
            raise ValueError(f"too few samples: found {count}")
        if found.clock is not None:
            spacing = even_spacing(found.clock, found.clock_unit or "in the file's unit", expected)
            if tick:
                _check_agreement("interval", interval, spacing * tick)
                interval = interval or spacing * tick
            start = found.clock[0] / spacing
        dipoles, notes = _without_jumps(found, scale, unit, cell)
    assert interval is not None
    time = ("time", (start + np.arange(count)) * interval, {"units": "fs"})
    attrs |= {"units": "e A", "notes": found.notes + notes}
    coords: dict[str, Any] = {"time": time, "xyz": ["x", "y", "z"]}
    if found.groups is not None:
        coords["group"] = "replica", found.groups
    return xr.DataArray(dipoles, coords, ("replica", "time", "xyz"), "dipole", attrs)


def as_replicas(dipoles: Sequence[xr.DataArray]) -> xr.DataArray:
    """Join results of ``read_dipoles`` as replicas of one system, cut to the shortest."""
    first = dipoles[0]
    intervals = [even_spacing(dipole.time.values) for dipole in dipoles]
    if not np.allclose(intervals, intervals[0], rtol=1e-5, atol=0):
        found = " and ".join(sorted({f"{each:.6g}" for each in intervals}))
        raise ValueError(
            f"replicas must share one interval, got {found} fs: analyse them separately"
        )
    for key in ("timestep", "temperature"):
        if len(stated := {dipole.attrs.get(key) for dipole in dipoles}) > 1:
            raise ValueError(f"replicas must share one {key}, got {stated}")
    lengths = [dipole.sizes["time"] for dipole in dipoles]
    notes = [note for dipole in dipoles for note in dipole.attrs.get("notes", [])]
    if min(lengths) < max(lengths):
        notes.append(f"cut every replica to the shortest: {min(lengths)} of {max(lengths)} samples")
    parts = [dipole.isel(time=slice(min(lengths))) for dipole in dipoles]
    if any("group" in part.coords for part in parts):  # each file's groups are its own
        own = (p["group"].values if "group" in p.coords else range(len(p)) for p in parts)
        parts = [
            part.assign_coords(group=("replica", np.multiply(groups, len(parts)) + index))
            for index, (part, groups) in enumerate(zip(parts, own, strict=True))
        ]
    return xr.concat(parts, "replica", join="override").assign_attrs(first.attrs, notes=notes)


def _parse(path: Path, columns: Sequence[int] | None) -> Recording:
    """Read a run, a .npy file or a text file, with the reader that its content calls for."""
    if path.is_dir():
        found = _from_run(path)
    elif path.suffix.lower() == ".npy":
        array = read_npy(path)
        if array.ndim == 2 and array.size and (columns or array.shape[1] in (4, 5)):
            return from_table(Table(array, [], [], []), columns)
        found = Recording(array)
    else:
        text = read_text(path)
        if not (reader := reader_for(text)):
            return from_table(parse_table(text), columns)
        found = reader(text)
    shape = found.dipoles.shape
    if len(shape) not in (2, 3) or shape[-1] != 3 or not found.dipoles.size:
        raise ValueError(f"dipoles must have shape (time, 3) or (replica, time, 3), got {shape}")
    if not (finite := np.isfinite(found.dipoles)).all():
        raise ValueError(
            f"NaN or infinity at time index {np.argwhere(~finite)[0, -2]}: end the series before it"
        )
    if columns:
        raise ValueError("columns applies only to a table, and this file is not one: omit columns")
    return found


def _from_run(path: Path) -> Recording:
    dipole, _ = open_run(path, "dipole", "time")
    dipole = dipole.transpose(..., "time", "xyz", missing_dims="ignore")
    stated = dipole.attrs
    return Recording(
        as_array(dipole),
        dipole.attrs.get("units"),
        as_array(dipole.time),
        dipole.time.attrs.get("units", "fs"),
        notes=list(stated.get("notes", [])),
        attrs={key: stated[key] for key in ("timestep", "temperature") if stated.get(key)},
        groups=dipole["group"].values if "group" in dipole.coords else None,
    )


def _check_agreement(name: str, given: float | None, stated: float | None) -> None:
    """Raise a ValueError if an argument contradicts the value that the file states."""
    if given and stated and not np.isclose(given, stated, rtol=1e-3, atol=0):
        raise ValueError(
            f"{name} is given as {given:g} fs, but the file implies {stated:g} fs: omit {name}"
        )


def _fs_per_clock_unit(
    found: Recording, timestep: float | None, time_unit: str | None, interval: float | None
) -> float | None:
    """The length in fs of one unit of the file's time or step column, if that is known."""
    if found.clock is None:
        return None
    if found.clock_unit == STEPS:
        return timestep
    given = require_time_unit(time_unit) if time_unit else None
    if found.clock_unit:
        if given and not np.isclose(given, require_time_unit(found.clock_unit)):
            raise ValueError(
                f"time_unit is {time_unit!r}, but the file states {found.clock_unit!r}: "
                "omit time_unit"
            )
        return require_time_unit(found.clock_unit)
    # If only a timestep is given, a column of whole numbers is taken to count steps.
    return given or (timestep if not interval and (found.clock % 1 == 0).all() else None)


def _ask_for_missing(found: Recording, unit: str | None, timing: float | None) -> None:
    """Raise a ValueError that names each argument that is needed and was not given."""
    missing = []
    if not timing and found.clock_unit == STEPS:
        missing.append("counts steps: give timestep (fs per step) or interval (fs between rows)")
    elif not timing and found.clock is not None:
        missing.append("does not state its time unit: give interval (fs between rows) or time_unit")
    elif not timing:
        missing.append("does not state its time step: give interval (fs between rows)")
    if not unit:
        missing.append(
            "states no known unit for the dipole: give unit (debye, eA, au, e*nm or C*m; "
            "usually eA in LAMMPS, and au in i-PI)"
        )
    if missing:
        raise ValueError("the file " + "; and it ".join(missing))


def _cell_columns(cell: Any) -> np.ndarray:
    """The user's cell as a matrix whose columns are the cell vectors."""
    vectors = as_array(cell)
    if vectors.size not in (3, 9) or not np.isfinite(vectors).all():
        raise ValueError("cell must be 3 lengths, or 3 vectors of 3 numbers, in A")
    return np.diag(vectors.ravel()) if vectors.size == 3 else vectors.reshape(3, 3).T


def _without_jumps(
    found: Recording, scale: float, unit: str, cell: Any
) -> tuple[np.ndarray, list[str]]:
    """Dipoles (replica, time, 3) in e A, and notes. Berry-phase jumps are undone; others raise."""
    dipoles = found.dipoles.reshape(-1, *found.dipoles.shape[-2:])
    quanta = None if found.quanta is None else found.quanta * scale
    if cell is not None:
        given = _cell_columns(cell)
        lengths = np.linalg.norm(given, axis=0)
        if quanta is None:
            quanta = given
        elif not np.allclose(lengths, np.linalg.norm(quanta[0], axis=0), rtol=0.01):
            raise ValueError("the file states a cell that differs from the one given: omit cell")
    if quanta is None:
        for replica in dipoles:
            checked_steps(replica, scale, unit)
        return dipoles * scale, []
    unwrapped, count = unwrap(dipoles * scale, quanta)
    return unwrapped, [f"unwrapped {count} Berry-phase jumps"] if count else []
