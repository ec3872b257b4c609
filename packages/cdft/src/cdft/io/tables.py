"""CSV files that state their own units and conditions, and that any CSV reader opens."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .conditions import NO_SOLID, Conditions, numbers
from .quantities import unit_of

_FORMULA = tuple("=+-@\t\r")  # a spreadsheet would run a cell that begins with one of these
_PATHS = "model", "solid", "solute"


def write_table(path: Path, data: xr.Dataset, conditions: Conditions, model: str) -> None:
    """Write one row for each point of ``data``, below one row of column names.

    The ``conditions`` follow the data as constant columns, since comment lines or units within
    the names would break programs that read columns by name. The last column lists the unit of
    every numeric column, as in ``pressure=bar; absolute=mol/kg``.
    """
    table = data.to_dataframe().reset_index()
    numeric = [name for name in table if data[name].dtype.kind in "fiu"]
    units = {name: unit_of(data[name]) for name in numeric}
    names = {"model": model, **conditions.names, "solid": conditions.names.get("solid", NO_SOLID)}
    if "gas" in data.dims:  # that column then names each row's own gas
        names["feed"] = conditions.names["gas"]
    for name, text in names.items():
        if name not in table:
            table[name] = text
    for name, value in conditions.values.items():
        if name not in table:
            table[name] = np.asarray(value).item() if np.size(value) == 1 else numbers(value)
            units[name] = conditions.units.get(name, "1")
    for name in table.columns.difference(list(units)):
        table[name] = [_as_text(cell, "./" if name in _PATHS else "'") for cell in table[name]]
    table["units"] = "; ".join(f"{name}={unit}" for name, unit in units.items())
    table.to_csv(path, index=False)


def _as_text(cell: Any, prefix: str) -> Any:
    return prefix + cell if isinstance(cell, str) and cell.startswith(_FORMULA) else cell
