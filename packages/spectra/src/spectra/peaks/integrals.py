"""A table of bands whose places are known, from integrals between the valleys beside them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import xarray as xr
from scipy.integrate import trapezoid
from scipy.signal import find_peaks

from ..spectrum import standard_error, to_absorbance
from ..trajectories.scatter import Scatter
from ..units import GAUSSIAN_FWHM, positive
from .errors import student_factor
from .table import band_table, checked_positions


def integrate_bands(
    spectrum: xr.DataArray, positions: Sequence[float], *, reach: float = 200.0
) -> xr.Dataset:
    """Integrate the band near each of the ``positions``, down to zero, and return a table of peaks.

    A band runs from ``start`` to ``end``: to the lowest valley towards each neighbour, or halfway
    if there is none, but no further than ``reach`` cm^-1. The table is otherwise that of
    ``fit_peaks``. ``position`` is the mean wavenumber, weighted by the squared intensity, and
    ``width`` is that of a Gaussian of the same height and area. The errors come from a jackknife
    over a spectrum's replicas or blocks, and are zero for a spectrum with no statistical error.
    """
    spectrum, reach = to_absorbance(spectrum), positive("reach", reach)
    x, y = spectrum.wavenumber.values.astype(float), spectrum.values.astype(float)
    centres = np.sort(checked_positions(x, positions))
    values, limits = _integrals(x, y, centres, reach)
    errors = np.zeros_like(values)
    if scatter := Scatter.of(spectrum):
        parts = scatter.spectra(x, y)
        others = y + (parts.mean(axis=0) - parts) / (len(parts) - 1)
        spread = np.std([_integrals(x, each, centres, reach)[0] for each in others], axis=0)
        errors = student_factor(len(parts) - 1) * (len(parts) - 1) ** 0.5 * spread
    elif (error := standard_error(spectrum)) is not None:  # a band may rise and fall as a whole
        errors = abs(_integrals(x, y + error, centres, reach)[0] - values)
    position, _, width, area = values.T
    bands = np.column_stack([area, position, (width / GAUSSIAN_FWHM) ** 2, 0 * area])
    ends = {
        name: ("peak", row, {"units": "cm^-1"})
        for name, row in zip(("start", "end"), limits.T, strict=True)
    }
    return band_table(bands, errors, 0 * area, spectrum.attrs["units"]).assign(ends)


def _integrals(
    x: np.ndarray, y: np.ndarray, centres: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each band's position, height, width and area, and its two limits."""
    valleys, borders = find_peaks(-y)[0], []
    for left, right in pairwise(centres):
        between = valleys[(left < x[valleys]) & (x[valleys] < right)]
        borders.append(x[between[y[between].argmin()]] if len(between) else (left + right) / 2)
    starts = np.maximum([x[0], *borders], centres - reach)
    limits = np.column_stack([starts, np.minimum([*borders, x[-1]], centres + reach)])
    rows = []
    for start, end in limits:
        own = np.concatenate([[start], x[(start < x) & (x < end)], [end]])
        values = np.interp(own, x, y)
        area, height = trapezoid(values, own), values.max()
        if not area > 0:
            raise ValueError(f"there is no band from {start:g} to {end:g} cm^-1: leave it out")
        position = trapezoid(own * values**2, own) / trapezoid(values**2, own)
        rows.append([position, height, GAUSSIAN_FWHM * area / (height * np.sqrt(2 * np.pi)), area])
    return np.array(rows), limits
