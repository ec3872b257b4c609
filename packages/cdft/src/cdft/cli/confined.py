"""The commands for fluid in an external potential."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import cdft
from sim_data.cli import chosen_pool
from sim_data.fields import geometries
from sim_data.jobs import spread

from ..io.plots import curves_figure, density_figure
from ..properties.failures import attempt, mark_failures, values_of
from ..solver.landscape import Landscape
from .inputs import BUILT_IN, SHAPES, geometry, loading, points
from .outputs import begin, print_table, write

_DENSITY_FILES = "density.cube", "density.vtk"
_REAL = "gas", "atoms", "pressure", "points", "cutoff", "method", "density_at"


def solve(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    built_in = arguments.potential.lower() in BUILT_IN
    state = cdft.solve(fluid, *geometry(arguments), **loading(arguments, built_in))
    print(f"grid                {' x '.join(map(str, state.grid.shape))}")
    for name in ("temperature", "particles", "chemical_potential", "grand_potential"):
        values = " ".join(f"{value:.6g}" for value in np.ravel(getattr(state, name)))
        print(f"{name.replace('_', ' '):20}{values}")
    print(f"residual            {state.residual:.1e} after {state.iterations} iterations")
    write(arguments, folder, "density", state.to_dataset(), density_figure(state))


def sweep(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    request = *geometry(arguments)[:2], arguments.temperature, points(arguments.chemical_potential)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.sweep(fluid, *request, densities=arguments.densities, executor=pool)
    print_table(result.drop_dims(list("xyz"), errors="ignore"))
    write(
        arguments,
        folder,
        "sweep",
        result,
        curves_figure(result.particles, result.grand_potential),
    )


def isotherm(arguments: Namespace) -> None:
    if any(getattr(arguments, name) is not None for name in _REAL):
        return _gas_isotherm(arguments)
    fluid, folder = begin(arguments)
    request = fluid, *geometry(arguments), points(arguments.chemical_potential)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.isotherm(*request, executor=pool)
    print_table(result.particles.to_dataset("branch").assign(pressure=result.pressure))
    for mu in result.attrs["transitions"]:
        print(f"two states are equally stable at chemical potential {mu:.4f}")
    write(arguments, folder, "isotherm", result, curves_figure(result.particles, result.excess))


def _gas_isotherm(arguments: Namespace) -> None:
    given, pressures = vars(arguments), arguments.pressure
    for name in ("gas", "atoms", "temperature", "pressure"):
        if given[name] is None:
            raise ValueError(f"a real gas in a structure needs --{name}")
    for name in (*SHAPES, "spacing"):
        if given[name] is not None:
            raise ValueError(f"--{name} does not apply to a structure")
    if isinstance(arguments.chemical_potential, list):  # the default is a tuple
        raise ValueError("--chemical-potential does not apply to a real gas: give only --pressure")
    if arguments.density_at is not None and not 0 < arguments.density_at < np.inf:
        raise ValueError(f"--density-at must be a positive pressure, got {arguments.density_at:g}")
    if arguments.points is not None:
        if len(pressures) != 2 or not min(pressures) > 0:
            raise ValueError("--points needs a first and a last --pressure, both positive")
        pressures = np.exp(points([*np.log(pressures), arguments.points]))
    fluid, folder = begin(arguments)
    from ..pores.parameters import read_parameters

    request = arguments.potential, read_parameters(arguments.atoms), arguments.gas
    options = {name: given[name] for name in ("cutoff", "method") if given[name] is not None}
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.gas_isotherm(
            fluid, *request, arguments.temperature, pressures, **options, executor=pool
        )
    known = result.pressure[result.absolute.sel(branch="equilibrium").notnull().values].values
    wanted = arguments.density_at or max(pressures)
    shown = result.sel(
        pressure=min(known, key=lambda bar: abs(bar - wanted), default=min(pressures))
    )
    table = result.absolute.to_dataset("branch")
    if table.adsorption.equals(table.desorption):
        table = table.drop_vars("equilibrium")
    columns = result[["excess", "heat", "error", "method"]].sel(branch="equilibrium", drop=True)
    print_table(table.merge(columns))
    print("pressure in bar, loadings and their expected error in mol/kg, heat in kJ/mol")
    print("excess, heat and error are for the stable branch")
    print(f"Henry constant {result.henry_constant:.4g} mol/kg/bar")
    print(f"heat at zero loading {result.henry_heat:.4g} kJ/mol")
    print(f"helium pore volume {result.pore_volume:.4g} cm^3/g")
    for bar in result.transitions:
        print(f"two states are equally stable at {bar:.4g} bar")
    if len(known):
        print(f"the density files are for {float(shown.pressure):.4g} bar")
    figure = curves_figure(result.absolute, result.excess, result.heat)
    for axes in figure.axes if max(pressures) > 200 * min(pressures) else ():
        axes.set_xscale("log")

    def more(draft: Path) -> None:
        for name in _DENSITY_FILES if len(known) else ():
            cdft.write_density(shown, draft / name)

    write(arguments, folder, "isotherm", result, figure, more)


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
    write(arguments, folder, "selectivity", result, figure)


def solvation(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    grid, potential, temperature = geometry(arguments)
    mus = points(arguments.chemical_potential)
    fluid.trained.check_conditions(grid, temperature)
    bulk = [attempt(cdft.bulk_density, fluid, mu, temperature) for mu in mus]
    energy = Landscape.of(fluid, potential, grid, temperature).detached()
    with chosen_pool(arguments, own_processes=False) as pool:
        work = partial(attempt, cdft.solvation_free_energy, fluid, grid, energy, temperature)
        outcomes = spread(work, mus, pool)
    along, columns = "chemical_potential", {"bulk_density": bulk, "solvation_free_energy": outcomes}
    variables = {name: (along, values_of(column, float)) for name, column in columns.items()}
    result = mark_failures(xr.Dataset(variables, {along: mus}), [along], outcomes)
    print_table(result)
    write(arguments, folder, "solvation", result, curves_figure(result.solvation_free_energy))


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
    write(arguments, folder, "potential", result, curves_figure(line.potential, line.c1))


def force(arguments: Namespace) -> None:
    fluid, folder = begin(arguments)
    grid = cdft.Grid(geometries.colloids().lengths, arguments.spacing)
    path = geometries.colloids, points(arguments.separation)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.mean_force(
            fluid, grid, *path, arguments.temperature, **loading(arguments, True), executor=pool
        )
    result = result.rename(coordinate="separation")
    print_table(result)
    figure = curves_figure(result.force, result.potential_of_mean_force)
    write(arguments, folder, "force", result, figure)
