"""The commands for the fluid by itself."""

from argparse import Namespace

import xarray as xr

import cdft

from ..plots import curves_figure
from .inputs import points
from .reports import publish, show, start


def phases(arguments: Namespace) -> None:
    fluid, folder = start(arguments)
    result = cdft.phase_diagram(fluid, arguments.temperature)
    show(result)
    if critical := [f"{k} {v:.4f}" for k, v in result.attrs.items() if k != "model"]:
        print("critical point:", ", ".join(critical))
    curves = ["liquid_density", "vapour_density", "vapour_spinodal", "liquid_spinodal"]
    densities = result[curves].to_dataarray("curve", "density")
    publish(
        arguments,
        fluid,
        folder,
        "phases",
        result,
        curves_figure(densities.drop_attrs(), result.pressure),
    )


def eos(arguments: Namespace) -> None:
    fluid, folder = start(arguments)
    result = cdft.equation_of_state(fluid, points(arguments.density), arguments.temperature)
    show(result)
    publish(
        arguments,
        fluid,
        folder,
        "eos",
        result,
        curves_figure(result.pressure, result.chemical_potential),
    )


def interface(arguments: Namespace) -> None:
    fluid, folder = start(arguments)
    result = cdft.interface(fluid, arguments.temperature)
    attrs = {
        **vars(result.phases),
        "surface_tension": result.surface_tension,
        "width": result.width,
    }
    for name, value in attrs.items():
        print(f"{name.replace('_', ' '):20}{value:.4g}")
    data = result.density.to_dataset().assign_attrs(attrs)
    publish(arguments, fluid, folder, "interface", data, curves_figure(result.density))


def structure(arguments: Namespace) -> None:
    fluid, folder = start(arguments)
    state = fluid, arguments.density, arguments.temperature
    factor, direct = cdft.structure_factor(*state), cdft.c2(*state)
    print(f"S(0) = {factor[0].item():.4g}; S peaks at k = {factor.idxmax().item():.3g}")
    data = xr.Dataset({"structure_factor": factor, "c2": direct})
    publish(arguments, fluid, folder, "structure", data, curves_figure(factor, direct))
