"""Harmonic frequencies and intensities as a spectrum."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import voigt_profile

from .spectrum import make_spectrum
from .trajectories.series import as_array
from .units import GAUSSIAN_FWHM, INTENSITY, positive

_MAX_POINTS = 10**7
# The Gaussian and Lorentzian widths that give each shape a full width of 1.
_SHAPES = {"gaussian": (1.0, 0.0), "lorentzian": (0.0, 1.0), "voigt": (0.61065, 0.61065)}


def broaden(
    wavenumbers: Any,
    intensities: Any,
    width: float = 20.0,
    *,
    shape: str = "gaussian",
    grid: Any = None,
) -> xr.DataArray:
    """Broaden lines at ``wavenumbers`` (cm^-1) with areas ``intensities`` (km/mol) into a spectrum.

    The result is in the same units as that of ``infrared``.
    ``width`` is the full width at half maximum in cm^-1, and ``shape`` is "gaussian",
    "lorentzian" or "voigt" (equal parts). ``grid`` holds the wavenumbers of the result: by
    default from 0 to 4000 cm^-1, or past the last line, in steps of 1 or less.
    """
    if isinstance(wavenumbers, np.ndarray) and np.iscomplexobj(wavenumbers):
        wavenumbers = np.real(wavenumbers) - np.abs(np.imag(wavenumbers))  # as ASE gives them
    centres, areas = np.atleast_1d(as_array(wavenumbers), as_array(intensities))
    if centres.ndim != 1 or centres.shape != areas.shape or not centres.size:
        raise ValueError(
            f"wavenumbers and intensities must be two lists of equal length, got shapes "
            f"{centres.shape} and {areas.shape}"
        )
    if not np.isfinite([centres, areas]).all() or (areas < 0).any():
        raise ValueError("wavenumbers and intensities must hold no NaN, and no negative intensity")
    if (centres < 0).any():
        raise ValueError(f"the mode at {centres.min():g} cm^-1 is imaginary: leave it out")
    if shape not in _SHAPES:
        raise ValueError(f"shape must be one of {', '.join(_SHAPES)}; got {shape!r}")
    gaussian, lorentzian = np.multiply(_SHAPES[shape], positive("width", width))
    if grid is None:
        step, top = min(1.0, width / 8), max(4000.0, centres.max() + 10 * width)
        if top / step > _MAX_POINTS:
            raise ValueError(f"this needs over {_MAX_POINTS} points: widen the lines or give grid")
        grid = step * np.arange(int(top / step) + 1)
    x = as_array(grid)
    if x.ndim != 1 or not np.isfinite(x).all():
        raise ValueError("grid must be a list of finite wavenumbers")
    y = np.zeros(len(x))
    for centre, area in zip(centres, areas, strict=True):
        y += area * voigt_profile(x - centre, gaussian / GAUSSIAN_FWHM, lorentzian / 2)
    return make_spectrum(x, y, INTENSITY, resolution=width)
