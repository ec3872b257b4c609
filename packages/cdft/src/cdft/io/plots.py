"""Figures of results, drawn without a display."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..solver.equilibrium import Equilibrium


def density_figure(state: Equilibrium) -> Figure:
    """The middle xy plane, and the profile along its middle line, of all species together."""
    total = state.density.sum(state.density.dims[:-3])
    plane = total.isel(z=state.grid.shape[2] // 2)
    figure = Figure((9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    extent = 0, state.grid.lengths[0], 0, state.grid.lengths[1]
    image = left.imshow(plane.values.T, origin="lower", extent=extent, vmin=0, cmap="magma")
    figure.colorbar(image, label=r"density $\rho\sigma^3$")
    left.set(xlabel=r"$x/\sigma$", ylabel=r"$y/\sigma$", title=f"z = {plane.z.item():.3g}")
    line = plane.isel(y=state.grid.shape[1] // 2)
    right.plot(line.x, line, ".-", label=f"y = {line.y.item():.3g}, z = {line.z.item():.3g}")
    right.plot(line.x, total.mean(("y", "z")), "--", label="mean over y and z")
    right.set(xlabel=r"$x/\sigma$", ylabel=r"$\rho\sigma^3$", ylim=(0, None))
    right.legend(frameon=False)
    figure.suptitle(
        rf"T = {state.temperature:g},  N = {np.round(state.particles, 1)},  "
        rf"$\mu$ = {np.round(state.chemical_potential, 3)},  $\Omega$ = {state.grand_potential:.1f}"
    )
    return figure


def curves_figure(*panels: xr.DataArray) -> Figure:
    """One panel for each array, along its last axis. A first axis gives several lines."""
    figure = Figure((4.8 * len(panels), 3.8), layout="constrained")
    for axes, panel in zip(np.ravel(figure.subplots(1, len(panels))), panels, strict=True):
        x = panel[panel.dims[-1]]
        lines = axes.plot(x, panel.values.T, "." * (len(x) < 60) + "-")
        if panel.ndim == 2:
            axes.legend(
                lines, panel[panel.dims[0]].values.tolist(), title=panel.dims[0], frameon=False
            )
        axes.set(xlabel=_label(x), ylabel=_label(panel))
    return figure


def _label(array: xr.DataArray) -> str:
    units = array.attrs.get("units", "1")
    return str(array.name).replace("_", " ") + ("" if units == "1" else f" ({units})")
