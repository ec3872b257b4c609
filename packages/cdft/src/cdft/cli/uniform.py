"""The commands for the fluid without an external potential."""

from argparse import Namespace

import xarray as xr

import cdft

from ..io.plots import curves_figure
from .inputs import points
from .outputs import begin, print_table, write


def phases(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.phase_diagram(fluid, arguments.temperature)
    print_table(result)
    if critical := [f"{k} {v:.4f}" for k, v in result.attrs.items() if k != "model"]:
        print("critical point:", ", ".join(critical))
    curves = ["liquid_density", "vapour_density", "vapour_spinodal", "liquid_spinodal"]
    densities = result[curves].to_dataarray("curve", "density")
    write(
        arguments,
        folder,
        "phases",
        result,
        curves_figure(densities.drop_attrs(), result.pressure),
    )


def eos(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.equation_of_state(fluid, points(arguments.density), arguments.temperature)
    print_table(result)
    write(
        arguments,
        folder,
        "eos",
        result,
        curves_figure(result.pressure, result.chemical_potential),
    )


def interface(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.interface(fluid, arguments.temperature)
    attrs = {
        **vars(result.phases),
        "surface_tension": result.surface_tension,
        "width": result.width,
    }
    for name, value in attrs.items():
        print(f"{name.replace('_', ' '):20}{value:.4g}")
    data = result.density.to_dataset().assign_attrs(attrs)
    write(arguments, folder, "interface", data, curves_figure(result.density))


def structure(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    state = fluid, arguments.density, arguments.temperature
    factor, direct = cdft.structure_factor(*state), cdft.c2(*state)
    print(f"S(0) = {factor[0].item():.4g}; S peaks at k = {factor.idxmax().item():.3g}")
    data = xr.Dataset({"structure_factor": factor, "c2": direct})
    write(arguments, folder, "structure", data, curves_figure(factor, direct))
