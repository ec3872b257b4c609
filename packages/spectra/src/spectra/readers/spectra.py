"""Spectra from JCAMP-DX and from text columns, over ascending wavenumbers."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..output.destination import PathLike
from ..spectrum import ARBITRARY, checked, is_unlabelled_transmittance, make_spectrum
from ..units import INTENSITY, LIGHT_SPEED, STATES
from .jcamp import Block, is_jcamp, parse_blocks
from .table import Table, parse_table
from .text import naming, quoted, read_text

# Each unit's spellings, and (factor, power): wavenumber = factor x^power.
_X_UNITS = {
    "cm^-1": (r"1 ?/ ?cm|cm[ ^_{(*]*[-\N{MINUS SIGN}]1|wave ?numbers?", 1.0, 1),
    "um": (r"micromet|micron|(?<![a-z])[uμ�]m\b", 1e4, -1),
    "nm": (r"nanomet|(?<![a-z])nm\b", 1e7, -1),
    "THz": (r"thz\b", 1e-3 / LIGHT_SPEED, 1),
}
_Y_UNITS = {
    INTENSITY: r"km/mol per cm",
    STATES: r"modes per cm",
    "transmittance": r"transmi|% ?t\b|\bt ?[(\[]?%|^t$",
    "reflectance": r"reflect[ai]|% ?r\b|\br ?[(\[]?%|^r$",
    "absorbance": r"absorbance|^abs\b|^a$|optical density|^od$",
    "kubelka-munk": r"kubelka|^k-?m$|^f ?\(r\)",
}
_LOGARITHM = re.compile(r"(-\s*log|log\w* ?\(? ?1 ?/)")  # of transmittance or reflectance
# Shimadzu writes "##YUNITS=%T" above its columns, and JASCO "YUNITS<tab>%T".
_RECORD = re.compile(r"^[# ]*([xy]) ?units?\s*[=:,;\t]\s*(.*?)[\s,;]*$", re.I | re.M)
_X_NAME = re.compile(r"wave|freq|^x\b|^nu\b")
_Y_NAME = re.compile(r"intens|absor|transm|reflect|signal|^y\b")
_NEITHER = re.compile(r"error|^(mode|index|row|no\.?|n|#)$")


def read_spectrum(
    path: PathLike,
    block: int = 0,
    *,
    x_unit: str | None = None,
    y_unit: str | None = None,
    columns: Sequence[int] | None = None,
) -> xr.DataArray:
    """Read JCAMP-DX or text columns as a DataArray over ascending ``wavenumber``.

    The values are the file's own, and ``attrs["units"]`` says what they are: ``to_absorbance``
    converts transmittance and reflectance. ``attrs["notes"]`` lists anything that was skipped.

    Args:
        path: the file. Its content decides the format.
        block: the index of the spectrum in a JCAMP-DX file. ``attrs["blocks"]`` counts them.
        x_unit: "cm^-1", "um", "nm" or "THz", if the file does not say. Otherwise cm^-1.
        y_unit: "transmittance", "reflectance" or "absorbance", if the file does not say.
        columns: (x, y), counted from 1, in a table with more than two.
    """
    with naming(path):
        text = read_text(path)
        blocks = parse_blocks(text) if is_jcamp(text) else []
        if block not in range(len(blocks) or 1):
            raise ValueError(f"block must be from 0 to {(len(blocks) or 1) - 1}, got {block}")
        if blocks:
            spectrum = _from_block(blocks[block], x_unit, y_unit).assign_attrs(blocks=len(blocks))
        else:
            spectrum = _from_table(parse_table(text), x_unit, y_unit, columns)
    if is_unlabelled_transmittance(spectrum):
        spectrum.attrs["notes"].append(
            "the file does not say what its values are. Its bands point down, so fits take it as "
            "transmittance; if it is not, give y_unit"
        )
    if len(blocks) > 1:
        spectrum.attrs["notes"].append(f"read block {block} of blocks 0 to {len(blocks) - 1}")
    return spectrum


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().replace("_", " ").strip()


def _x_units(label: str) -> list[str]:
    return [name for name, (words, _, _) in _X_UNITS.items() if re.search(words, _plain(label))]


def _y_units(label: str) -> list[str]:
    if _LOGARITHM.search(_plain(label)):
        return ["absorbance"]
    return [name for name, words in _Y_UNITS.items() if re.search(words, _plain(label))]


def _resolve_unit(name: str, given: str | None, known: list[str], stated: list[str]) -> str | None:
    """Choose between the unit that the user has ``given`` and those that the file has ``stated``.

    ``known`` holds the units that the user's text matches. A contradiction raises a ValueError.
    """
    if given and not known:
        choices = (
            ", ".join(_X_UNITS) if name == "x_unit" else "transmittance, reflectance, absorbance"
        )
        raise ValueError(f"unknown {name} {given!r}: choose from {choices}")
    if known and stated and known[0] not in stated:
        raise ValueError(f"{name} is {given!r}, but the file states {stated[0]}: omit {name}")
    if not known and len(stated) > 1:
        raise ValueError(f"the header names both {' and '.join(stated)}: give {name}")
    return next(iter(known + stated), None)


def _wavenumbers(x: np.ndarray, unit: str) -> np.ndarray:
    _, factor, power = _X_UNITS[unit]
    if power < 0 and not (x > 1e-6).all():
        raise ValueError(f"wavelengths must be positive, got {x.min():g} {unit}")
    return factor * x**power


def _from_block(block: Block, x_unit: str | None, y_unit: str | None) -> xr.DataArray:
    x_label, y_label = (block.header.get(key, "") for key in ("XUNITS", "YUNITS"))
    unit = _resolve_unit("x_unit", x_unit, _x_units(x_unit or ""), _x_units(x_label))
    if unit is None:
        raise ValueError(
            f"##XUNITS is {quoted(x_label or 'missing')}, not 1/CM, MICROMETERS or NANOMETERS: "
            "if this is an infrared spectrum, give x_unit"
        )
    units = _resolve_unit("y_unit", y_unit, _y_units(y_unit or ""), _y_units(y_label))
    with np.errstate(over="ignore", invalid="ignore"):  # reported by ``checked``
        x, y, notes = block.points()
    spectrum = make_spectrum(_wavenumbers(x, unit), y, units or y_label.lower() or ARBITRARY)
    credits = {key.lower(): block.header[key] for key in ("TITLE", "OWNER") if key in block.header}
    return checked(spectrum).assign_attrs(credits, notes=notes)


def _xy_columns(table: Table, labels: list[str]) -> list[int]:
    """The x and y columns: by their names, or because there are only two."""
    usable = [c for c, label in enumerate(labels) if not _NEITHER.search(label)]
    numeric = [c for c in table.numeric if c in usable]
    ys = [c for c in usable if _y_units(labels[c]) or _Y_NAME.search(labels[c])]
    xs = [c for c in usable if c not in ys and (_x_units(labels[c]) or _X_NAME.search(labels[c]))]
    xs = xs or [c for c in numeric if c not in ys and len(numeric) == 2]
    ys = ys or [c for c in numeric if c not in xs[:1]]
    if not xs or len(ys) != 1:
        raise ValueError(
            f"cannot tell which of the {len(table.numeric)} columns of numbers are x and y: "
            "give columns. (Decimal commas need semicolons or tabs between the columns.)"
        )
    return [xs[0], ys[0]]


def labelled_pair(table: Table, columns: Sequence[int] | None) -> tuple[list[int], list[str]]:
    """The indices of a table's x and y columns, and every column's label in lower case."""
    # The heading nearest to the data may be a row of units, with the names above it. A line such as
    # "KEY=value" is not a heading.
    rows = [row for row in table.headings if not re.match(r"[A-Z ]+=", row[0])][:2]
    if [any(_X_NAME.search(_plain(cell)) for cell in row) for row in rows] != [False, True]:
        rows = rows[:1]
    width = table.values.shape[1]
    labels = [_plain(" ".join(row[c] for row in rows[::-1])) for c in range(width)]
    return table.chosen(columns, (2,)) if columns else _xy_columns(table, labels), labels


def _from_table(
    table: Table, x_unit: str | None, y_unit: str | None, columns: Sequence[int] | None
) -> xr.DataArray:
    chosen, labels = labelled_pair(table, columns)
    x, y = table.take(chosen).T
    x_label, y_label = (labels[c] for c in chosen)
    prose = "\n".join(table.preamble)
    records = {axis.lower(): _plain(unit) for axis, unit in _RECORD.findall(prose)}
    x_label, y_label = records.get("x", x_label), records.get("y", y_label)
    other = re.search(r"wavelength|time|hz\b|\bm?ev\b|ppm", x_label)
    stated = _x_units(x_label)
    if not stated and "x" not in records:
        stated = _x_units(re.sub(r"\d ?(nm|[uμµ]m)\b", "", prose))
    unit = _resolve_unit("x_unit", x_unit, _x_units(x_unit or ""), stated)
    if unit is None and (other or "x" in records or 0 < x.min() <= x.max() < 60):
        raise ValueError(
            f"x runs from {x.min():g} to {x.max():g}, with no unit that is known here, and may "
            "not be in cm^-1: give x_unit (cm^-1, um, nm or THz)"
        )
    units = _resolve_unit(
        "y_unit", y_unit, _y_units(y_unit or ""), _y_units(y_label) or _y_units(prose)
    )
    if not units and (bracketed := re.fullmatch(r"intensity \((.+)\)", y_label)):
        units = bracketed[1]
    errors = [c for c in table.numeric if labels[c].startswith("standard error")]
    error = table.take(errors[:1])[:, 0] if errors and not columns else None
    spectrum = make_spectrum(_wavenumbers(x, unit or "cm^-1"), y, units or ARBITRARY, error)
    return checked(spectrum).assign_attrs(notes=list(table.notes))
