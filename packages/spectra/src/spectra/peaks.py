"""A table of a spectrum's bands, from a fit of overlapping Voigt profiles."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d

from . import voigt
from .peak_search import add_shoulders, maxima, point_noise
from .spectrum import crop, resample, standard_error, to_absorbance
from .units import ABSOLUTE

MAX_PEAKS = 100
_BASELINE_TERMS = {"none": 0, "constant": 1, "linear": 2}
QUANTITIES = ("position", "height", "width", "area")


def fit_peaks(
    spectrum: xr.DataArray,
    positions: Sequence[float] | None = None,
    *,
    widths: Sequence[float] | float | None = None,
    within: tuple[float, float] | None = None,
    threshold: float = 0.02,
    max_peaks: int = 20,
    baseline: str | None = None,
) -> xr.Dataset:
    """Fit Voigt profiles, and give a Dataset over ``peak`` in order of position.

    It holds ``position``, ``height``, ``width`` (full, at half maximum) and ``area``, each with
    a standard error (``position_error`` and so on); ``gaussian_width`` and ``lorentzian_width``;
    and the fitted baseline under each peak's centre. Transmittance is fitted as absorbance.

    Args:
        spectrum: a DataArray over ``wavenumber``.
        positions: where to start the peaks, in cm^-1. By default at maxima and shoulders.
            Other maxima are fitted too, so that they do not bend these, but are not listed.
        widths: the starting widths that go with ``positions``.
        within: fit only between these two wavenumbers.
        threshold: the least height of a peak found automatically, as a part of the tallest.
        max_peaks: the most to find automatically; the most prominent are kept.
        baseline: "none", "constant" or "linear". By default none under a spectrum in absolute
            units, and linear under any other.
    """
    spectrum = crop(to_absorbance(spectrum), within)
    units = spectrum.attrs["units"]
    baseline = baseline or ("none" if units in ABSOLUTE else "linear")
    if baseline not in _BASELINE_TERMS:
        raise ValueError(f"baseline must be none, constant or linear; got {baseline!r}")
    if not 0 < threshold < 1:
        raise ValueError(f"threshold must lie between 0 and 1, got {threshold}")
    if not 1 <= max_peaks <= MAX_PEAKS:
        raise ValueError(f"max_peaks must be from 1 to {MAX_PEAKS}, got {max_peaks}")
    if widths is not None and positions is None:
        raise ValueError("widths go with positions: give both")
    terms = _BASELINE_TERMS[baseline]
    full_x = spectrum.wavenumber.values.astype(float)
    offset = float(spectrum.min()) if terms else 0.0
    scale = float(np.abs(spectrum.values - offset).max()) or 1.0
    full_y = (spectrum.values.astype(float) - offset) / scale
    band = standard_error(spectrum)
    band = np.zeros(len(full_x)) if band is None else band / scale

    bands = maxima(full_x, full_y, point_noise(full_y), band, threshold)[:max_peaks]
    if positions is not None:
        chosen = _starts(full_x, full_y, bands, positions, widths)
        reach = np.maximum(voigt.widths(bands)[:, None], voigt.widths(chosen))
        others = (np.abs(bands[:, 1:2] - chosen[:, 1]) > 0.75 * reach).all(axis=1)
        bands = np.vstack([chosen, bands[others]])
    if not len(bands):
        return _table(bands, np.empty((0, 4)), np.empty(0), units)
    if bands.size + terms >= len(full_x):
        raise ValueError(f"too few points: {len(full_x)} cannot fix {len(bands)} peaks")

    x, y, noise = _thinned(full_x, full_y, bands)
    narrowest = 0.5 * spectrum.attrs.get("resolution", 0.0)
    result = voigt.fit(x, y, bands, terms, narrowest, tolerance=1e-3)
    band = np.interp(x, full_x, band)
    bands = result.bands
    if positions is None:
        floor = np.maximum(threshold / 8, band / 2)
        bands = add_shoulders(x, result, noise, floor, narrowest, max_peaks)
        bands = bands[voigt.heights(bands) > threshold / 2]
    result = voigt.fit(x, y, bands, terms, narrowest)

    if positions is None:
        centre = result.bands[:, 1]
        inside = np.minimum(centre - x[0], x[-1] - centre) > 0.01 * voigt.widths(result.bands)
        listed = inside & (voigt.heights(result.bands) > threshold / 2)
    else:
        listed = np.arange(len(bands)) < len(chosen)
    bands = result.bands[listed] * [scale, 1, 1, 1]
    errors = _errors(x, result, band)[listed] * [1, scale, 1, scale]
    under = offset + scale * np.interp(bands[:, 1], x, result.baseline)
    return _table(bands, errors, under, units)


def _starts(
    x: np.ndarray,
    y: np.ndarray,
    found: np.ndarray,
    positions: Sequence[float],
    widths: Sequence[float] | float | None,
) -> np.ndarray:
    """Bands at the user's positions, by default as wide as the nearest maximum."""
    at = np.atleast_1d(np.asarray(positions, dtype=float))
    if at.ndim != 1 or not 1 <= len(at) <= MAX_PEAKS or len(np.unique(at)) < len(at):
        raise ValueError(f"positions must be 1 to {MAX_PEAKS} different wavenumbers")
    if not (inside := (at >= x[0]) & (at <= x[-1])).all():
        raise ValueError(
            f"position {at[~inside][0]:g} is outside the spectrum, {x[0]:g} to {x[-1]:g} cm^-1"
        )
    if widths is not None:
        width = np.atleast_1d(np.asarray(widths, dtype=float))
        if width.shape not in ((1,), at.shape) or not ((width > 0) & (width < np.inf)).all():
            raise ValueError("widths must be one positive number, or one for each position")
    elif len(found):
        distance = np.abs(found[:, 1:2] - at)
        width = 0.8 * voigt.widths(found)[distance.argmin(axis=0)]
        width = np.maximum(width, np.minimum(distance.min(axis=0), 10))
    else:
        width = np.array([np.ptp(x) / 20])
    return voigt.guess(at, 0.7 * np.interp(at, x, y).clip(min=0.01), width + np.zeros(len(at)))


def _thinned(
    x: np.ndarray, y: np.ndarray, bands: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fewer points where the data far oversample the bands, and the noise of each."""
    noise = point_noise(y)
    width = voigt.widths(bands).min()
    count = max(int(12 * np.ptp(x) / width), 400)
    if 2 * count > len(x):
        return x, y, noise
    edges = np.linspace(x[0], x[-1], count + 1)
    centres, means = (edges[1:] + edges[:-1]) / 2, resample(x, y, edges)
    means[1:-1] -= np.diff(means, 2) / 24  # from bin means back to values at the centres
    return centres, means, noise * np.sqrt(count / len(x))


def _errors(x: np.ndarray, result: voigt.Fit, band: np.ndarray) -> np.ndarray:
    """Standard errors of position, height, width and area, (band, 4).

    The misfit is treated as noise whose size varies along the spectrum, and which is
    correlated between neighbouring points (a sandwich estimate). The spread between replicas,
    ``band``, raises and lowers a peak as a whole, so it adds to height and area.
    """
    bands, r, jacobian = result.bands, result.residual, result.jacobian
    if not len(bands):
        return np.empty((0, 4))
    correlation = np.array([r[k:] @ r[: len(r) - k] for k in range(min(len(r) // 4, 200) + 1)])
    lasting = np.cumprod(correlation > 0.1 * correlation[0], dtype=bool)
    length = max(1.0, 2 * correlation[lasting].sum() / (correlation[0] or 1.0) - 1)
    points = np.median(voigt.widths(bands)) / np.median(np.diff(x))
    variance = gaussian_filter1d(r**2, max(points, 10.0)) * length
    variance *= len(x) / max(1, len(x) - jacobian.shape[1])
    norm = np.linalg.norm(jacobian, axis=0).clip(min=1e-300)
    response = np.linalg.pinv(jacobian / norm, rtol=1e-10) / norm[:, None]
    response = response[: bands.size].reshape(len(bands), 4, len(x))

    steps = 1e-6 * np.abs(bands) + 1e-9
    slopes = [
        (_quantities(bands + steps * axis) - _quantities(bands)) / (steps @ axis)[:, None]
        for axis in np.eye(4)
    ]
    squared = np.einsum("pbq,bpx->bqx", np.array(slopes), response) ** 2 @ variance
    shapes = voigt.profiles(x, bands)[:, 0]
    relative = shapes @ band / (shapes @ voigt.total(x, bands)).clip(min=1e-300)
    return np.sqrt(squared + (_quantities(bands) * relative[:, None] * [0, 1, 0, 1]) ** 2)


def _quantities(bands: np.ndarray) -> np.ndarray:
    return np.column_stack([bands[:, 1], voigt.heights(bands), voigt.widths(bands), bands[:, 0]])


def _table(bands: np.ndarray, errors: np.ndarray, baseline: np.ndarray, units: str) -> xr.Dataset:
    area_units = units.removesuffix(" per cm^-1") if units in ABSOLUTE else f"{units} x cm^-1"
    columns: dict[str, tuple[np.ndarray, str]] = {}
    for name, unit, value, error in zip(
        QUANTITIES,
        ("cm^-1", units, "cm^-1", area_units),
        _quantities(bands).T,
        errors.T,
        strict=True,
    ):
        columns |= {name: (value, unit), f"{name}_error": (error, unit)}
    columns["gaussian_width"] = (voigt.GAUSSIAN_FWHM * np.sqrt(bands[:, 2]), "cm^-1")
    columns["lorentzian_width"] = (2 * bands[:, 3], "cm^-1")
    columns["baseline"] = (baseline, units)
    order = np.argsort(bands[:, 1])
    return xr.Dataset(
        {name: ("peak", value[order], {"units": unit}) for name, (value, unit) in columns.items()},
        {"peak": np.arange(len(bands))},
    )


def peak_curves(peaks: xr.Dataset, wavenumber: np.ndarray) -> np.ndarray:
    """Each fitted profile, without the baseline, (peak, wavenumber)."""
    variance = (peaks.gaussian_width / voigt.GAUSSIAN_FWHM) ** 2
    bands = np.column_stack([peaks.area, peaks.position, variance, peaks.lorentzian_width / 2])
    return bands[:, :1] * voigt.profiles(wavenumber, bands)[:, 0]
