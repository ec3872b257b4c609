"""The commands for the fluid without an external potential."""

from argparse import Namespace

import xarray as xr

import cdft

from ..io.conditions import Conditions
from ..io.plots import curves_figure, phases_figure
from .inputs import points
from .outputs import begin, print_table, print_values, write


def phases(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.phase_diagram(fluid, arguments.temperature)
    print_table(result)
    if critical := [f"{k} {v:.4f}" for k, v in result.attrs.items() if k != "model"]:
        print("critical point:", ", ".join(critical))
    conditions = Conditions.reduced(fluid)
    write(arguments, folder, "phases", result, phases_figure(result), conditions=conditions)


def eos(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.equation_of_state(fluid, points(arguments.density), arguments.temperature)
    print_table(result)
    figure = curves_figure(result.pressure, result.chemical_potential)
    conditions = Conditions.reduced(fluid, temperature=arguments.temperature)
    write(arguments, folder, "eos", result, figure, conditions=conditions)


def interface(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    result = cdft.interface(fluid, arguments.temperature)
    attrs = {
        **vars(result.phases),
        "surface_tension": result.surface_tension,
        "width": result.width,
    }
    print_values({name: f"{value:.4g}" for name, value in attrs.items()})
    data = result.density.to_dataset().assign_attrs(attrs)
    conditions = Conditions.reduced(fluid, temperature=arguments.temperature)
    figure = curves_figure(result.density)
    write(arguments, folder, "interface", data, figure, conditions=conditions)


def structure(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    state = fluid, arguments.density, arguments.temperature
    factor, direct = cdft.structure_factor(*state), cdft.c2(*state)
    print(f"S(0) = {factor[0].item():.4g}; S peaks at k = {factor.idxmax().item():.3g}")
    data = xr.Dataset({"structure_factor": factor, "c2": direct})
    conditions = Conditions.reduced(
        fluid, temperature=arguments.temperature, density=arguments.density
    )
    figure = curves_figure(factor, direct)
    write(arguments, folder, "structure", data, figure, conditions=conditions)
