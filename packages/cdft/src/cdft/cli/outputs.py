"""What a command prints and writes. Every output names the model."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import cdft
from sim_data import check_results, write_results
from sim_data.storage import write_store

DENSITY_FILES = "density.cube", "density.vtk"
_STEMS = {"solve": "density", "invert": "potential"}  # other results take their command's name


def begin(arguments: Namespace) -> tuple[cdft.Functional, Path]:
    """Load the model, and refuse an occupied folder before the calculation starts."""
    subject = Path(getattr(arguments, "potential", arguments.model)).stem
    folder = arguments.output or Path(f"{subject}-{arguments.command}")
    stem = _STEMS.get(arguments.command, arguments.command)
    names = [f"{stem}.{suffix}" for suffix in ("zarr", "png", "csv")]
    names += DENSITY_FILES if getattr(arguments, "gas", None) else ()
    check_results(folder, names, overwrite=True, kind="cdft")
    try:
        check_results(folder, overwrite=arguments.overwrite)
    except FileExistsError:
        raise FileExistsError(
            f"{folder} already exists: choose another folder with -o, or add --overwrite, which "
            "replaces earlier results there and keeps other files"
        ) from None
    return cdft.load(arguments.model, device=arguments.device), folder


def print_table(data: xr.Dataset) -> None:
    """Print a table. The reasons for missing values are too long, and appear only in the files."""
    table = data.drop_vars("reason", errors="ignore").to_dataframe()
    print(table.reset_index().to_string(index=False, float_format="{:.5g}".format))


def write(
    arguments: Namespace,
    folder: Path,
    name: str,
    data: xr.Dataset,
    figure: Figure,
    more: Callable[[Path], None] = lambda _: None,
) -> None:
    """Write ``data`` as a Zarr store, its curves as a CSV file, and the ``figure``."""
    model = arguments.model
    print(f"model {model}")
    figure.supxlabel(f"model {model}", fontsize="small", x=0.99, ha="right", parse_math=False)
    curves = data.drop_dims([*"xyz", "atom", "xyz"], errors="ignore") if "x" in data.dims else data
    # A spreadsheet would run a name that begins like a formula.
    cell = f"./{model}" if model[0] in "=+-@\t\r" else model
    labels = {dim: data[dim].astype(object) for dim in data.dims if data[dim].dtype.kind == "U"}
    with write_results(folder, overwrite=arguments.overwrite, kind="cdft") as draft:
        stored = data.assign_coords(labels).assign_attrs(model=model)
        write_store(stored, draft / f"{name}.zarr")
        figure.savefig(draft / f"{name}.png", dpi=110)
        if curves.data_vars:
            curves.to_dataframe().assign(model=cell).to_csv(draft / f"{name}.csv")
        more(draft)
        written = sorted(str(folder / path.name) for path in draft.iterdir())
    print("wrote", ", ".join(written))
