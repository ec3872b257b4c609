"""Measured isotherms, from the files that instruments and pyGAPS write."""

import re
from pathlib import Path

import xarray as xr

from sim_data.storage import PathLike, check_size

from .aif import aif_record
from .isotherm_tables import json_record, table_record
from .isotherm_units import gas_name

_MOST_BYTES = 2**22


def read_isotherm(
    path: PathLike,
    *,
    gas: str | None = None,
    pressure_unit: str | None = None,
    loading_unit: str | None = None,
) -> xr.DataArray:
    """Read an isotherm from AIF, from pyGAPS's JSON or from a plain table, as loadings in mmol/g.

    The axis ``pressure`` is in the order of the file, and its ``units`` are "bar" or "p/p0". Along
    it run the coordinates ``branch`` and, if the file has it, ``saturation_pressure``. The
    attributes are the ``solid``, and the ``gas`` and the ``temperature`` in K if they are known.
    The two units replace those of the file, and ``gas`` names a gas that the file does not.
    """
    check_size(path, _MOST_BYTES)
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    try:
        if "\0" in text:
            raise ValueError("it is not text in UTF-8: save it as AIF, JSON or CSV UTF-8")
        if re.search(r"(?im)^\s*_(adsorp|desorp|exptl)[_.]", text):
            record = aif_record(text)
        elif re.match(r"\s*(\{|\[\s*\{)", text) or Path(path).suffix.lower() == ".json":
            record = json_record(text)
        else:
            record = table_record(path, text)
        if gas and record.gas and gas_name(gas) != gas_name(record.gas):
            raise ValueError(f"its gas is {record.gas}, not {gas}: correct the file or the option")
        record.gas, record.solid = gas or record.gas, record.solid or Path(path).stem
        record.pressure_unit = pressure_unit or record.pressure_unit
        record.loading_unit = loading_unit or record.loading_unit
        return record.converted()
    except ValueError as error:
        raise ValueError(f"{path}: {error}".replace(f" of {path}", "")) from None
