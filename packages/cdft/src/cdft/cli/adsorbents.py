"""The commands for real gases in real solids."""

from argparse import Namespace
from pathlib import Path

import numpy as np

import cdft
from sim_data.cli import chosen_pool

from ..io.plots import curves_figure
from .inputs import SHAPES, points
from .outputs import DENSITY_FILES, begin, print_table, write


def gas_isotherm(arguments: Namespace) -> None:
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
        for name in DENSITY_FILES if len(known) else ():
            cdft.write_density(shown, draft / name)

    write(arguments, folder, "isotherm", result, figure, more)
