"""Plots of results. Each function draws on the matplotlib axes ``ax``, and returns them.

Without ``ax``, a function makes a new pyplot figure.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .io.conditions import Conditions
from .io.quantities import axis_label

__all__ = [
    "plot_curves",
    "plot_density",
    "plot_isotherm",
    "plot_phase_diagram",
    "plot_profile",
    "plot_screening",
]

_MOST_MARKERS = 40
_LOG_RANGE = 200  # pressures that span a larger factor get a logarithmic axis
_NEAR_CRITICAL = 0.95  # of the critical temperature; from below it, closing a curve is a guess
_BRANCH_STYLES: dict[str, dict[str, Any]] = {
    "adsorption": {},
    "desorption": {"markerfacecolor": "white", "linestyle": "-.", "zorder": 1.9},
    "equilibrium": {"marker": "", "linewidth": 5, "alpha": 0.25, "zorder": 1.8},
}


def plot_curves(
    values: xr.DataArray, ax: Axes | None = None, *, along: str | None = None, markers: bool = True
) -> Axes:
    """Draw ``values`` along one axis, by default the last, with a line for each of the others.

    Branches of an isotherm that coincide are drawn as one. A curve of few points gets ``markers``.
    """
    ax = _axes(ax)
    x = values[along or values.dims[-1]]
    marker = "o" if markers and len(x) <= _MOST_MARKERS else ""
    for index, (name, curve) in enumerate(_curves(values, str(x.name))):
        style: dict[str, Any] = {"color": f"C{index}", "marker": marker, "markersize": 4}
        for branch, line in _distinct_branches(curve).items():
            label = ", ".join(filter(None, (name, branch)))
            ax.plot(x, line, label=_listed(label), **style | _BRANCH_STYLES.get(branch, {}))
    ax.set(xlabel=axis_label(x), ylabel=axis_label(values))
    return with_legend(ax)


def plot_isotherm(result: xr.Dataset, ax: Axes | None = None, *, quantity: str = "") -> Axes:
    """Draw one ``quantity`` of a `cdft.gas_isotherm` or `cdft.isotherm`, by default the loading.

    Dotted lines mark the transitions. The absolute loading of a real gas also shows its expected
    error, which points were simulated, and for a mixture ideal adsorbed solution theory (IAST).
    """
    quantity = quantity or ("absolute" if "absolute" in result else "particles")
    along = next(dim for dim in ("pressure", "point", "chemical_potential") if dim in result.dims)
    ax, x = plot_curves(result[quantity], ax, along=along), result[along]
    if quantity == "absolute":
        _annotate_loadings(result, ax)
    if quantity == "selectivity" and "ideal_selectivity" in result:
        ax.plot(x, result.ideal_selectivity, "x--", color="0.3", linewidth=1, label="IAST")
    for index, place in enumerate(result.attrs.get("transitions", []) if along != "point" else []):
        label = _listed("" if index else "equilibrium transition")
        ax.axvline(place, color="0.4", linestyle=":", linewidth=1, label=label)
    if along == "pressure" and x.max() > _LOG_RANGE * x.min():
        ax.set_xscale("log")
    ax.set_title(Conditions.of(result).title(), fontsize="medium", parse_math=False)
    return with_legend(ax)


def plot_density(density: xr.DataArray, ax: Axes | None = None, *, normal: str = "z") -> Axes:
    """Draw the middle plane across ``normal`` of a density over x, y and z, summed over species.

    In an oblique cell the axes are distances along the lattice vectors.
    """
    if normal not in ("x", "y", "z"):
        raise ValueError(f"the normal must be x, y or z, got {normal!r}")
    ax, across = _axes(ax), [axis for axis in "xyz" if axis != normal]
    total = density.sum(set(density.dims) - set("xyz"), keep_attrs=True)
    plane = total.isel({normal: total.sizes[normal] // 2}).transpose(*across)
    # The coordinates are the centres of voxels that begin at 0.
    width, height = (float(plane[axis][0] + plane[axis][-1]) for axis in across)
    image = ax.imshow(
        plane.values.T, origin="lower", extent=(0, width, 0, height), vmin=0, cmap="magma"
    )
    ax.figure.colorbar(image, ax=ax, label=axis_label(density))
    ax.set(xlabel=axis_label(plane[across[0]]), ylabel=axis_label(plane[across[1]]))
    ax.set_title(f"{normal} = {plane[normal].item():.3g}", fontsize="medium")
    return ax


def plot_profile(density: xr.DataArray, ax: Axes | None = None, *, along: str = "x") -> Axes:
    """Draw a density over x, y and z along one axis: its mean, and the line through the middle.

    The two coincide in a planar system, which then gets one line for each species.
    """
    across = [axis for axis in "xyz" if axis != along]
    mean = density.mean(across, keep_attrs=True)
    middle = density.isel({axis: density.sizes[axis] // 2 for axis in across}, drop=True)
    if not np.allclose(mean, middle, atol=1e-3 * float(density.max())):
        names = ["through the middle", f"mean over {' and '.join(across)}"]
        mean = xr.concat([middle, mean], "line").assign_coords(line=names)
    ax = plot_curves(mean, ax, along=along)
    ax.set_ylim(0, ax.get_ylim()[1] * (1.2 if ax.get_legend() else 1))  # room for the legend
    return ax


def plot_phase_diagram(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the binodal and the spinodal of a `cdft.phase_diagram`, closed at the critical point."""
    ax, known = _axes(ax), result.dropna("temperature", subset=["liquid_density"])
    known = known.drop_duplicates("temperature").sortby("temperature")
    temperatures = np.r_[known.temperature, known.temperature[::-1]]
    critical = [result.attrs.get(name) for name in ("density", "temperature")]
    for name, ending, color in (("binodal", "density", "C0"), ("spinodal", "spinodal", "C1")):
        densities = np.r_[known[f"vapour_{ending}"], known[f"liquid_{ending}"][::-1]]
        gap = known.sizes["temperature"]
        points = (np.insert(each, gap, np.nan) for each in (densities, temperatures))
        ax.plot(*points, "o-", color=color, markersize=3, label=name)
        if None not in critical:
            is_near = temperatures.max() > _NEAR_CRITICAL * result.attrs["temperature"]
            dome = _dome(densities, temperatures, *critical)
            ax.plot(*dome, color=color, linestyle="-" if is_near else ":")
    if None not in critical:
        ax.plot(*np.c_[critical], "k*", markersize=9, label="critical point")
    ax.set(xlabel=axis_label(known.liquid_density.rename("density")), xlim=(0, None))
    ax.set_ylabel(axis_label(known.temperature))
    return with_legend(ax)


def plot_screening(
    result: xr.Dataset, ax: Axes | None = None, *, along: str = "largest_diameter"
) -> Axes:
    """Draw each structure of a `cdft.screen` against the variable ``along``, coloured by its heat.

    Its height is the selectivity, or else the working capacity or the loading.
    """
    ax = _axes(ax)
    top = result.isel({axis: -(axis == "pressure") for axis in result.dims if axis != "structure"})
    merit = next(top[n] for n in ("selectivity", "working_capacity", "absolute") if n in top)
    dots = ax.scatter(top[along], merit, 18, top.henry_heat, linewidths=0)
    ax.figure.colorbar(dots, ax=ax, label=axis_label(top.henry_heat.rename("heat_at_zero_loading")))
    ax.set(xlabel=axis_label(top[along]), ylabel=axis_label(merit))
    return ax


def with_legend(ax: Axes) -> Axes:
    """Add a legend if any line has a label. Labels are shown as typed, never as formulas."""
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _listed(label: str) -> str:
    """A label as the legend takes it. Matplotlib leaves out one that begins with an underscore."""
    return f" {label}" if label.startswith("_") else label or "_"


def _curves(values: xr.DataArray, along: str) -> Iterator[tuple[str, xr.DataArray]]:
    """Each curve of ``values`` with its name. A curve keeps all its branches."""
    others = [dim for dim in values.dims if dim not in (along, "branch")]
    for place in np.ndindex(*(values.sizes[dim] for dim in others)):
        curve = values.isel(dict(zip(others, place, strict=True)))
        yield ", ".join(_name(curve[dim]) for dim in others), curve


def _name(coordinate: xr.DataArray) -> str:
    if isinstance(value := coordinate.item(), str):
        return value
    return f"{'T' if coordinate.name == 'temperature' else coordinate.name} = {value:g}".replace(
        "_", " "
    )


def _distinct_branches(curve: xr.DataArray) -> dict[str, xr.DataArray]:
    """The branches that repeat no earlier one. If that leaves only one, it needs no name."""
    distinct: dict[str, xr.DataArray] = {}
    for branch in curve.branch.values.tolist() if "branch" in curve.dims else []:
        line = curve.sel(branch=branch)
        if not any(np.allclose(line, each, 1e-4, 0, equal_nan=True) for each in distinct.values()):
            distinct[branch] = line
    return distinct if len(distinct) > 1 else {"": next(iter(distinct.values()), curve)}


def _annotate_loadings(result: xr.Dataset, ax: Axes) -> None:
    stable = result.sel(branch="equilibrium") if "branch" in result.dims else result
    names = [name for name in ("absolute", "error", "ideal_solution") if name in stable]
    arrays = xr.broadcast(*(stable[name] for name in names))
    simulated = (stable["method"] == "simulation").values
    for index, curves in enumerate(zip(*(_curves(a, "pressure") for a in arrays), strict=True)):
        own = {name: curve.values for name, (_, curve) in zip(names, curves, strict=True)}
        bars, loading, color = stable.pressure.values, own["absolute"], f"C{index}"
        if "error" in own:
            ax.errorbar(bars, loading, own["error"], fmt="none", ecolor=color, elinewidth=0.8)
        if "ideal_solution" in own:
            label = _listed(f"{curves[0][0]}, IAST")
            ax.plot(bars, own["ideal_solution"], "x--", color=color, linewidth=1, label=label)
        if simulated.any():
            label = _listed("" if index else "simulated")
            ax.plot(bars[simulated], loading[simulated], "ks", fillstyle="none", label=label)


def _dome(
    densities: np.ndarray, temperatures: np.ndarray, density: Any, temperature: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The part of a curve from its highest vapour point, over the critical point, to the liquid.

    With mean-field exponents, the density is smooth in the signed root of Tc - T.
    """
    from scipy.interpolate import PchipInterpolator

    half = len(densities) // 2
    roots = np.sqrt(np.maximum(temperature - temperatures, 1e-12)) * np.repeat([-1, 1], half)
    curve = PchipInterpolator(np.insert(roots, half, 0), np.insert(densities, half, density))
    between = np.linspace(roots[half - 1], roots[half], 41)
    return curve(between), temperature - between**2
