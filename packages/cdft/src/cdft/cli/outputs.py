"""What a command prints and writes. Every output names the state and the model."""

import textwrap
from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import cdft
from sim_data import check_results, write_results
from sim_data.storage import write_store

from ..io.conditions import NO_SOLID, Conditions, numbers
from ..io.tables import write_table

DENSITY_FILES = "density.cube", "density.vtk"
_DOTS_PER_INCH, _LETTERS_PER_INCH = 200, 12
_STEMS = {"solve": "density", "invert": "potential"}  # other results take their command's name


def begin(arguments: Namespace, *others: str) -> tuple[cdft.Functional, Path]:
    """Load the model, and refuse an occupied folder before the calculation starts.

    ``others`` are the files that the command writes besides its store, picture and table.
    """
    subject = Path(getattr(arguments, "potential", arguments.model)).stem
    folder = arguments.output or Path(f"{subject}-{arguments.command}")
    stem = _STEMS.get(arguments.command, arguments.command)
    names = [f"{stem}.{suffix}" for suffix in ("zarr", "png", "csv")]
    names += (*DENSITY_FILES, "isotherm.aif") if getattr(arguments, "gas", None) else ()
    check_results(folder, [*names, *others], overwrite=True, kind="cdft")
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


def print_values(values: Mapping[str, Any]) -> None:
    """Print each name with its number, numbers or text."""
    width = max(20, 2 + max(map(len, values)))
    for name, value in values.items():
        text = value if isinstance(value, str) else numbers(value)
        print(f"{name.replace('_', ' '):{width}}{text}")


def write(
    arguments: Namespace,
    folder: Path,
    name: str,
    data: xr.Dataset,
    figure: Figure,
    more: Callable[[Path], None] = lambda _: None,
    *,
    conditions: Conditions | None = None,
    table: xr.Dataset | None = None,
) -> None:
    """Print the ``conditions``, and write ``data`` as a Zarr store, a CSV file and the ``figure``.

    By default, the conditions are those in the attributes of a real gas's ``data``, and the
    ``table`` for the CSV file is all of the data but its three-dimensional fields.
    """
    model = arguments.model
    if conditions is None:
        solid = Path(getattr(arguments, "potential", NO_SOLID)).name
        conditions = Conditions.of(data.assign_attrs({"solid": solid} | data.attrs))
    print(conditions.describe())
    print(f"model {model}")
    width = int(_LETTERS_PER_INCH * figure.get_figwidth())
    title = "\n".join(textwrap.fill(line, width) for line in conditions.title().splitlines())
    figure.suptitle(title, fontsize="medium", parse_math=False)
    figure.supxlabel(f"model {model}", fontsize="small", x=0.99, ha="right", parse_math=False)
    if table is None:
        table = data.drop_dims([*"xyz", "atom", "xyz"] * ("x" in data.dims), errors="ignore")
    labels = {dim: data[dim].astype(object) for dim in data.dims if data[dim].dtype.kind == "U"}
    stated = {key: np.asarray(value).tolist() for key, value in conditions.values.items()}
    # In a store, "gas" marks a real gas, whose results are in laboratory units.
    stated |= {"fluid" if key == "gas" else key: text for key, text in conditions.names.items()}
    attrs = {key: value for key, value in stated.items() if key not in data.variables}
    with write_results(folder, overwrite=arguments.overwrite, kind="cdft") as draft:
        stored = data.assign_coords(labels).assign_attrs(attrs | data.attrs | {"model": model})
        write_store(stored, draft / f"{name}.zarr")
        figure.savefig(draft / f"{name}.png", dpi=_DOTS_PER_INCH)
        if table.data_vars:
            write_table(draft / f"{name}.csv", table, conditions, model)
        more(draft)
        written = sorted(str(folder / path.name) for path in draft.iterdir())
    print("wrote", ", ".join(written))
