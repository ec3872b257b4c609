"""The uniform fluid's equation of state and phase diagram, as tables."""

import math
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import xarray as xr

from ..functionals.base import Functional
from . import bulk
from .failures import Failure, attempt, mark_failures, values_of

_STATE_UNITS = {
    "pressure": "epsilon/sigma^3",
    "chemical_potential": "epsilon",
    "compressibility": "sigma^3/epsilon",
}
_PHASE_UNITS = {
    "liquid_density": "sigma^-3",
    "vapour_density": "sigma^-3",
    "pressure": "epsilon/sigma^3",
    "chemical_potential": "epsilon",
    "vapour_spinodal": "sigma^-3",
    "liquid_spinodal": "sigma^-3",
}


def equation_of_state(
    fluid: Functional, densities: Sequence[float], temperatures: Sequence[float]
) -> xr.Dataset:
    """``pressure``, ``chemical_potential`` and ``compressibility`` over temperature and density.

    A state outside the model's range is NaN, and ``reason`` then says why.
    """
    coords = {"temperature": np.ravel(temperatures), "density": np.ravel(densities)}
    t, rho = np.meshgrid(*coords.values(), indexing="ij")
    if not (t.size and (rho >= 0).all() and np.isfinite(t).all()):
        raise ValueError("give one or more densities, none negative, and finite temperatures")
    states = zip(rho.ravel().tolist(), t.ravel().tolist(), strict=True)
    outcomes = [attempt(fluid.trained.check_uniform, *state) for state in states]
    sound = np.reshape([not isinstance(each, Failure) for each in outcomes], t.shape)
    result = mark_failures(xr.Dataset(coords=coords), list(coords), outcomes)
    for name, unit in _STATE_UNITS.items():
        values = np.full(t.shape, np.nan)
        values[sound] = getattr(bulk, name)(fluid, rho[sound], t[sound])
        result[name] = tuple(coords), values, {"units": unit}
    return result[sorted(result, key=lambda name: name == "reason")].assign_attrs(model=fluid.name)


def phase_diagram(fluid: Functional, temperatures: Sequence[float] | None = None) -> xr.Dataset:
    """Binodal and spinodal over temperature, with the critical point in ``attrs``.

    A temperature without coexistence is NaN, and ``reason`` then says why. The critical point is
    left out if it lies outside the model's range.
    """
    found = attempt(bulk.critical_point, fluid)
    critical = {} if isinstance(found, Failure) else vars(found)
    if temperatures is None:
        low, high = fluid.trained.temperatures[0], fluid.trained.temperatures[-1]
        top = 40 * critical["temperature"] - 0.2 if critical else 40 * high + 1e-9
        temperatures = (np.arange(math.ceil(low * 40 - 1e-9), top) / 40).tolist() or [low]
    if not len(temperatures):
        raise ValueError("give at least one temperature")
    rows = [attempt(_phases, fluid, temperature) for temperature in temperatures]
    columns = {
        name: ("temperature", values_of(rows, itemgetter(name)), {"units": unit})
        for name, unit in _PHASE_UNITS.items()
    }
    coords = {"temperature": np.array(temperatures, float)}
    result = xr.Dataset(columns, coords, {**critical, "model": fluid.name})
    return mark_failures(result, ["temperature"], rows)


def _phases(fluid: Functional, temperature: float) -> dict[str, float]:
    vapour, liquid = bulk.spinodal(fluid, temperature)
    limits = {"vapour_spinodal": vapour, "liquid_spinodal": liquid}
    return vars(bulk.coexistence(fluid, temperature)) | limits
