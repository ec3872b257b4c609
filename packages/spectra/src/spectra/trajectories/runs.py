"""Taking one variable from a densnet run, with the run's settings and without stopped replicas."""

import numpy as np
import xarray as xr


def variable_of(run: xr.Dataset, name: str) -> xr.DataArray:
    """One variable of a run, with its timestep, temperature and masses, and no stopped replicas."""
    if name not in run:
        raise ValueError(f"the run has no {name}")
    data = run.set_coords([key for key in ("masses", "stopped") if key in run])[name].copy(False)
    for attrs in (run.attrs, *(variable.attrs for variable in run.values())):
        for key in {"timestep", "temperature"} & set(attrs):
            data.attrs.setdefault(key, attrs[key])
    return without_stopped(data)


def without_stopped(data: xr.DataArray) -> xr.DataArray:
    """Leave out the replicas that were stopped early, and say so in ``attrs["notes"]``.

    The coordinate ``stopped`` holds the step at which each replica was stopped, or -1. Without that
    coordinate, a replica counts as stopped if it is NaN from some time on, while others continue.
    """
    clock = next((dim for dim in ("time", "frame") if dim in data.dims), None)
    if "replica" not in data.dims or clock is None or not data.size:
        return data
    if "stopped" in data.coords and data["stopped"].dims == ("replica",):
        stopped = data["stopped"].values >= 0
        if stopped.all():
            raise ValueError("every replica was stopped early: run again, at a lower temperature")
    else:
        values = data.transpose("replica", clock, ...).values
        stopped = np.array([_ends_in_nan(replica) for replica in values])
    if stopped.all() or not stopped.any():
        return data
    indices = np.flatnonzero(stopped)
    names = ", ".join(map(str, indices[:10])) + ", ..." * (len(indices) > 10)
    note = f"left out {len(indices)} of {len(stopped)} replicas, which were stopped early: {names}"
    return data.isel(replica=~stopped).assign_attrs(notes=[*data.attrs.get("notes", []), note])


def _ends_in_nan(replica: np.ndarray) -> bool:
    if not np.isnan(replica[-1]).all():
        return False
    missing = np.isnan(replica).reshape(len(replica), -1)
    return bool(missing[missing.any(axis=1).argmax() :].all())
