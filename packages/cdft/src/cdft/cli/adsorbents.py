"""The commands for real gases in real solids."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import cdft
from sim_data.cli import chosen_pool
from sim_data.storage import beside

from ..io.conditions import numbers
from ..io.plots import isotherm_figure, screening_figure
from .adsorbent_arguments import OPTIONS
from .inputs import SHAPES, points
from .outputs import DENSITY_FILES, begin, print_table, write

_NOTABLE = 0.005  # a smaller share in closed pockets is not printed
_MOST_PRINTED = 20


def gas_isotherm(arguments: Namespace) -> None:
    pressures = _checked_pressures(arguments)
    fluid, folder = begin(arguments)
    options = _options(arguments)
    request = arguments.potential, options.pop("parameters"), arguments.gas, arguments.temperature
    with chosen_pool(arguments, own_processes=False) as pool:
        result = cdft.gas_isotherm(fluid, *request, pressures, **options, executor=pool)
    _print_isotherm(result)
    known = result.pressure[
        result.pocket_share.notnull().values.reshape(len(result.pressure), -1).all(1)
    ]
    wanted = arguments.density_at or max(pressures)
    bar = min(known.values, key=lambda bar: abs(bar - wanted), default=None)
    if bar is not None:
        print(f"the density files are for {bar:.4g} bar")

    def more(draft: Path) -> None:
        for name in DENSITY_FILES if bar is not None else ():
            cdft.write_density(result.sel(pressure=bar), draft / name)
        if "gas" not in result.dims:
            cdft.write_aif(result, draft / "isotherm.aif")

    write(arguments, folder, "isotherm", result, isotherm_figure(result), more)


def screen(arguments: Namespace) -> None:
    arguments.output = arguments.output or Path("structures-screen")
    fluid, folder = begin(arguments)
    files = [file for path in arguments.structures for file in _files(path)]
    request = files, arguments.gas, arguments.temperature, arguments.pressure
    checkpoint = beside(folder, "checkpoint")
    options = _options(arguments)
    options.update(checkpoint=checkpoint, workers=arguments.workers)
    with chosen_pool(arguments) as pool:
        result = cdft.screen(
            fluid, *request, **options, executor=pool, progress=sys.stderr.isatty()
        )
    if (result.reason != "").all() and result.largest_diameter.isnull().all():
        checkpoint.unlink()
        raise ValueError(f"no structure could be used. The first: {result.reason.values[0]}")
    _print_screen(result)
    table = _one_row_each(result)
    write(arguments, folder, "screen", result, screening_figure(result), table=table)
    checkpoint.unlink()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := sorted(path.glob("*.[cC][iI][fF]"))):
        raise FileNotFoundError(f"the folder {path} holds no CIF: name the structure files")
    return found


def _options(arguments: Namespace) -> dict[str, Any]:
    from ..pores.parameters import read_parameters

    options = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    return options | {"parameters": read_parameters(arguments.atoms or ["uff"])}


def _checked_pressures(arguments: Namespace) -> list[float]:
    given, pressures = vars(arguments), arguments.pressure
    for name in ("gas", "temperature", "pressure"):
        if given[name] is None:
            raise ValueError(f"a real gas in a structure needs --{name}")
    for name in (*SHAPES, "spacing"):
        if given[name] is not None:
            raise ValueError(f"--{name} does not apply to a structure")
    if isinstance(arguments.chemical_potential, list):  # the default is a tuple
        raise ValueError("--chemical-potential does not apply to a real gas: give only --pressure")
    if arguments.density_at is not None and not 0 < arguments.density_at < np.inf:
        raise ValueError(f"--density-at must be a positive pressure, got {arguments.density_at:g}")
    if arguments.points is None:
        return list(pressures)
    if len(pressures) != 2 or not min(pressures) > 0:
        raise ValueError("--points needs a first and a last --pressure, both positive")
    return list(np.exp(points([*np.log(pressures), arguments.points])))


def _print_isotherm(result: xr.Dataset) -> None:
    table, stable = (
        result.absolute.to_dataset("branch"),
        result.sel(branch="equilibrium", drop=True),
    )
    if table.adsorption.equals(table.desorption):
        table = table[["adsorption"]].rename(adsorption="absolute")
    names = (
        "excess",
        "heat",
        "error",
        "ideal_solution",
        "selectivity",
        "ideal_selectivity",
        "method",
    )
    print_table(table.merge(stable[[name for name in names if name in stable]]))
    heat = ", heat in kJ/mol" * ("heat" in result)
    print(f"pressure in bar, loadings and their expected error in mol/kg{heat}")
    if "absolute" not in table:
        print("the columns after the branches are for the stable branch")
    print(f"Henry constant {_rounded(result.henry_constant)} mol/kg/bar")
    print(f"heat at zero loading {_rounded(result.henry_heat)} kJ/mol")
    print(f"helium pore volume {result.pore_volume:.4g} cm^3/g")
    for bar in result.transitions:
        print(f"two states are equally stable at {bar:.4g} bar")
    if (share := float(result.pocket_share.max())) > _NOTABLE:
        print(
            f"up to {share:.0%} of the loading is in closed pockets: --block-pockets empties them"
        )
    if result.attrs["pockets"] == "blocked":
        print("closed pockets are blocked")


def _rounded(values: Any) -> str:
    return numbers([float(f"{value:.4g}") for value in np.ravel(values)])


def _print_screen(result: xr.Dataset) -> None:
    top = result.isel(pressure=-1)
    top = top.isel(gas=0, drop=True) if "gas" in top.dims else top
    names = [name for name in ("selectivity", "working_capacity", "absolute") if name in top]
    shown = top[[*names, "henry_heat", "largest_diameter", "limiting_diameter", "pocket_share"]]
    shown = shown.drop_vars("pressure").dropna("structure", subset=names[:1])
    print_table(shown.sortby(-shown[names[0]]).head(_MOST_PRINTED))
    print(f"loadings in mol/kg at {float(top.pressure):g} bar, heat in kJ/mol, diameters in A")
    if shown.sizes["structure"] > _MOST_PRINTED:
        print(f"these are the best {_MOST_PRINTED} of {shown.sizes['structure']:,}")
    failed = result.reason[result.reason != ""]
    for reason in failed[:_MOST_PRINTED]:
        name, why = reason.structure.item(), reason.item()
        print(why if name in why else f"{name}: {why}")
    if len(failed):
        print(f"{len(failed):,} of {len(result.reason):,} rows lack figures, and give the reason")


def _one_row_each(result: xr.Dataset) -> xr.Dataset:
    """The screening with a column for each pressure and gas, such as ``absolute_5.8_bar``."""
    columns = {}
    for name, values in result.items():
        for place in np.ndindex(values.shape[1:]):
            column = values[(slice(None), *place)]
            labels = [column[axis].item() for axis in values.dims[1:]]
            words = (each if isinstance(each, str) else f"{each:.10g}_bar" for each in labels)
            columns["_".join([str(name), *words])] = column.reset_coords(drop=True)
    solids = np.array([Path(path).stem for path in result.structure.values], object)
    return xr.Dataset(columns).assign(solid=("structure", solids))
