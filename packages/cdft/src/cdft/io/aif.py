"""The adsorption information format (AIF): Evans, Bon, Senkovska and Kaskel, Langmuir (2021)."""

import re

import numpy as np
import xarray as xr

from sim_data import atomic_path
from sim_data.storage import PathLike

from .crystals.cif_syntax import read_blocks
from .isotherm_units import Record

_VERSION = "d546195"  # of the format's dictionary
_LOOPS = {"adsorption": "_adsorp_", "desorption": "_desorp_"}
# pyGAPS reads its own items in preference to the format's, and needs them all.
_PYGAPS_UNITS = {
    "pressure_mode": "absolute",
    "pressure_unit": "bar",
    "loading_basis": "molar",
    "loading_unit": "mmol",
    "material_basis": "mass",
    "material_unit": "g",
    "temperature_unit": "K",
}


def write_aif(result: xr.Dataset, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a `gas_isotherm` of one gas in the adsorption information format, which pyGAPS opens.

    The amount is the excess loading, as an experiment measures it, and a further column holds the
    absolute loading. The desorption branch is written only if it differs from adsorption.
    Pressures without a result are left out.
    """
    if "excess" not in result or set(result.excess.dims) != {"branch", "pressure"}:
        raise ValueError(
            "an AIF file holds a whole `gas_isotherm` of one gas: write a mixture or a single "
            "pressure as CSV"
        )
    items = {
        "_audit_aif_version": _VERSION,
        "_audit_creation_method": f"cdft, model {result.attrs.get('model', 'unnamed')}",
        "_exptl_adsorptive": result.attrs["gas"],
        "_exptl_temperature": float(result.attrs["temperature"]),
        "_exptl_method": "simulation",
        "_exptl_isotherm_type": "excess",
        "_adsnt_material_id": result.attrs.get("solid", "unnamed"),
        "_units_temperature": "K",
        "_units_pressure": "bar",
        "_units_mass": "g",
        "_units_loading": "mmol/g",
    } | {f"_pygaps_{name}": unit for name, unit in _PYGAPS_UNITS.items()}
    lines = ["data_isotherm", *(f"{tag} {_value(value)}" for tag, value in items.items())]
    tables = []
    for branch in _LOOPS:
        own = result.sel(branch=branch).sortby("pressure")
        table = np.column_stack([own.pressure, own.excess, own.absolute])
        tables.append(table[np.isfinite(table).all(1)])
    if not len(tables[0]):
        raise ValueError("the adsorption branch has no result at any pressure: nothing is written")
    has_loop = len(tables[1]) and not np.array_equal(*tables)
    for prefix, table in zip(_LOOPS.values(), [tables[0], tables[1][::-1]], strict=True):
        lines += ["", "loop_", *(prefix + tag for tag in ("pressure", "amount", "amount_absolute"))]
        lines += [" ".join(f"{value:.8g}" for value in row) for row in table]
        if not has_loop:
            break
    with atomic_path(path, overwrite=overwrite) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _value(value: object) -> str:
    """A number, or one line of text in the single quotes that pyGAPS expects."""
    if not isinstance(value, str):
        return repr(value)
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", value).split())
    # In CIF, a quote ends the text if a space or a comment follows it.
    return "'" + re.sub(r"'(?=[ #])", "\N{RIGHT SINGLE QUOTATION MARK}", text) + "'"


def aif_record(text: str) -> Record:
    """The isotherm in the ``text`` of an AIF file."""
    blocks = [
        block
        for block in read_blocks(text)
        if any(tag.startswith(tuple(_LOOPS.values())) for tag in block.items)
    ]
    if len(blocks) != 1:
        raise ValueError(f"it holds {len(blocks)} isotherms: save exactly one in a file")
    (block,) = blocks
    record = Record(
        pressure_unit=block.text("_units_pressure"),
        loading_unit=block.text("_units_loading"),
        gas=block.text("_exptl_adsorptive", "_exptl_adsorptive_name"),
        solid=block.text("_adsnt_material_id", "_sample_material_id", "_adsnt_sample_name"),
        temperature=f"{block.text('_exptl_temperature')} {block.text('_units_temperature')}",
    )
    for branch, prefix in _LOOPS.items():
        if not any(tag.startswith(prefix) for tag in block.items):
            continue
        pressures, amounts = (block.numbers(prefix + tag) for tag in ("pressure", "amount"))
        if len(pressures) != len(amounts):
            raise ValueError(f"{prefix}pressure and {prefix}amount must be columns of one loop")
        record.pressures += pressures
        record.loadings += amounts
        record.branches += [branch] * len(pressures)
        for tag in (f"{prefix}p0", "_exptl_p0"):
            if block.column(tag):
                record.saturation += np.resize(block.numbers(tag), len(pressures)).tolist()
                break
    return record
