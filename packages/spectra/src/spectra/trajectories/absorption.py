"""The infrared spectrum of a dipole trajectory, in absolute units."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import exprel

from ..units import BAND_STRENGTH, INTENSITY, LIGHT_SPEED, SECOND_RADIATION
from .jumps import checked_steps
from .power import Estimator, power_spectrum
from .series import as_series, dipole_scale, one_variable

# Q(x) (1 - exp(-x)) / x for each correction Q to the classical correlation, x = h c nu / k T.
_QUANTUM_FACTORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "harmonic": np.ones_like,
    "standard": lambda x: exprel(-x) * 2 / (1 + np.exp(-x)),
    "schofield": lambda x: exprel(-x) * np.exp(x / 2),
    "harmonic-schofield": lambda x: np.sqrt(exprel(-x)) * np.exp(x / 4),
    "none": lambda x: exprel(-x),
}


def infrared(
    dipole: Any,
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
    quantum: str = "harmonic",
    correct_difference: bool = True,
    correct_integrator: bool = True,
) -> xr.DataArray:
    """The infrared spectrum over ``wavenumber``, in km/mol per cm^-1.

    A(nu) = N_A S(nu) / (12 eps_0 c^2 k T), where S is the one-sided power spectrum of d mu / dt,
    summed over x, y and z. A harmonic band then has the area 42.256 |d mu / dQ|^2 km/mol, with the
    derivative in D / (A amu^1/2). The result is per mole of whatever the dipole belongs to.

    With several replicas (independent trajectories), the result is the mean of their spectra. Its
    coordinate ``standard_error`` comes from the scatter between the replicas, or between blocks of
    a single trajectory. The coordinates ``part_0``, ``part_1``, ... hold the relative spectra of
    those replicas or blocks, for ``fit_peaks``.

    Args:
        dipole: (time, 3) or (replica, time, 3) in e A: a DataArray with ``time`` in fs, or an
            array or torch tensor with ``interval``. A densnet run gives its dipole. Replicas
            that were stopped early are left out, and listed in ``attrs["notes"]``.
        temperature: in K. By default ``dipole.attrs["temperature"]``, or else 300.
        interval: fs between samples.
        timestep: the Verlet step in fs. By default ``dipole.attrs["timestep"]``, if any.
        method: "fft", or "maxent" for Burg's maximum entropy, which suits short runs.
        resolution: the full width at half maximum of a sharp line, in cm^-1. By default 8, or
            the finest that a shorter run allows; for "maxent", 2.
        window: "gaussian", "tukey", "hann", "hamming", "blackman" or "rectangular", for "fft".
        spacing: the distance between points, reached by zero padding. By default 1 cm^-1 or less.
        max_wavenumber: by default 5000 cm^-1, or as far past 4000 as the sampling allows.
        order: the order of the "maxent" model, which is then fitted to the series as it is
            sampled. By default the series is downsampled to the requested range, and the order
            minimises the final prediction error.
        quantum: the quantum correction factor: "harmonic", "standard", "schofield",
            "harmonic-schofield" or "none".
        correct_difference: undo the damping of high wavenumbers by the finite difference.
        correct_integrator: undo the Verlet integrator's shift to higher wavenumbers, if the
            timestep is known.
    """
    estimator = Estimator(
        method, window, resolution, spacing, max_wavenumber, order, correct_integrator
    )
    if quantum not in _QUANTUM_FACTORS:
        raise ValueError(f"quantum must be one of {', '.join(_QUANTUM_FACTORS)}; got {quantum!r}")
    dipole = one_variable(dipole, "dipole")
    series = as_series(dipole, "dipole", ("xyz",), interval, timestep, temperature)
    scale, unit = dipole_scale(dipole), getattr(dipole, "attrs", {}).get("units", "e A")
    strength = BAND_STRENGTH / series.thermal_energy * (scale / series.interval) ** 2

    def gain(wavenumber: np.ndarray, observed: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            factor = _QUANTUM_FACTORS[quantum](SECOND_RADIATION * wavenumber / series.temperature)
        if not factor.max() < 1e100:
            raise ValueError(f"the {quantum} factor overflows at {series.temperature:g} K")
        if correct_difference:
            # Equipartition fixes omega^2 <Q^2> with the true frequency, not the observed one.
            shift = np.divide(wavenumber, observed, np.ones(len(observed)), where=observed > 0)
            factor = factor * (shift / np.sinc(LIGHT_SPEED * observed * series.interval)) ** 2
        return strength * factor

    steps = partial(checked_steps, scale=scale, unit=unit)
    spectrum = power_spectrum(series, steps, gain, estimator, INTENSITY)
    return spectrum.assign_attrs(quantum=quantum)
