"""A table of a spectrum's bands, from a fit of overlapping Voigt profiles."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..spectrum import crop, to_absorbance
from ..units import ABSOLUTE
from . import errors as peak_errors
from . import voigt
from .curve import Curve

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
    """Fit a sum of Voigt profiles, and return a Dataset over ``peak`` in order of position.

    It holds ``position``, ``height``, ``width`` (full, at half maximum) and ``area``, each with
    a standard error (``position_error`` and so on); ``gaussian_width`` and ``lorentzian_width``;
    and the fitted baseline under each peak's centre. Transmittance and reflectance are fitted as
    absorbance.

    For a spectrum from dynamics, the errors come from the scatter between its replicas, or between
    blocks of its one trajectory. A peak that cannot be told from noise or from its neighbours is
    not listed, unless ``positions`` asks for it.

    Args:
        spectrum: a DataArray over ``wavenumber``.
        positions: initial positions of the peaks, in cm^-1; by default the maxima and shoulders.
            Other maxima are fitted too, so that they do not distort these, but are not listed.
        widths: the initial widths that go with ``positions``.
        within: fit only between these two wavenumbers.
        threshold: the least height of a peak found automatically, as a fraction of the tallest.
        max_peaks: the largest number of peaks to find automatically; the most prominent are kept.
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
        raise ValueError("widths apply only together with positions: give both")
    terms = _BASELINE_TERMS[baseline]
    offset = float(spectrum.min()) if terms else 0.0
    scale = float(np.abs(spectrum.values - offset).max()) or 1.0
    curve = Curve.of(spectrum, offset, scale)
    bands = maxima = curve.maxima(threshold)[:max_peaks]
    if positions is not None:
        chosen = _bands_at_positions(curve.x, curve.y, bands, positions, widths)
        reach = np.maximum(voigt.widths(bands)[:, None], voigt.widths(chosen))
        others = (np.abs(bands[:, 1:2] - chosen[:, 1]) > 0.75 * reach).all(axis=1)
        bands = np.vstack([chosen, bands[others]])
    if len(bands) and bands.size + terms >= len(curve.x):
        raise ValueError(
            f"too few points: {len(curve.x)} cannot determine {len(bands)} peaks. Fit a wider range"
        )
    if len(bands):
        curve = curve.downsampled(voigt.widths(bands).min())
        rough = voigt.fit(curve.x, curve.y, bands, terms, curve.narrowest, tolerance=1e-3)
        bands = rough.bands
        if positions is None:
            bands = curve.with_shoulders(rough, threshold, max_peaks)
    count = 0 if positions is None else len(chosen)
    bands, errors, under = _final_fit(curve, bands, terms, maxima, threshold, count)
    errors = errors * [1, scale, 1, scale]
    return band_table(bands * [scale, 1, 1, 1], errors, offset + scale * under, units)


def _final_fit(
    curve: Curve, bands: np.ndarray, terms: int, maxima: np.ndarray, threshold: float, chosen: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The final fit: the bands to list, their errors, and the baseline under each.

    The first ``chosen`` bands are those that the user asked for, and only they are listed. If
    ``chosen`` is 0, all resolved bands are listed.
    """
    parts = 0 if curve.parts is None else len(curve.parts)
    while len(bands):
        result = voigt.fit(curve.x, curve.y, bands, terms, curve.narrowest)
        bands, errors = result.bands, curve.errors(result)
        if chosen:
            bands, errors = bands[:chosen], errors[:chosen]
        else:
            position, width = bands[:, 1], voigt.widths(bands)
            inside = np.minimum(position - curve.x[0], curve.x[-1] - position) > 0.01 * width
            inside &= width < np.ptp(curve.x)  # anything wider is a background
            listed = inside & (voigt.heights(bands) > threshold / 2)
            distance = np.abs(position[:, None] - maxima[:, 1])
            reach = np.maximum(width[:, None], voigt.widths(maxima)) / 2
            at_maximum = ((distance == distance.min(axis=0)) & (distance < reach)).any(axis=1)
            # A maximum of a measured spectrum is always kept, however poorly a profile fits it.
            certain = at_maximum & (not curve.error.any())
            dropped = listed & ~certain & peak_errors.unresolved(bands, errors, at_maximum, parts)
            if dropped.any():
                bands = bands[~dropped]  # in the next fit, their neighbours take their area
                continue
            errors[certain, 0] = np.minimum(errors[:, 0], width / 2)[certain]
            listed &= errors[:, 0] < np.maximum(width, curve.blur)
            bands, errors = peak_errors.merge_split_lines(
                bands[listed], errors[listed], curve.blur / 10
            )
        return bands, errors, np.interp(bands[:, 1], curve.x, result.baseline)
    return bands, np.empty((0, 4)), np.empty(0)


def checked_positions(x: np.ndarray, positions: Sequence[float]) -> np.ndarray:
    """The user's ``positions``, if they differ and lie among the wavenumbers ``x``."""
    at = np.atleast_1d(np.asarray(positions, dtype=float))
    if at.ndim != 1 or not 1 <= len(at) <= MAX_PEAKS or len(np.unique(at)) < len(at):
        raise ValueError(f"positions must be 1 to {MAX_PEAKS} different wavenumbers")
    if not (inside := (at >= x[0]) & (at <= x[-1])).all():
        raise ValueError(
            f"position {at[~inside][0]:g} is outside the spectrum, {x[0]:g} to {x[-1]:g} cm^-1"
        )
    return at


def _bands_at_positions(
    x: np.ndarray,
    y: np.ndarray,
    found: np.ndarray,
    positions: Sequence[float],
    widths: Sequence[float] | float | None,
) -> np.ndarray:
    """Bands at the user's positions, by default as wide as the nearest maximum."""
    at = checked_positions(x, positions)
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


def band_table(
    bands: np.ndarray, errors: np.ndarray, baseline: np.ndarray, units: str
) -> xr.Dataset:
    """The Dataset of ``fit_peaks``, in order of position."""
    area_units = units.removesuffix(" per cm^-1") if units in ABSOLUTE else f"{units} x cm^-1"
    columns: dict[str, tuple[np.ndarray, str]] = {}
    for name, unit, value, error in zip(
        QUANTITIES,
        ("cm^-1", units, "cm^-1", area_units),
        peak_errors.quantities(bands).T,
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
