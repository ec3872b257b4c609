"""The folder of results."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import cdft
from sim_data import atomic_path, refuse_existing
from sim_data.stores import write_store

DENSITY_FILES = "density.cube", "density.vtk"


def begin(arguments: Namespace) -> tuple[cdft.Functional, Path]:
    subject = Path(getattr(arguments, "potential", arguments.model)).stem
    folder = arguments.output or Path(f"{subject}-{arguments.command}")
    refuse_existing(folder, arguments.overwrite)
    if folder.exists():  # replace only what this command could have written
        others = [path for path in folder.iterdir() if path.name not in DENSITY_FILES]
        kinds = sorted(path.suffix for path in others)
        if kinds not in ([], [".png", ".zarr"], [".csv", ".png", ".zarr"]):
            raise FileExistsError(f"{folder} holds other files than results, so it is left alone")
    return cdft.load(arguments.model, device=arguments.device), folder


def print_table(data: xr.Dataset) -> None:
    print(data.to_dataframe().reset_index().to_string(index=False, float_format="{:.5g}".format))


def write(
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
        write_store(stored, draft / f"{name}.zarr")
        figure.savefig(draft / f"{name}.png", dpi=110)
        if len(data.dims) < 3:
            data.to_dataframe().to_csv(draft / f"{name}.csv")
        more(draft)
    print("wrote", ", ".join(map(str, sorted(folder.iterdir()))))
