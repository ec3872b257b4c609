"""The pore-size distribution of a solid, from its isotherm."""

import numpy as np
import xarray as xr

from sim_data.storage import PathLike

from ..io.isotherm_files import read_isotherm
from ..io.isotherm_units import gas_name
from .inversion import peaks
from .kernel_files import BRANCHES, find_kernel
from .measurement import Measurement, usable_points
from .replicates import replicated_fits
from .walls import SHAPES

_POOR_FIT, _NOTABLE = 0.05, 0.1


def pore_sizes(
    isotherm: xr.DataArray | PathLike,
    kernel: xr.Dataset | PathLike,
    *,
    branch: str = "equilibrium",
    gas: str | None = None,
    saturation_pressure: float | None = None,
) -> xr.Dataset:
    """Fit a sum of model pores' isotherms to a measured ``isotherm``: a file, or its loadings.

    An array has the axis ``pressure``, and is in mmol/g and p / p0 unless its ``units`` say
    otherwise. ``kernel`` is "carbon-slit" or "silica-cylinder", for nitrogen at 77 K or argon at
    87 K, or a `pore_kernel` or its folder. The ``branch`` "equilibrium" fits the desorption points
    where there are any; "adsorption" fits the adsorption points, with delayed condensation.
    ``gas`` and ``saturation_pressure`` (bar) supply what the isotherm does not state.

    Over ``width``, the result has the ``distribution`` dV/dw, the ``volume`` of each bin, and the
    ``cumulative_volume`` and ``cumulative_area``. Over ``pressure`` it has the ``measured``
    loadings and the ``fit``, and over ``peak`` each ``peak_width`` (its median pore width) and
    ``peak_volume``. The attributes include the ``pore_volume`` (cm^3/g), the ``surface_area`` with
    its part ``external_area`` (m^2/g), the relative ``rms_error`` of the fit, and ``notes`` on what
    was assumed. Each result has a standard deviation, whose name ends in ``_error``.
    """
    if branch not in BRANCHES:
        raise ValueError(f"the branch must be {' or '.join(BRANCHES)}, got {branch!r}")
    if not isinstance(isotherm, xr.DataArray):
        isotherm = read_isotherm(isotherm, gas=gas)
    named = {gas_name(name) for name in (gas, isotherm.attrs.get("gas")) if name}
    if not isinstance(kernel, xr.Dataset):
        kernel = find_kernel(kernel, min(named, default="nitrogen"))
    if others := named - {kernel.gas}:
        raise ValueError(
            f"the kernel is for {kernel.gas}, not {others.pop()}: use one gas for both"
        )
    points = usable_points(isotherm, kernel, branch, saturation_pressure)
    notes = [f"no gas is named, so {kernel.gas} was taken"] * (not named) + points.notes
    pores = _resolved(kernel.sel(branch=branch), points, notes)
    found = replicated_fits(pores, points)

    widths, parts = pores.width.values, peaks(found.solutions[0, :-1])
    scaled = found.factors * found.solutions
    volumes, external = scaled[:, :-1], scaled[:, -1]
    areas = 2000 * SHAPES[kernel.wall["shape"]] * volumes / widths
    # Where the kernel is moved, a peak moves out of its bins, but keeps its volume.
    unmoved = found.factors * found.unmoved
    in_peaks = np.array([unmoved[:, part].sum(1) for part in parts]).reshape(-1, len(unmoved)).T
    centres = _peak_widths(widths, found.solutions[:, :-1], parts)
    replicated = {
        "distribution": ("width", volumes / np.gradient(widths), "cm^3/g/nm"),
        "volume": ("width", volumes, "cm^3/g"),
        "cumulative_volume": ("width", volumes.cumsum(1), "cm^3/g"),
        "cumulative_area": ("width", areas.cumsum(1), "m^2/g"),
        "fit": ("pressure", found.loadings, "mmol/g"),
        "peak_width": ("peak", centres, "nm"),
        "peak_volume": ("peak", in_peaks, "cm^3/g"),
    }
    result = xr.Dataset(
        {"measured": ("pressure", points.loadings, {"units": "mmol/g"})},
        {
            "width": ("width", widths, {"units": "nm"}),
            "pressure": ("pressure", points.pressures, {"units": "p/p0"}),
        },
    )
    for name, (axis, values, unit) in replicated.items():
        result[name] = axis, values[0], {"units": unit}
        result[f"{name}_error"] = axis, values.std(0), {"units": unit}
    resolution = result.peak_width.values * np.log(widths[1] / widths[0])  # one bin
    result.peak_width_error.values = np.hypot(result.peak_width_error.values, resolution)
    totals = {
        "pore_volume": volumes.sum(1),
        "surface_area": areas.sum(1) + external,
        "external_area": external,
    }
    for name, values in totals.items():
        result.attrs |= {name: float(values[0]), f"{name}_error": float(values.std())}
    return result.assign_attrs(
        {name: kernel.attrs[name] for name in ("gas", "pores", "model")},
        solid=isotherm.attrs.get("solid", "unnamed"),
        temperature=isotherm.attrs.get("temperature", kernel.temperature),
        branch=branch,
        rms_error=found.misfit,
        smoothing=found.smoothing,
        notes=notes + _cautions(pores, volumes[0], found.misfit),
    )


def _resolved(kernel: xr.Dataset, points: Measurement, notes: list[str]) -> xr.Dataset:
    """The pores that fill within the measured pressures. Others cannot be told apart."""
    filling, widths = np.maximum.accumulate(kernel.filling_pressure.values), kernel.width.values
    first, stop = np.searchsorted(filling, points.pressures[[0, -1]], "right")
    first = max(first - 1, 0)
    if stop - first < 3:
        raise ValueError(
            f"hardly any pore of this kernel fills between p/p0 = {points.pressures[0]:.3g} and "
            f"{points.pressures[-1]:.3g}: check the unit of pressure, or measure a wider range"
        )
    if first:
        notes.append(
            f"pores below {widths[first]:.3g} nm are full from the start, and count as that wide"
        )
    notes.append(f"pores above {widths[stop - 1]:.3g} nm count as external area")
    return kernel.isel(width=slice(first, stop))


def _peak_widths(widths: np.ndarray, volumes: np.ndarray, parts: list[slice]) -> np.ndarray:
    """The median width of each peak, and in each replicate the width at that cumulative volume."""
    edges = np.append(widths, widths[-1] * widths[1] / widths[0]) * (widths[0] / widths[1]) ** 0.5
    totals = np.pad(volumes.cumsum(1), ((0, 0), (1, 0)))
    middles = [(totals[0, part.start] + totals[0, part.stop]) / 2 for part in parts]
    return np.array([np.interp(middles, total, edges) for total in totals])


def _cautions(pores: xr.Dataset, volumes: np.ndarray, misfit: float) -> list[str]:
    found = []
    if misfit > _POOR_FIT:
        found.append("the fit is poor: check that the solid has this kind of pore, and the units")
    for name, where in (
        ("frozen", "the full pore is denser than the model's range, and may be off by 10%"),
        ("simulated", "the functional had no result, and the kernel was simulated"),
    ):
        if (marked := pores[name].values @ volumes) > _NOTABLE * volumes.sum():
            found.append(f"for {marked / volumes.sum():.0%} of the volume, {where}")
    return found
