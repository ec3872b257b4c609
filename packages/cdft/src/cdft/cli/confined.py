"""The commands for fluid in an external potential."""

from argparse import Namespace

import numpy as np
import xarray as xr

import cdft
from sim_data.cli import chosen_pool
from sim_data.fields import geometries

from ..io.conditions import Conditions
from ..io.plots import curves_figure, density_figure, isotherm_figure, planar_profile, varying_axes
from .adsorbent_arguments import REAL_GAS
from .adsorbents import gas_isotherm
from .inputs import BUILT_IN, geometry, loading, points, solid_name
from .outputs import begin, print_table, print_values, write


def solve(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    built_in = arguments.potential.lower() in BUILT_IN
    state = cdft.solve(fluid, *geometry(arguments), **loading(arguments, built_in))
    names = "temperature", "particles", "chemical_potential", "grand_potential"
    print_values(
        {"grid": " x ".join(map(str, state.grid.shape))}
        | {name: getattr(state, name) for name in names}
        | {"residual": f"{state.residual:.1e} after {state.iterations} iterations"}
    )
    conditions = Conditions.reduced(
        fluid, solid_name(arguments), **{name: getattr(state, name) for name in names[:3]}
    )
    data, table = state.to_dataset(), None
    if len(varying := varying_axes(state.density)) == 1:
        table = data.map(planar_profile, along=varying[0], keep_attrs=True)
    figure = density_figure(state.density, state.potential)
    write(arguments, folder, "density", data, figure, conditions=conditions, table=table)


def sweep(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    request = *geometry(arguments)[:2], arguments.temperature, points(arguments.chemical_potential)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.sweep(fluid, *request, densities=arguments.densities, executor=pool)
    print_table(result.drop_dims(list("xyz"), errors="ignore"))
    figure = curves_figure(result.particles, result.grand_potential)
    conditions = Conditions.reduced(fluid, solid_name(arguments), temperature=arguments.temperature)
    write(arguments, folder, "sweep", result, figure, conditions=conditions)


def isotherm(arguments: Namespace) -> None:
    if any(getattr(arguments, name) is not None for name in REAL_GAS):
        return gas_isotherm(arguments)
    fluid, folder = begin(arguments)
    request = fluid, *geometry(arguments), points(arguments.chemical_potential)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.isotherm(*request, executor=pool)
    loadings = result.particles.to_dataset("branch")
    if loadings.adsorption.equals(loadings.desorption):
        loadings = loadings[["equilibrium"]].rename(equilibrium="particles")
    print_table(loadings.assign(pressure=result.pressure))
    for mu in result.attrs["transitions"]:
        print(f"two states are equally stable at chemical potential {mu:.4f}")
    conditions = Conditions.reduced(fluid, solid_name(arguments), temperature=result.temperature)
    write(arguments, folder, "isotherm", result, isotherm_figure(result), conditions=conditions)


def selectivity(arguments: Namespace) -> None:
    if not 0 < arguments.affinity < np.inf:
        raise ValueError(f"the affinity must be positive, got {arguments.affinity}")
    fluid, folder = begin(arguments)
    grid, first, temperature = geometry(arguments)
    factor = arguments.affinity
    second = (lambda *xyz: factor * first(*xyz)) if callable(first) else factor * first
    state = temperature, arguments.density, points(arguments.fraction)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.selectivity(fluid, grid, [first, second], *state, executor=pool)
    print_table(result.particles.to_dataset("species").merge(result[["selectivity", "pressure"]]))
    figure = curves_figure(result.selectivity, result.particles)
    conditions = Conditions.reduced(
        fluid,
        solid_name(arguments),
        temperature=temperature,
        density=arguments.density,
        affinity=factor,
    )
    write(arguments, folder, "selectivity", result, figure, conditions=conditions)


def invert(arguments: Namespace) -> None:
    if arguments.density.suffix.lower() != ".npy":
        raise ValueError(f"{arguments.density} must be a .npy file")
    arguments.potential = arguments.density  # which names the output
    fluid, folder = begin(arguments)
    grid, density = cdft.read_potential(arguments.density, lengths=arguments.lengths)
    state = fluid, grid, density, arguments.temperature
    potential = cdft.potential_from_density(*state, arguments.chemical_potential)
    result = xr.Dataset({"potential": potential, "c1": cdft.c1(*state)})
    line = result.isel(y=grid.shape[1] // 2, z=grid.shape[2] // 2)
    conditions = Conditions.reduced(
        fluid,
        f"inferred from {arguments.density.name}",
        temperature=arguments.temperature,
        chemical_potential=arguments.chemical_potential,
    )
    figure = curves_figure(line.potential, line.c1)
    write(arguments, folder, "potential", result, figure, conditions=conditions)


def force(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    grid = cdft.Grid(geometries.colloids().lengths, arguments.spacing)
    path = geometries.colloids, points(arguments.separation)
    state = {"temperature": arguments.temperature, **loading(arguments, True)}
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.mean_force(fluid, grid, *path, **state, executor=pool)
    result = result.rename(coordinate="separation")
    print_table(result)
    figure = curves_figure(result.force, result.potential_of_mean_force)
    conditions = Conditions.reduced(fluid, "colloids", **state)
    write(arguments, folder, "force", result, figure, conditions=conditions)
