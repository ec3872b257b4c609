"""The points of a measured isotherm that a kernel can fit, as relative pressures and mmol/g."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..io.isotherm_units import RELATIVE, Record

_BOILING_POINTS = {"nitrogen": 77.355, "argon": 87.302}  # in K, at 1 atm
_ATMOSPHERE = 1.01325
_SAME_TEMPERATURE = 1.0  # in K
_FEWEST_POINTS, _MOST_POINTS = 8, 5000


@dataclass(frozen=True)
class Measurement:
    """The points in the order of rising pressure, and ``notes`` on what was assumed or left out."""

    pressures: np.ndarray
    loadings: np.ndarray
    notes: list[str]


def usable_points(
    isotherm: xr.DataArray, kernel: xr.Dataset, branch: str, saturation: float | None
) -> Measurement:
    """The points for this ``branch`` of the ``kernel``. ``saturation`` is p0 in bar, if given."""
    kelvin = isotherm.attrs.get("temperature", kernel.temperature)
    if not abs(kelvin - kernel.temperature) <= _SAME_TEMPERATURE:
        raise ValueError(
            f"the isotherm is at {kelvin:g} K, and the kernel of {kernel.gas} at "
            f"{kernel.temperature:g} K: make one for that temperature with `cdft pore-kernel`"
        )
    isotherm, notes = _standard(isotherm, kernel.gas), []
    pressures, loadings = isotherm.pressure.values, isotherm.values
    if isotherm.pressure.units != RELATIVE:
        if saturation is not None and not 0 < saturation < math.inf:
            raise ValueError(f"the saturation pressure must be positive, got {saturation:g} bar")
        if saturation is None and "saturation_pressure" not in isotherm.coords:
            if not abs(kelvin - _BOILING_POINTS.get(kernel.gas, math.inf)) <= _SAME_TEMPERATURE:
                raise ValueError(
                    f"the saturation pressure of {kernel.gas} at {kelvin:g} K is not known: give "
                    "it in bar with --saturation-pressure"
                )
            saturation = _ATMOSPHERE
            notes.append(f"p0 is not stated, so {saturation} bar was taken, as for a boiling bath")
        pressures = pressures / (saturation or isotherm.saturation_pressure.values)
        if pressures.max() > 1.1:
            raise ValueError(
                f"the pressures reach {pressures.max():.3g} times p0: check their unit and the gas"
            )
    falling = isotherm.branch.values == "desorption"
    chosen = ~falling
    if branch == "equilibrium" and falling.any():  # an open pore empties at equilibrium
        chosen = falling | (pressures < pressures[falling].min())
        notes.append(
            f"the desorption points were fitted above p/p0 = {pressures[falling].min():.3g}"
        )
    widest = float(kernel.filling_pressure.sel(branch=branch).max())
    low, high = float(kernel.pressure[0]), min(widest, float(kernel.pressure[-1]))
    within = chosen & (pressures >= low) & (pressures <= high) & (loadings > 0)
    if left_out := int((chosen & ~within).sum()):
        notes.append(
            f"{left_out} of {chosen.sum()} points were left out: the kernel serves positive "
            f"loadings at p/p0 from {low:.1g} to {high:.3g}"
        )
    if not _FEWEST_POINTS <= within.sum() <= _MOST_POINTS:
        raise ValueError(
            f"the {branch} branch needs {_FEWEST_POINTS} to {_MOST_POINTS} points with a positive "
            f"loading at p/p0 from {low:.1g} to {high:.3g}, but has {within.sum()}: check the "
            "units and the branch"
        )
    order = np.flatnonzero(within)[pressures[within].argsort()]
    return Measurement(pressures[order], loadings[order], notes)


def _standard(isotherm: xr.DataArray, gas: str) -> xr.DataArray:
    """Any array as `read_isotherm` would give it. Without units, it is in p/p0 and mmol/g."""
    if "branch" in isotherm.dims:  # a computed isotherm
        isotherm = isotherm.sel(branch=["adsorption", "desorption"])
    axes = [dim for dim in isotherm.dims if dim != "branch"]
    if len(axes) != 1 or not {"pressure", axes[0]} & set(isotherm.coords):
        raise ValueError(f"an isotherm needs one axis, of pressures, got {isotherm.dims}")
    pressure = isotherm.coords.get("pressure", isotherm[axes[0]])

    def flat(values: xr.DataArray) -> list:
        known = isotherm.notnull().values
        return list(values.broadcast_like(isotherm).values[known])

    return Record(
        pressure_unit=pressure.attrs.get("units", "1").replace("1", RELATIVE),
        loading_unit=isotherm.attrs.get("units", "mmol/g"),
        gas=gas,
        pressures=flat(pressure),
        loadings=flat(isotherm),
        branches=flat(isotherm.branch) if "branch" in isotherm.coords else [],
        saturation=flat(isotherm.saturation_pressure)
        if "saturation_pressure" in isotherm.coords
        else [],
    ).converted()
