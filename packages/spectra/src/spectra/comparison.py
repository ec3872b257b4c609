"""Two spectra side by side: how alike they are, and how their peaks differ."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d, percentile_filter
from scipy.optimize import linear_sum_assignment

from .peaks.table import QUANTITIES, fit_peaks
from .spectrum import crop, make_spectrum, resample, standard_error, to_absorbance
from .trajectories.scatter import Scatter, blurred
from .units import ABSOLUTE, positive


@dataclass(frozen=True)
class Comparison:
    """The result of ``compare``. Each difference is the spectrum's value minus the reference's."""

    similarity: float  # 1 for equal shapes, 0 for spectra with no band in common
    matches: xr.Dataset  # over "peak": each quantity, reference_<quantity>, <quantity>_difference
    unmatched: xr.Dataset  # peaks found only in the spectrum
    missing: xr.Dataset  # peaks found only in the reference
    spectrum: xr.DataArray  # the two spectra as they were compared, on one grid and one scale
    reference: xr.DataArray
    reference_scale: float  # what the reference was multiplied by; 1 if both are absolute

    @property
    def position_mae(self) -> float:
        """The mean absolute error of the matched positions in cm^-1, or NaN with no match."""
        shifts = np.abs(self.matches.position_difference.values)
        return float(shifts.mean()) if len(shifts) else np.nan


def compare(
    spectrum: xr.DataArray,
    reference: xr.DataArray,
    *,
    within: tuple[float, float] | None = None,
    tolerance: float = 100.0,
    smoothing: float = 0.0,
    threshold: float = 0.02,
) -> Comparison:
    """Match the Voigt peaks of two spectra, and score their similarity where they overlap.

    The score is the cosine similarity, integral(a b) / sqrt(integral(a^2) integral(b^2)).
    Wavenumbers are never scaled. Transmittance is converted to absorbance, and a baseline is
    subtracted from a spectrum that is not in absolute units. Unless both have the same absolute
    units, the reference is scaled to the spectrum's area, so heights and areas are relative.

    Args:
        spectrum: the spectrum to assess.
        reference: the spectrum to compare it with.
        within: compare only between these two wavenumbers.
        tolerance: the largest distance between two matched peaks, in cm^-1.
        smoothing: the full width in cm^-1 of a Gaussian that first broadens both spectra. This
            merges fine structure, and makes the score tolerant of shifts of about that size.
        threshold: the least height of a peak, as a fraction of the tallest.
    """
    positive("tolerance", tolerance)
    if smoothing:
        positive("smoothing", smoothing)
    pair = [crop(to_absorbance(each), within) for each in (spectrum, reference)]
    axes = [each.wavenumber.values for each in pair]
    low, high = max(x[0] for x in axes), min(x[-1] for x in axes)
    step = max(min(np.median(np.diff(x)) for x in axes), (high - low) / 50_000)
    if high - low < 8 * step:
        ranges = " and ".join(f"{x[0]:g} to {x[-1]:g}" for x in axes)
        raise ValueError(f"the spectra do not overlap: they cover {ranges} cm^-1")
    edges = np.linspace(low, high, round((high - low) / step) + 1)
    a, b = (_prepared(each, edges, smoothing) for each in pair)
    if not (a.sum() > 0 and b.sum() > 0):
        raise ValueError(f"one spectrum has no intensity from {low:g} to {high:g} cm^-1")
    units = a.attrs["units"]
    scale = 1.0 if units == b.attrs["units"] and units in ABSOLUTE else float(a.sum() / b.sum())
    b = b.copy(data=scale * b.values).assign_attrs(units=units)
    if "standard_error" in b.coords:
        b["standard_error"] = scale * b["standard_error"]
    similarity = a.values @ b.values / np.linalg.norm(a.values) / np.linalg.norm(b.values)
    ours, theirs = (fit_peaks(each, threshold=threshold, baseline="none") for each in (a, b))
    i, j = _match(ours, theirs, tolerance)
    return Comparison(
        float(min(similarity, 1.0)),
        _differences(ours.isel(peak=i), theirs.isel(peak=j)),
        ours.drop_isel(peak=i),
        theirs.drop_isel(peak=j),
        a,
        b,
        scale,
    )


def _prepared(spectrum: xr.DataArray, edges: np.ndarray, smoothing: float) -> xr.DataArray:
    """The spectrum resampled into these bins, smoothed, and without any baseline."""
    x, step, units = spectrum.wavenumber.values, edges[1] - edges[0], spectrum.attrs["units"]
    centres, error, scatter = (
        (edges[1:] + edges[:-1]) / 2,
        standard_error(spectrum),
        Scatter.of(spectrum),
    )

    def smoothed(y: np.ndarray) -> np.ndarray:
        return blurred(centres, resample(x, y, edges), smoothing)

    y = resample(x, spectrum.values, edges)
    y = blurred(centres, y if units in ABSOLUTE else y - _baseline(y, step), smoothing)
    if error is None or scatter is None:
        return make_spectrum(centres, y, units, None if error is None else smoothed(error))
    parts = np.array([smoothed(part) for part in scatter.spectra(x, spectrum.values)])
    scatter = Scatter.between(centres, y, parts, scatter.blur)
    resolution = float(np.hypot(spectrum.attrs.get("resolution", step), smoothing))
    error = y * scatter.relative_error(resolution)
    return make_spectrum(centres, y, units, error, scatter, resolution=resolution)


def _baseline(y: np.ndarray, step: float) -> np.ndarray:
    """The smoothed tenth percentile over 1000 cm^-1, which is wider than a group of bands."""
    points = int(min(1000 / step, len(y))) | 1
    return gaussian_filter1d(percentile_filter(y, 10, points), points / 8)


def _match(ours: xr.Dataset, theirs: xr.Dataset, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair peaks so that the most area is shared, counting a pair less the further apart it is.

    Matching by distance alone would pair a strong, shifted band with the closest weak one.
    """
    distance = np.abs(ours.position.values[:, None] - theirs.position.values) / tolerance
    shared = np.minimum(ours.area.values[:, None], theirs.area.values)
    i, j = linear_sum_assignment(shared * (1 - distance**2).clip(min=0), maximize=True)
    close = distance[i, j] < 1
    return i[close], j[close]


def _differences(ours: xr.Dataset, theirs: xr.Dataset) -> xr.Dataset:
    """A table of the matched peaks' quantities and their differences, with errors."""
    columns = {}
    for name in QUANTITIES:
        (a, da), (b, db) = ((t[name].values, t[f"{name}_error"].values) for t in (ours, theirs))
        for label, value, error in [
            (name, a, da),
            (f"reference_{name}", b, db),
            (f"{name}_difference", a - b, np.hypot(da, db)),
        ]:
            columns[label] = ("peak", value, ours[name].attrs)
            columns[f"{label}_error"] = ("peak", error, ours[name].attrs)
    return xr.Dataset(columns, {"peak": np.arange(ours.sizes["peak"])})
