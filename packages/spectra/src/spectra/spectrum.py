"""What a spectrum is: a DataArray over ascending ``wavenumber``, with a ``units`` attribute."""

import numpy as np
import xarray as xr

ARBITRARY = "arbitrary units"
_OPAQUE = 1e-4  # saturated bands are recorded as zero, or just below


def make_spectrum(
    wavenumber: np.ndarray,
    values: np.ndarray,
    units: str,
    error: np.ndarray | None = None,
    **attrs: object,
) -> xr.DataArray:
    """Label ``values``, in ascending order of wavenumber."""
    order = np.argsort(wavenumber, kind="stable")
    coords = {"wavenumber": ("wavenumber", wavenumber[order], {"units": "cm^-1"})}
    if error is not None:
        coords["standard_error"] = ("wavenumber", error[order], {"units": units})
    return xr.DataArray(
        values[order], coords, "wavenumber", name="intensity", attrs={"units": units, **attrs}
    )


def checked(spectrum: xr.DataArray) -> xr.DataArray:
    """A user's spectrum, ascending and with units, or an error that says what is wrong."""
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
    spectrum = spectrum.sortby("wavenumber")
    x = spectrum.wavenumber.values
    if (repeated := np.diff(x) == 0).any():
        raise ValueError(f"the wavenumber {x[repeated.argmax()]:g} occurs more than once")
    return spectrum.assign_attrs(units=spectrum.attrs.get("units", ARBITRARY))


def standard_error(spectrum: xr.DataArray) -> np.ndarray | None:
    """The error band of a mean over replicas, if the spectrum has one."""
    return spectrum["standard_error"].values if "standard_error" in spectrum.coords else None


def to_absorbance(spectrum: xr.DataArray) -> xr.DataArray:
    """Transmittance as -log10 T, at most 4. Any other spectrum is returned as it is.

    Files rarely say whether transmittance is in percent: it is taken so if it passes 2.
    """
    spectrum = checked(spectrum)
    if spectrum.attrs["units"] != "transmittance":
        return spectrum
    fraction = spectrum.values / (100 if spectrum.values.max() > 2 else 1)
    absorbance = spectrum.copy(data=-np.log10(fraction.clip(min=_OPAQUE)))
    return absorbance.drop_vars("standard_error", errors="ignore").assign_attrs(units="absorbance")


def crop(spectrum: xr.DataArray, within: tuple[float, float] | None) -> xr.DataArray:
    """The part of a checked spectrum between two wavenumbers."""
    part = spectrum if within is None else spectrum.sel(wavenumber=slice(*sorted(within)))
    if part.size < 8:
        x = spectrum.wavenumber.values
        raise ValueError(
            f"too few points: {part.size} in the range, and 8 is the least "
            f"(the spectrum runs from {x[0]:g} to {x[-1]:g} cm^-1)"
        )
    return part


def resample(x: np.ndarray, y: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of y(x) between successive ``edges``, so that narrow lines keep their areas."""
    knots = np.union1d(x, edges)
    values = np.interp(knots, x, y)
    area = np.concatenate([[0], np.cumsum(np.diff(knots) * (values[1:] + values[:-1]) / 2)])
    return np.diff(np.interp(edges, knots, area)) / np.diff(edges)
