"""What a command prints and writes. Every part of it names the model."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import cdft

from .outputs import begin, print_table, write


def start(arguments: Namespace) -> tuple[cdft.Functional, Path]:
    """The model, under the name that the user gave it, and the folder for the results."""
    fluid, folder = begin(arguments)
    fluid.name = arguments.model
    return fluid, folder


def show(table: xr.Dataset) -> None:
    """Print a table. The reasons for its gaps are too long for that, and stay in the files."""
    print_table(table.drop_vars("reason", errors="ignore"))


def publish(
    arguments: Namespace,
    fluid: cdft.Functional,
    folder: Path,
    name: str,
    data: xr.Dataset,
    figure: Figure,
    more: Callable[[Path], None] = lambda _: None,
) -> None:
    """Write ``data`` as a Zarr store, its curves as a CSV file, and the ``figure``."""
    print(f"model {fluid.name}")
    figure.supxlabel(f"model {fluid.name}", fontsize="small", x=0.99, ha="right", parse_math=False)
    curves = data.drop_dims([*"xyz", "atom", "xyz"], errors="ignore") if "x" in data.dims else data
    # A spreadsheet would run a name that begins like a formula.
    label = f"./{fluid.name}" if fluid.name[0] in "=+-@\t\r" else fluid.name

    def files(draft: Path) -> None:
        if curves.data_vars:
            curves.to_dataframe().assign(model=label).to_csv(draft / f"{name}.csv")
        more(draft)

    write(arguments, folder, name, data, figure, files)
