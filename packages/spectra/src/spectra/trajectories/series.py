"""Checking a user's time series, whether an array, a tensor or a DataArray, into one type."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..readers.clock import even_spacing
from ..units import BOLTZMANN, positive, require_dipole_unit, require_time_unit
from .runs import variable_of, without_stopped

MIN_SAMPLES = 16
ROOM_TEMPERATURE = 300.0


@dataclass(frozen=True)
class Series:
    """Evenly spaced samples, and what is known of the run that made them."""

    values: np.ndarray  # (replica, time, ..., xyz)
    interval: float  # fs between samples
    timestep: float | None  # fs, the Verlet step
    temperature: float  # K
    notes: list[str]  # what was repaired or left out
    groups: np.ndarray | None = None  # replicas of one group are not independent

    @property
    def thermal_energy(self) -> float:
        """k T in amu A^2 / fs^2."""
        return BOLTZMANN * self.temperature


def as_array(data: Any) -> np.ndarray:
    """Real numbers in float64, from anything array-like or from a torch tensor on any device."""
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = data if data.is_complex() else data.double()
    if np.iscomplexobj(data):
        raise ValueError("values must be real, got complex numbers")
    return np.asarray(data, dtype=float)


def _interval(data: Any, clock: str | None, given: float | None) -> float:
    """The time between samples in fs, from the coordinate ``clock`` or else as ``given``."""
    if given is not None:
        given = positive("interval", given)
    if clock is None or clock not in data.coords:
        if given is None:
            raise ValueError("the series has no time coordinate: give interval, in fs")
        return given
    times = data[clock]
    if times.dtype.kind == "m":
        stated = even_spacing(times.values / np.timedelta64(1, "fs"))
    else:
        tick = require_time_unit(unit := times.attrs.get("units", "fs"))
        stated = tick * even_spacing(as_array(times), unit, given and given / tick)
    if given is not None and not np.isclose(given, stated, rtol=1e-3, atol=0):
        raise ValueError(f"interval is {given:g} fs, but the times are {stated:g} fs apart")
    return stated


def one_variable(data: Any, name: str) -> Any:
    """The variable ``name`` if ``data`` is a whole run, and otherwise ``data`` itself."""
    if not isinstance(data, xr.Dataset):
        return data
    if "replica" not in data.dims:
        raise ValueError(f"expected one variable, got a whole Dataset: pass run.{name}")
    return variable_of(data, name)


def as_series(
    data: Any,
    name: str,
    axes: tuple[str, ...],
    interval: float | None,
    timestep: float | None = None,
    temperature: float | None = None,
) -> Series:
    """Check ``data`` of shape ([replica,] time, *axes). Its attrs fill in what is not given."""
    attrs, clock, groups = {}, None, None
    if isinstance(data, xr.DataArray):
        data = without_stopped(data)
        attrs = data.attrs
        if "group" in data.coords and data["group"].dims == ("replica",):
            groups = data["group"].values
        clock = next((dim for dim in ("time", "frame") if dim in data.dims), None)
        if clock:
            data = data.transpose(..., clock, *(dim for dim in axes if dim in data.dims))
            if not set(axes) <= set(data.dims):  # other names: keep their order
                data = data.transpose(*["replica"] * ("replica" in data.dims), clock, ...)
    values = as_array(data)
    if values.ndim - len(axes) not in (1, 2) or values.shape[-1] != 3:
        shape = ", ".join(["time", *axes[:-1], "3"])
        raise ValueError(
            f"{name} must have shape ({shape}) or (replica, {shape}), got {values.shape}"
        )
    if values.ndim == len(axes) + 1:
        values = values[None]
    if values.shape[1] < MIN_SAMPLES or not values.size:
        count = values.shape[1] if values.size else 0
        raise ValueError(
            f"too few samples: {name} has {count}, but needs at least {MIN_SAMPLES}. Run for longer"
        )
    if not (finite := np.isfinite(values)).all():
        replica, sample = np.unravel_index(finite.argmin(), values.shape)[:2]
        raise ValueError(
            f"{name} holds NaN or infinity at time index {sample}, replica {replica}: "
            "leave out that replica, or end the series before it"
        )
    interval = _interval(data, clock, interval)
    timestep = attrs.get("timestep") if timestep is None else timestep
    if timestep is not None and positive("timestep", timestep) > interval * 1.001:
        raise ValueError(f"timestep ({timestep:g} fs) exceeds the interval ({interval:g} fs)")
    if temperature is None:
        temperature = attrs.get("temperature", ROOM_TEMPERATURE)
    notes = list(attrs.get("notes", []))
    return Series(values, interval, timestep, positive("temperature", temperature), notes, groups)


def dipole_scale(dipole: Any) -> float:
    """The factor that converts ``dipole`` to e A, from the unit in its attrs; by default 1."""
    return require_dipole_unit(getattr(dipole, "attrs", {}).get("units", "e A"))
