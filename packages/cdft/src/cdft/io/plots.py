"""The figures that the commands write, composed from `cdft.plots` and drawn without a display."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plots import (
    plot_curves,
    plot_density,
    plot_isotherm,
    plot_phase_diagram,
    plot_profile,
    plot_screening,
)

_PANEL = 4.4, 3.7  # in inches
_HIGHEST_POTENTIAL = 5.0  # in epsilon; walls rise far past the range that matters


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` empty panels in a row."""
    figure = Figure((_PANEL[0] * count + (count == 1), _PANEL[1]), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def curves_figure(*curves: xr.DataArray) -> Figure:
    """One panel for each array, along its last axis. Other axes give several lines."""
    figure, axes = panels(len(curves))
    for ax, values in zip(axes, curves, strict=True):
        plot_curves(values, ax)
    return figure


def isotherm_figure(result: xr.Dataset) -> Figure:
    """The loadings of an `isotherm`, or of a `gas_isotherm` with its selectivity and heat."""
    known = "absolute", "particles", "selectivity" if "selectivity" in result else "excess", "heat"
    names = [name for name in known if name in result and result[name].notnull().any()]
    figure, axes = panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        plot_isotherm(result, ax, quantity=name).set_title("")  # the figure gets one title
    return figure


def screening_figure(result: xr.Dataset) -> Figure:
    """Each structure's performance against the size of its pores, and against their volume."""
    figure, axes = panels(2)
    for ax, along in zip(axes, ("largest_diameter", "pore_volume"), strict=True):
        plot_screening(result, ax, along=along)
    return figure


def phases_figure(result: xr.Dataset) -> Figure:
    """The phase diagram, and the vapour pressure up to the critical point."""
    figure, (left, right) = panels(2)
    plot_phase_diagram(result, left)
    plot_curves(result.pressure.sortby("temperature").rename("vapour_pressure"), right)
    if "temperature" in result.attrs:
        right.plot(result.attrs["temperature"], result.attrs["pressure"], "k*", markersize=9)
    right.set_yscale("log")
    return figure


def density_figure(density: xr.DataArray, potential: xr.DataArray | None = None) -> Figure:
    """A plane through the ``density`` and a profile, or for a planar system only profiles."""
    varying = varying_axes(density)
    if len(varying) > 1:
        figure, (left, right) = panels(2)
        plot_density(density, left, normal=next((a for a in "xy" if a not in varying), "z"))
        plot_profile(density, right, along=varying[0])
        return figure
    figure, axes = panels(1 if potential is None else 2)
    plot_profile(density, axes[0], along=varying[0])
    if potential is not None:
        line = planar_profile(potential, varying[0])
        plot_curves(line.where(np.isfinite(line)), axes[1])
        bottom, top = float(line.min()), float(line.min()) + _HIGHEST_POTENTIAL
        if line.max() > 2 * max(top, _HIGHEST_POTENTIAL):
            axes[1].set_ylim(bottom - 0.3, max(top, 1))
    return figure


def varying_axes(density: xr.DataArray) -> list[str]:
    """The axes along which a density is not uniform, or just x if it is uniform along all."""
    limit = 1e-3 * float(density.max())
    return [a for a in "xyz" if (density.max(a) - density.min(a)).max() > limit] or ["x"]


def planar_profile(field: xr.DataArray, along: str) -> xr.DataArray:
    """A field that varies only ``along`` one axis, without the other two."""
    return field.isel({axis: 0 for axis in "xyz" if axis != along}, drop=True)
