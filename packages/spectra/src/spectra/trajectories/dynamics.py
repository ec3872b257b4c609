"""The dipole's autocorrelation function, and the vibrational density of states."""

from typing import Any

import numpy as np
import xarray as xr

from ..units import STATES, positive, require_velocity_unit
from .correlation import lag_products, mean_and_error
from .jumps import checked_steps
from .power import HIGHEST_FUNDAMENTAL, Estimator, highest_wavenumber, power_spectrum
from .series import as_array, as_series, dipole_scale, one_variable


def autocorrelation(
    dipole: Any,
    *,
    interval: float | None = None,
    max_lag: float | None = None,
    subtract_mean: bool = True,
    normalise: bool = False,
) -> xr.DataArray:
    """C(lag) = <mu(t) . mu(t + lag)> in (e A)^2 over ``lag`` in fs, as a mean over replicas.

    Each lag is the plain mean over its time origins, with no window. ``max_lag`` is by default
    half the run. ``subtract_mean`` first subtracts each replica's mean dipole, and
    ``normalise`` divides by C(0). ``dipole`` and ``interval`` are as for ``infrared``.
    """
    dipole = one_variable(dipole, "dipole")
    series = as_series(dipole, "dipole", ("xyz",), interval)
    for mu in series.values:
        checked_steps(mu, dipole_scale(dipole), getattr(dipole, "attrs", {}).get("units", "e A"))
    count = series.values.shape[1]
    lags = count // 2
    if max_lag is not None:
        lags = int(positive("max_lag", max_lag) / series.interval + 1e-9) + 1
    if lags > count:
        duration = (count - 1) * series.interval
        raise ValueError(
            f"max_lag is {max_lag:g} fs, but the run lasts only {duration:g} fs: lower max_lag"
        )
    sums = [lag_products((mu - subtract_mean * mu.mean(axis=0)).T, lags) for mu in series.values]
    each = np.array(sums) * dipole_scale(dipole) ** 2 / (count - np.arange(lags))
    if normalise and not each[:, 0].any():
        raise ValueError("the dipole does not change, so its autocorrelation cannot be normalised")
    mean, error = mean_and_error(each / each[:, 0].mean() if normalise else each)
    attrs = {"units": "1" if normalise else "(e A)^2"}
    coords = {"lag": ("lag", series.interval * np.arange(lags), {"units": "fs"})}
    if error is not None:
        coords["standard_error"] = ("lag", error, attrs)
    notes = {"notes": series.notes} if series.notes else {}
    return xr.DataArray(mean, coords, "lag", "autocorrelation", attrs | notes)


def density_of_states(
    velocities: Any,
    masses: Any = None,
    temperature: float | None = None,
    *,
    interval: float | None = None,
    timestep: float | None = None,
    method: str = "fft",
    resolution: float | None = None,
    window: str = "gaussian",
    spacing: float | None = None,
    max_wavenumber: float | None = None,
    order: int | None = None,
    correct_integrator: bool = True,
) -> xr.DataArray:
    """The vibrational density of states, g(nu) = sum_i m_i S_i(nu) / k T, in modes per cm^-1.

    S_i is the one-sided power of atom i's velocity, so each thermal mode adds an area of 1.
    ``velocities`` is ([replica,] time, atom, 3) in A/fs, and ``masses`` is (atom,) in amu, by
    default the coordinate of that name; a whole densnet run gives both. Pass a subset of the atoms
    for a partial density of states. The other arguments are those of ``infrared``.
    """
    estimator = Estimator(
        method, window, resolution, spacing, max_wavenumber, order, correct_integrator
    )
    velocities = one_variable(velocities, "velocities")
    _check_frames_of_run(velocities, max_wavenumber)
    series = as_series(velocities, "velocities", ("atom", "xyz"), interval, timestep, temperature)
    if masses is None and (masses := getattr(velocities, "masses", None)) is None:
        raise ValueError("the velocities come without masses: give masses, in amu")
    mass, atoms = as_array(masses), series.values.shape[2]
    if mass.shape != (atoms,) or not ((mass > 0) & (mass < np.inf)).all():
        raise ValueError(f"masses must be {atoms} positive numbers, one per atom; got {mass.shape}")
    unit = require_velocity_unit(getattr(velocities, "attrs", {}).get("units", "A/fs"))
    weights = unit * np.sqrt(mass / series.thermal_energy)[:, None]
    return power_spectrum(
        series,
        lambda v: (v * weights).reshape(len(v), -1),
        lambda wavenumber, observed: 1.0,
        estimator,
        STATES,
    )


def _check_frames_of_run(velocities: Any, max_wavenumber: float | None) -> None:
    """Refuse a stored densnet run whose frames are too far apart, and say how to make another."""
    attrs = getattr(velocities, "attrs", {})
    if "rerun" not in attrs or velocities.sizes["frame"] < 2:
        return
    interval = float(velocities.frame[1] - velocities.frame[0])
    reach = highest_wavenumber(interval, attrs["timestep"])
    # Bonds to hydrogen are not constrained, so their stretches would alias into any lower range.
    hydrogen = bool((velocities.masses < 3.5).any())
    if reach < HIGHEST_FUNDAMENTAL and (hydrogen or not max_wavenumber):
        raise ValueError(
            f"this run stored velocities every {interval:g} fs, which aliases every band above "
            f"{int(reach)} cm^-1. To store them more often, run:\n{attrs['rerun']}"
        )
