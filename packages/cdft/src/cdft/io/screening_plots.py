"""The picture of a screening: each structure's performance against the size of its pores."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plots import panels
from .quantities import axis_label


def plot_screening(result: xr.Dataset, ax: Axes, along: str = "largest_diameter") -> Axes:
    """Draw the selectivity, or else the working capacity or the loading, coloured by the heat."""
    top = result.isel({axis: -(axis == "pressure") for axis in result.dims if axis != "structure"})
    merit = next(top[n] for n in ("selectivity", "working_capacity", "absolute") if n in top)
    dots = ax.scatter(top[along], merit, 18, top.henry_heat, linewidths=0)
    ax.figure.colorbar(dots, ax=ax, label=axis_label(top.henry_heat.rename("heat_at_zero_loading")))
    ax.set(xlabel=axis_label(top[along]), ylabel=axis_label(merit))
    return ax


def screening_figure(result: xr.Dataset) -> Figure:
    figure, axes = panels(2)
    for ax, along in zip(axes, ("largest_diameter", "pore_volume"), strict=True):
        plot_screening(result, ax, along)
    return figure
