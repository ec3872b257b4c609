"""What each ``cdft`` command does: call the library, write a folder and print a summary."""

import dataclasses
import inspect
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import cdft
from sim_data import atomic_path, refuse_existing
from sim_data.fields import geometries

from .external import External
from .plots import curves_figure, density_figure

_BUILT_IN: dict[str, Any] = {
    "slit": geometries.slit,
    "gyroid": geometries.gyroid,
    "colloids": geometries.colloids,
    "solute": geometries.solute,
}
_TEMPERATURE, _CHEMICAL_POTENTIAL = 1.2, -2.0
_MAX_POINTS = 10_000


def solve(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    built_in = arguments.potential.lower() in _BUILT_IN
    state = cdft.solve(fluid, *_geometry(arguments), **_loading(arguments, built_in))
    print(f"grid                {' x '.join(map(str, state.grid.shape))}")
    for name in ("temperature", "particles", "chemical_potential", "grand_potential"):
        print(f"{name.replace('_', ' '):20}{getattr(state, name):.6g}")
    print(f"residual            {state.residual:.1e} after {state.iterations} iterations")
    _write(arguments, folder, "density", state.to_dataset(), density_figure(state))


def isotherm(arguments: Namespace) -> None:
    fluid, folder = _begin(arguments)
    result = cdft.isotherm(fluid, *_geometry(arguments), _points(arguments.chemical_potential))
    _print_table(result.particles.to_dataset("branch").assign(pressure=result.pressure))
    for mu in result.attrs["transitions"]:
        print(f"the branches are equally stable at chemical potential {mu:.4f}")
    _write(arguments, folder, "isotherm", result, curves_figure(result.particles, result.excess))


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
    fluid = cdft.train(
        arguments.data, arguments.output, recipe, device=arguments.device, progress=True
    )
    low, high = fluid.trained.temperatures[0], fluid.trained.temperatures[-1]
    print(
        f"{arguments.output}: temperatures {low:g} to {high:g}, spacings {fluid.trained.spacings}"
    )


def _begin(arguments: Namespace) -> tuple[cdft.Functional, Path]:
    subject = Path(getattr(arguments, "potential", arguments.model)).stem
    folder = arguments.output or Path(f"{subject}-{arguments.command}")
    refuse_existing(folder, arguments.overwrite)
    if folder.exists():  # replace only what this command could have written
        kinds = sorted(path.suffix for path in folder.iterdir())
        if kinds not in ([], [".png", ".zarr"], [".csv", ".png", ".zarr"]):
            raise FileExistsError(f"{folder} holds other files than results, so it is left alone")
    return cdft.load(arguments.model, device=arguments.device), folder


def _geometry(arguments: Namespace) -> tuple[cdft.Grid, External, float]:
    name, temperature, spacing = (
        arguments.potential.lower(),
        arguments.temperature,
        arguments.spacing,
    )
    options = {
        key: value
        for key in ("width", "strength", "sigma", "separation", "side", "lengths")
        if (value := getattr(arguments, key)) is not None
    }
    build = _BUILT_IN.get(name)
    if stray := set(options) - set(inspect.signature(build or cdft.read_potential).parameters):
        raise ValueError(f"--{min(stray)} does not apply to {arguments.potential}")
    if build:
        potential = build(**options)
        spacing = (0.25 if name in ("slit", "solute") else 0.5) if spacing is None else spacing
        temperature = _TEMPERATURE if temperature is None else temperature
        return cdft.Grid(potential.lengths, spacing), potential, temperature
    if not Path(arguments.potential).is_file():
        raise FileNotFoundError(
            f"{arguments.potential} is no file, nor one of {', '.join(_BUILT_IN)}"
        )
    if temperature is None:
        raise ValueError("a potential from a file needs --temperature")
    return *cdft.read_potential(arguments.potential, spacing=spacing, **options), temperature


def _loading(arguments: Namespace, has_default: bool) -> dict[str, Any]:
    if arguments.particles is not None or arguments.chemical_potential is not None:
        return {
            "particles": arguments.particles,
            "chemical_potential": arguments.chemical_potential,
        }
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


def _write(arguments: Namespace, folder: Path, name: str, data: xr.Dataset, figure: Figure) -> None:
    labels = {dim: data[dim].astype(object) for dim in data.dims if data[dim].dtype.kind == "U"}
    with atomic_path(folder, overwrite=arguments.overwrite) as draft:
        draft.mkdir()
        stored = data.assign_coords(labels).assign_attrs(model=arguments.model)
        stored.to_zarr(draft / f"{name}.zarr", zarr_format=2)
        figure.savefig(draft / f"{name}.png", dpi=110)
        if len(data.dims) < 3:
            data.to_dataframe().to_csv(draft / f"{name}.csv")
    print("wrote", ", ".join(map(str, sorted(folder.iterdir()))))
