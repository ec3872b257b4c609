"""What each ``cdft`` command does: call the library, write a folder and print a summary."""

import dataclasses
import inspect
import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import cdft
from sim_data import atomic_path, read_fluid, refuse_existing
from sim_data.fields import geometries

from .plots import curves_figure, density_figure
from .pores.solid import read_parameters

_BUILT_IN: dict[str, Any] = {
    "slit": geometries.slit,
    "gyroid": geometries.gyroid,
    "colloids": geometries.colloids,
    "solute": geometries.solute,
}
_TEMPERATURE, _CHEMICAL_POTENTIAL = 1.2, -2.0
_MAX_POINTS = 10_000
_DENSITY_FILES = "density.cube", "density.vtk"
_REAL = "gas", "atoms", "pressure", "points", "cutoff", "density_at"
_SHAPES = "width", "strength", "sigma", "separation", "side", "lengths"


def solve(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    built_in = arguments.potential.lower() in _BUILT_IN
    state = cdft.solve(fluid, *_geometry(arguments), **_loading(arguments, built_in))
    print(f"grid                {' x '.join(map(str, state.grid.shape))}")
    for name in ("temperature", "particles", "chemical_potential", "grand_potential"):
        values = " ".join(f"{value:.6g}" for value in np.ravel(getattr(state, name)))
        print(f"{name.replace('_', ' '):20}{values}")
    print(f"residual            {state.residual:.1e} after {state.iterations} iterations")
    _write(arguments, folder, "density", state.to_dataset(), density_figure(state))


def isotherm(arguments: Namespace) -> None:
    if any(getattr(arguments, name) is not None for name in _REAL):
        return _gas_isotherm(arguments)
    fluid, folder = _begin(arguments)
    result = cdft.isotherm(fluid, *_geometry(arguments), _points(arguments.chemical_potential))
    _print_table(result.particles.to_dataset("branch").assign(pressure=result.pressure))
    for mu in result.attrs["transitions"]:
        print(f"the branches are equally stable at chemical potential {mu:.4f}")
    _write(arguments, folder, "isotherm", result, curves_figure(result.particles, result.excess))


def _gas_isotherm(arguments: Namespace) -> None:
    given, pressures = vars(arguments), arguments.pressure
    for name in ("gas", "atoms", "temperature", "pressure"):
        if given[name] is None:
            raise ValueError(f"a real gas in a structure needs --{name}")
    for name in (*_SHAPES, "spacing"):
        if given[name] is not None:
            raise ValueError(f"--{name} does not apply to a structure")
    if arguments.points is not None:
        if len(pressures) != 2 or not min(pressures) > 0:
            raise ValueError("--points needs a first and a last --pressure, both positive")
        pressures = np.exp(_points([*np.log(pressures), arguments.points]))
    fluid, folder = _begin(arguments)
    request = arguments.potential, read_parameters(arguments.atoms), arguments.gas
    options = {} if arguments.cutoff is None else {"cutoff": arguments.cutoff}
    result = cdft.gas_isotherm(fluid, *request, arguments.temperature, pressures, **options)
    shown = result.sel(pressure=arguments.density_at or max(pressures), method="nearest")
    table = result.absolute.to_dataset("branch")[["adsorption", "desorption"]]
    _print_table(table.merge(result[["excess", "heat"]].sel(branch="equilibrium", drop=True)))
    print("pressure in bar, loadings in mol/kg; excess and heat (kJ/mol) are for the stable branch")
    print(f"Henry constant {result.henry_constant:.4g} mol/kg/bar")
    print(f"heat at zero loading {result.henry_heat:.4g} kJ/mol")
    print(f"helium pore volume {result.pore_volume:.4g} cm^3/g")
    for bar in result.transitions:
        print(f"the branches are equally stable at {bar:.4g} bar")
    print(f"the density files are for {float(shown.pressure):.4g} bar")
    figure = curves_figure(result.absolute, result.excess, result.heat)
    for axes in figure.axes if max(pressures) > 200 * min(pressures) else ():
        axes.set_xscale("log")

    def more(draft: Path) -> None:
        result[["absolute", "excess", "heat"]].to_dataframe().to_csv(draft / "isotherm.csv")
        for name in _DENSITY_FILES:
            cdft.write_density(shown, draft / name)

    _write(arguments, folder, "isotherm", result, figure, more)


def selectivity(arguments: Namespace) -> None:
    if not 0 < arguments.affinity < np.inf:
        raise ValueError(f"the affinity must be positive, got {arguments.affinity}")
    fluid, folder = _begin(arguments)
    grid, first, temperature = _geometry(arguments)
    factor = arguments.affinity
    second = (lambda *xyz: factor * first(*xyz)) if callable(first) else factor * first
    state = temperature, arguments.density, _points(arguments.fraction)
    result = cdft.selectivity(fluid, grid, [first, second], *state)
    _print_table(result.particles.to_dataset("species").merge(result[["selectivity", "pressure"]]))
    figure = curves_figure(result.selectivity, result.particles)
    _write(arguments, folder, "selectivity", result, figure)


def solvation(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    grid, potential, temperature = _geometry(arguments)
    mus = _points(arguments.chemical_potential)
    columns = {
        "bulk_density": [cdft.bulk_density(fluid, mu, temperature) for mu in mus],
        "solvation_free_energy": [
            cdft.solvation_free_energy(fluid, grid, potential, temperature, mu) for mu in mus
        ],
    }
    along = "chemical_potential"
    result = xr.Dataset({name: (along, values) for name, values in columns.items()}, {along: mus})
    _print_table(result)
    _write(arguments, folder, "solvation", result, curves_figure(result.solvation_free_energy))


def invert(arguments: Namespace) -> None:
    if arguments.density.suffix.lower() != ".npy":
        raise ValueError(f"{arguments.density} must be a .npy file")
    arguments.potential = arguments.density  # which names the output
    fluid, folder = _begin(arguments)
    grid, density = cdft.read_potential(arguments.density, lengths=arguments.lengths)
    state = fluid, grid, density, arguments.temperature
    potential = cdft.potential_from_density(*state, arguments.chemical_potential)
    result = xr.Dataset({"potential": potential, "c1": cdft.c1(*state)})
    line = result.isel(y=grid.shape[1] // 2, z=grid.shape[2] // 2)
    _write(arguments, folder, "potential", result, curves_figure(line.potential, line.c1))


def force(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    grid = cdft.Grid(geometries.colloids().lengths, arguments.spacing)
    path = geometries.colloids, _points(arguments.separation)
    result = cdft.mean_force(fluid, grid, *path, arguments.temperature, **_loading(arguments, True))
    result = result.rename(coordinate="separation")
    _print_table(result)
    _write(arguments, folder, "force", result, curves_figure(*result.values()))


def phases(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    result = cdft.phase_diagram(fluid, arguments.temperature)
    _print_table(result)
    print("critical point:", ", ".join(f"{k} {v:.4f}" for k, v in result.attrs.items()))
    densities = result.drop_vars(["pressure", "chemical_potential"]).to_dataarray(
        "curve", "density"
    )
    _write(
        arguments, folder, "phases", result, curves_figure(densities.drop_attrs(), result.pressure)
    )


def eos(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    coords = {"temperature": arguments.temperature, "density": _points(arguments.density)}
    state = np.array(coords["density"]), np.c_[arguments.temperature]
    functions = cdft.pressure, cdft.chemical_potential, cdft.compressibility
    result = xr.Dataset({f.__name__: (tuple(coords), f(fluid, *state)) for f in functions}, coords)
    _print_table(result)
    _write(
        arguments, folder, "eos", result, curves_figure(result.pressure, result.chemical_potential)
    )


def interface(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    result = cdft.interface(fluid, arguments.temperature)
    attrs = {
        **vars(result.phases),
        "surface_tension": result.surface_tension,
        "width": result.width,
    }
    for name, value in attrs.items():
        print(f"{name.replace('_', ' '):20}{value:.4g}")
    data = result.density.to_dataset().assign_attrs(attrs)
    _write(arguments, folder, "interface", data, curves_figure(result.density))


def structure(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    state = fluid, arguments.density, arguments.temperature
    factor, direct = cdft.structure_factor(*state), cdft.c2(*state)
    print(f"S(0) = {factor[0].item():.4g}; S peaks at k = {factor.idxmax().item():.3g}")
    data = xr.Dataset({"structure_factor": factor, "c2": direct})
    _write(arguments, folder, "structure", data, curves_figure(factor, direct))


def train(arguments: Namespace) -> None:
    names = {field.name for field in dataclasses.fields(cdft.Recipe)}
    recipe = cdft.Recipe(**{k: v for k, v in vars(arguments).items() if k in names})
    options = {"fluid": arguments.pair and read_fluid(arguments.pair), "init": arguments.init}
    fluid = cdft.train(
        arguments.data, arguments.output, recipe, **options, device=arguments.device, progress=True
    )
    low, high = fluid.trained.temperatures[0], fluid.trained.temperatures[-1]
    print(
        f"{arguments.output}: temperatures {low:g} to {high:g}, spacings {fluid.trained.spacings}"
    )


def learn(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("minutes", "seed", "workers", "device")}
    cdft.learn(arguments.pair, arguments.output, arguments.temperature, **options, log=print)
    report = json.loads((arguments.output / "report.json").read_bytes())
    print(f"On fresh fields, after {report.pop('training')['steps']} training steps:")
    for name, value in report.items():
        print(f"{name.replace('_', ' '):24}{value:.3g}")
    print(f"Use it with --model {arguments.output}")


def _begin(arguments: Namespace) -> tuple[cdft.Functional, Path]:
    subject = Path(getattr(arguments, "potential", arguments.model)).stem
    folder = arguments.output or Path(f"{subject}-{arguments.command}")
    refuse_existing(folder, arguments.overwrite)
    if folder.exists():  # replace only what this command could have written
        others = [path for path in folder.iterdir() if path.name not in _DENSITY_FILES]
        kinds = sorted(path.suffix for path in others)
        if kinds not in ([], [".png", ".zarr"], [".csv", ".png", ".zarr"]):
            raise FileExistsError(f"{folder} holds other files than results, so it is left alone")
    return cdft.load(arguments.model, device=arguments.device), folder


def _geometry(arguments: Namespace) -> tuple[cdft.Grid, Any, float]:
    name, temperature, spacing = (
        arguments.potential.lower(),
        arguments.temperature,
        arguments.spacing,
    )
    options = {key: value for key in _SHAPES if (value := getattr(arguments, key)) is not None}
    build = _BUILT_IN.get(name)
    if stray := set(options) - set(inspect.signature(build or cdft.read_potential).parameters):
        raise ValueError(f"--{min(stray)} does not apply to {arguments.potential}")
    if build:
        potential = build(**options)
        spacing = (0.25 if name in ("slit", "solute") else 0.5) if spacing is None else spacing
        temperature = _TEMPERATURE if temperature is None else temperature
        return cdft.Grid(potential.lengths, spacing), potential, temperature
    if Path(name).suffix == ".cif":
        raise ValueError("a structure is for `cdft isotherm`, with --gas, --atoms and --pressure")
    if not Path(arguments.potential).is_file():
        raise FileNotFoundError(
            f"{arguments.potential} is no file, nor one of {', '.join(_BUILT_IN)}"
        )
    if temperature is None:
        raise ValueError("a potential from a file needs --temperature")
    return *cdft.read_potential(arguments.potential, spacing=spacing, **options), temperature


def _loading(arguments: Namespace, has_default: bool) -> dict[str, Any]:
    if arguments.particles is not None or arguments.chemical_potential is not None:
        mus = arguments.chemical_potential or [None]
        return {"particles": arguments.particles, "chemical_potential": mus if mus[1:] else mus[0]}
    if not has_default:
        raise ValueError("a potential from a file needs --particles or --chemical-potential")
    return {"chemical_potential": _CHEMICAL_POTENTIAL}


def _points(span: Sequence[float]) -> list[float]:
    first, last, count = span
    if not (np.isfinite(span).all() and 1 <= count <= _MAX_POINTS and count % 1 == 0):
        raise ValueError(f"a range needs two ends and a whole count to {_MAX_POINTS:,}, got {span}")
    return np.linspace(first, last, int(count)).tolist()


def _print_table(data: xr.Dataset) -> None:
    print(data.to_dataframe().reset_index().to_string(index=False, float_format="{:.5g}".format))


def _write(
    arguments: Namespace,
    folder: Path,
    name: str,
    data: xr.Dataset,
    figure: Figure,
    more: Callable[[Path], None] = lambda _: None,
) -> None:
    labels = {dim: data[dim].astype(object) for dim in data.dims if data[dim].dtype.kind == "U"}
    with atomic_path(folder, overwrite=arguments.overwrite) as draft:
        draft.mkdir()
        stored = data.assign_coords(labels).assign_attrs(model=arguments.model)
        stored.to_zarr(draft / f"{name}.zarr", zarr_format=2)
        figure.savefig(draft / f"{name}.png", dpi=110)
        if len(data.dims) < 3:
            data.to_dataframe().to_csv(draft / f"{name}.csv")
        more(draft)
    print("wrote", ", ".join(map(str, sorted(folder.iterdir()))))
