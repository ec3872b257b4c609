"""The figures of solutes, critical nuclei and wetting."""

import numpy as np
import xarray as xr
from ase.data import covalent_radii
from ase.data.colors import jmol_colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plots import plot_curves, with_legend
from .plots import curves_figure, density_figure, panels
from .quantities import typeset, unit_of

_MOST_PROFILES = 6
_SETTLED = 0.005  # of a profile's range; nearer than this to its last value, it is not drawn


def solvation_figure(result: xr.Dataset) -> Figure:
    """The free energy along several states, or the solvent around the solute at a single one."""
    energy = result.solvation_free_energy
    if energy.size > 1:
        return curves_figure(energy, result.excess_particles)
    figure = density_figure(result.density)
    if "positions" in result:
        order = np.argsort(result.positions.values[:, 2])  # nearer atoms hide those behind them
        numbers, (x, y, _) = result.numbers.values[order], result.positions.values[order].T
        sizes = 60 * covalent_radii[numbers]
        figure.axes[0].scatter(x, y, sizes, jmol_colors[numbers], edgecolors="0.3", linewidths=0.5)
    title = f"solvation free energy {energy.item():.4g} {typeset(unit_of(energy))}"
    figure.axes[1 if len(figure.axes) > 1 else 0].set_title(title, fontsize="medium")
    return figure


def nucleation_figure(result: xr.Dataset) -> Figure:
    """The profiles, and for several states the barrier, each beside classical nucleation theory."""
    along = str(result.barrier.dims[0])
    figure, axes = panels(1 + (result.sizes[along] > 1))
    shown = _plot_profiles(result, along, axes[0])
    for index, radius in enumerate(shown.classical_radius.values):
        label = "_" if index else "classical radius"
        axes[0].axvline(radius, color=f"C{index}", linestyle=":", linewidth=1, label=label)
    with_legend(axes[0])
    barriers = result.barrier_over_T, result.classical_barrier_over_T
    if len(axes) == 1:
        title = "{}: barrier {:.4g} kT (classical theory: {:.4g} kT)"
        numbers = (each.item() for each in barriers)
        axes[0].set_title(title.format(result.kind.item(), *numbers), fontsize="medium")
        return figure
    axes[0].set_xlim(0, 1.3 * axes[0].get_xlim()[1])  # room for the legend
    theories = ["density functional", "classical nucleation theory"]
    plot_curves(xr.concat(barriers, "theory").assign_coords(theory=theories), axes[1])
    axes[1].set(ylabel="nucleation barrier (kT)", yscale="log")
    return figure


def wetting_figure(result: xr.Dataset) -> Figure:
    """The liquid and the vapour at the wall, and for several walls the contact angle."""
    if result.sizes["strength"] == 1:
        figure, (ax,) = panels(1)
        _plot_profiles(result.squeeze("strength"), "phase", ax)
        title = f"strength {result.strength.item():g}: contact angle {result.angle.item():.1f}°"
        ax.set_title(f"{title}, {result.regime.item()}", fontsize="medium")
        return figure
    figure, axes = panels(3)
    plot_curves(result.angle.rename("contact_angle"), axes[0]).set_yticks(range(0, 181, 30))
    for ax, phase in zip(axes[1:], ("liquid", "vapour"), strict=True):
        _plot_profiles(result.sel(phase=phase), "strength", ax)
        ax.set_title(f"{phase} at the wall", fontsize="medium")
    return figure


def _plot_profiles(result: xr.Dataset, along: str, ax: Axes) -> xr.Dataset:
    """Draw the densities of a few states, spread over those that were solved, and return these."""
    solved = result.dropna(along, how="all", subset=["density"])
    rows = np.linspace(0, solved.sizes[along] - 1, _MOST_PROFILES).round().astype(int)
    shown = solved.isel({along: np.unique(rows)})
    plot_curves(_unsettled(shown.density), ax, markers=False).set_ylim(bottom=0)
    return shown


def _unsettled(density: xr.DataArray) -> xr.DataArray:
    """Profiles (states, distance) without most of their flat far end."""
    last = max(np.flatnonzero(abs(y - y[-1]) >= _SETTLED * np.ptp(y))[-1] for y in density.values)
    return density[:, : round(1.3 * last) + 1]
