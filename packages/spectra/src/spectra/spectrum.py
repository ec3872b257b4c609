"""What a spectrum is: a DataArray over ascending ``wavenumber``, with a ``units`` attribute."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from .trajectories.scatter import Scatter
from .units import ABSOLUTE

ARBITRARY = "arbitrary units"
_FRACTIONS = ("transmittance", "reflectance")
_OPAQUE = 1e-4  # the least transmittance used; saturated bands are recorded as zero or just below


def make_spectrum(
    wavenumber: np.ndarray,
    values: np.ndarray,
    units: str,
    error: np.ndarray | None = None,
    scatter: Scatter | None = None,
    **attrs: object,
) -> xr.DataArray:
    """A spectrum as a DataArray, in ascending order of wavenumber."""
    order = np.argsort(wavenumber, kind="stable")
    coords: dict[str, tuple] = {"wavenumber": ("wavenumber", wavenumber[order], {"units": "cm^-1"})}
    if error is not None:
        coords["standard_error"] = ("wavenumber", error[order], {"units": units})
    if scatter is not None:
        coords |= replace(scatter, ratios=scatter.ratios[:, order]).coords()
    return xr.DataArray(
        values[order], coords, "wavenumber", name="intensity", attrs={"units": units, **attrs}
    )


def with_jackknife(whole: xr.DataArray, without: Sequence[xr.DataArray]) -> xr.DataArray:
    """The spectrum ``whole``, with errors from the same analysis ``without`` each part of the data.

    Use it where the parts cannot be analysed alone. The errors carry over to the bands' areas.
    """
    rest = np.array(without, float)
    if rest.shape[1:] != whole.shape or len(rest) < 2:
        raise ValueError("a jackknife needs at least two spectra, on the wavenumbers of the whole")
    deviations = (len(rest) - 1) * (rest.mean(axis=0) - rest)
    error = deviations.std(axis=0, ddof=1) / len(rest) ** 0.5
    scatter = Scatter(1 + deviations / whole.values.clip(1e-12))
    return make_spectrum(
        whole.wavenumber.values, whole.values, error=error, scatter=scatter, **whole.attrs
    )


def checked(spectrum: xr.DataArray) -> xr.DataArray:
    """A user's spectrum in ascending order and with units. An invalid one raises a ValueError."""
    if not (
        isinstance(spectrum, xr.DataArray)
        and spectrum.dims == ("wavenumber",)
        and "wavenumber" in spectrum.coords
    ):
        raise ValueError("a spectrum must be a DataArray over the one coordinate 'wavenumber'")
    if spectrum.size < 2:
        raise ValueError(f"a spectrum needs at least 2 points, got {spectrum.size}")
    if not (np.isfinite(spectrum.values).all() and np.isfinite(spectrum.wavenumber.values).all()):
        raise ValueError("the spectrum holds NaN or infinity")
    if not (np.diff(spectrum.wavenumber.values) > 0).all():
        spectrum = spectrum.sortby("wavenumber")
    x = spectrum.wavenumber.values
    if (repeated := np.diff(x) == 0).any():
        raise ValueError(f"the wavenumber {x[repeated.argmax()]:g} occurs more than once")
    return spectrum.assign_attrs(units=spectrum.attrs.get("units", ARBITRARY))


def standard_error(spectrum: xr.DataArray) -> np.ndarray | None:
    """The error band of a mean over replicas or blocks, if the spectrum has one."""
    return spectrum["standard_error"].values if "standard_error" in spectrum.coords else None


def points_down(y: np.ndarray) -> bool:
    """Whether the bands of ``y`` are dips below its baseline, as in transmittance.

    A baseline runs along the spectrum's convex hull: its lower side or, for dips, its upper one.
    """
    groups = min(len(y), 400)  # averaged, to lower the noise
    starts = np.arange(groups) * len(y) // groups
    y = np.add.reduceat(y.astype(float), starts) / np.diff(starts, append=len(y))
    above, below = _above_hull(y), _above_hull(-y)
    has_dip = below.max() > 0.3 * above.max() + 1e-9 * np.abs(y).max()
    # Values whose maximum is a little below 1 or 100 look like transmittance, and need less proof.
    odds = 1 if y.min() >= 0 and (0.6 < y.max() < 1.05 or 60 < y.max() < 105) else 2
    return bool(groups >= 8 and has_dip and np.median(above) > odds * np.median(below))


def _above_hull(y: np.ndarray) -> np.ndarray:
    """How far evenly spaced values lie above their lower convex hull."""
    from scipy.optimize import isotonic_regression  # slow to import

    slopes = isotonic_regression(np.diff(y)).x
    return y - y[0] - np.append(0, slopes.cumsum())


def is_unlabelled_transmittance(spectrum: xr.DataArray) -> bool:
    """Whether a checked spectrum has no unit that is known here, and its bands point down."""
    known = spectrum.attrs["units"] in (*ABSOLUTE, *_FRACTIONS, "absorbance", "kubelka-munk")
    return not known and "standard_error" not in spectrum.coords and points_down(spectrum.values)


def to_absorbance(spectrum: xr.DataArray) -> xr.DataArray:
    """Transmittance as -log10 T and reflectance as -log10 R, each at most 4.

    A spectrum in no known unit is taken as transmittance if its bands point down. Any other is
    returned unchanged. Files rarely say whether values are in percent, so they are taken to be if
    any exceeds 2.
    """
    spectrum = checked(spectrum)
    if spectrum.attrs["units"] not in _FRACTIONS:
        if not is_unlabelled_transmittance(spectrum):
            return spectrum
        if spectrum.values.min() < -0.1 * spectrum.values.max():
            raise ValueError(
                "the bands point down, but transmittance cannot be so far below zero: change the "
                "sign, or give y_unit absorbance to take the values as they are"
            )
    fraction = spectrum.values / (100 if spectrum.values.max() > 2 else 1)
    absorbance = spectrum.copy(data=-np.log10(fraction.clip(min=_OPAQUE)))
    return absorbance.drop_vars("standard_error", errors="ignore").assign_attrs(units="absorbance")


def crop(spectrum: xr.DataArray, within: tuple[float, float] | None) -> xr.DataArray:
    """The part of a checked spectrum between two wavenumbers."""
    part = spectrum if within is None else spectrum.sel(wavenumber=slice(*sorted(within)))
    if part.size < 8:
        x = spectrum.wavenumber.values
        raise ValueError(
            f"too few points: {part.size} in the range, but at least 8 are needed "
            f"(the spectrum runs from {x[0]:g} to {x[-1]:g} cm^-1)"
        )
    return part


def resample(x: np.ndarray, y: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of y(x) between successive ``edges``, so that narrow lines keep their areas."""
    knots = np.union1d(x, edges)
    values = np.interp(knots, x, y)
    area = np.concatenate([[0], np.cumsum(np.diff(knots) * (values[1:] + values[:-1]) / 2)])
    return np.diff(np.interp(edges, knots, area)) / np.diff(edges)
