"""Plots of a pore-size distribution. Each function draws on the axes ``ax``, and returns them."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from ..io.conditions import Conditions


def plot_distribution(result: xr.Dataset, ax: Axes) -> Axes:
    """Draw dV / d log(w), whose areas are volumes on the logarithmic axis, with its uncertainty."""
    per_decade = np.log(10) * result.width
    values, errors = result.distribution * per_decade, result.distribution_error * per_decade
    return _over_width(ax, values, values - errors, values + errors, "dV / d log w (cm³/g)")


def plot_cumulative_volume(result: xr.Dataset, ax: Axes) -> Axes:
    """Draw the volume of the pores up to each width, with its uncertainty."""
    values, errors = result.cumulative_volume, result.cumulative_volume_error
    # The true curve never falls, so a bound at one width holds on one side of it too.
    low = np.maximum.accumulate((values - errors).values)
    high = np.minimum.accumulate((values + errors).values[::-1])[::-1]
    return _over_width(ax, values, low, high, "cumulative pore volume (cm³/g)")


def plot_fit(result: xr.Dataset, ax: Axes) -> Axes:
    """Draw the measured and the fitted isotherm. Micropores call for a logarithmic axis."""
    ax.plot(
        result.pressure,
        result.measured,
        "o",
        label="measured",
        color="0.2",
        markersize=4,
        markerfacecolor="white",
    )
    ax.plot(result.pressure, result.fit, label=f"fit, {result.rms_error:.1%} RMS")
    if (result.pressure < 0.01).mean() > 0.2:
        ax.set_xscale("log")
    ax.set(xlabel="relative pressure p/p₀", ylabel="loading (mmol/g)", ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def distribution_figure(result: xr.Dataset) -> Figure:
    """The fit, the distribution and the cumulative volume, side by side."""
    figure = Figure((11, 3.7))
    # Fixed margins, since a layout engine would draw everything twice.
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.14, "top": 0.85, "wspace": 0.27}
    fit, distribution, cumulative = figure.subplots(1, 3, gridspec_kw=margins)
    plot_fit(result, fit)
    plot_distribution(result, distribution)
    distribution.set_ylim(0, 1.1 * distribution.get_ylim()[1])  # room for the legend
    distribution.legend(frameon=False, loc="upper right")
    plot_cumulative_volume(result, cumulative)
    title = f"{Conditions.of(result).title()},  {result.pores} kernel,  {result.branch} branch"
    figure.suptitle(title, fontsize="medium", parse_math=False)
    return figure


def _over_width(
    ax: Axes, values: xr.DataArray, low: ArrayLike, high: ArrayLike, label: str
) -> Axes:
    (line,) = ax.plot(values.width, values)
    ax.fill_between(
        values.width,
        low,
        high,
        label="±1 standard deviation",
        facecolor=line.get_color(),
        alpha=0.25,
    )
    ax.set(xscale="log", xlabel="pore width w (nm)", ylabel=label, ylim=(0, None))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax
