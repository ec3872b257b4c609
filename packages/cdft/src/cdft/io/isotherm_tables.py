"""Isotherms as plain tables, and as pyGAPS's JSON and CSV."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sim_data.storage import Column, PathLike, TextTable, as_numbers, read_text_table, squashed

from ..pores.gases import GASES
from .isotherm_units import RELATIVE, Record, gas_name, loading_unit, pressure_unit

_REVERSAL = 0.005  # of the pressure; noise does not lower it by more near saturation
_EXAMPLE = "pressure (p/p0), loading (mmol/g)"
_LOADING_WORDS = "loading|amount|quantity|uptake|volume|vol|adsorbed|excess|absolute|of|gas|n2"
_LOADING_UNITS = "m?mol|cm|cc|ml|mg"
# The start of each column's title, in lower case without punctuation. The rest is its unit.
_TITLES = {
    "saturation": r"saturation(?:pressure)?|pressuresaturation|p[0o](?!re|int)|psat",
    "pressure": r"(?:relative|rel|absolute|abs|equilibrium)?(?:pressure|press)"
    r"|pe?(?=$|rel|pp?[0os]?$|m?bar|[hkm]?pa$|torr|mmhg|atm|psi)",
    "branch": r"branch|direction",
    "loading": rf"(?:{_LOADING_WORDS})+(?:nitrogen|argon|ads)?"
    rf"|[nqv](?:ads|a)?(?=$|{_LOADING_UNITS})|(?=(?:{_LOADING_UNITS})3?(?:stp)?k?g)",
}
# A line of a name and one value, such as "temperature,77.355".
_SETTING = r"([^\W\d]{3}[^,;\t:=]*?) *[,;\t:=]\s*([^;\t]*?)[,;\t]*"
_NOT_A_ROW = (
    rf"(?i)(?!nan|inf|null|none|(?:ads|des)(?:orption)?\W){_SETTING}|\W*(?:{_LOADING_UNITS}).*"
)
_SYNONYMS = {
    "gas": "adsorbate",
    "adsorptive": "adsorbate",
    "solid": "material",
    "sample": "material",
}


def json_record(text: str) -> Record:
    """The isotherm in the ``text`` of one of pyGAPS's JSON files."""
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error}): correct that place") from None
    points = document.get("isothermdata") if isinstance(document, dict) else None
    if not isinstance(points, list):
        raise ValueError("it has no list 'isotherm_data': save a PointIsotherm with pyGAPS")
    record = _described(document)
    for number, point in enumerate(points, 1):
        own = point if isinstance(point, dict) else {}
        if not (values := as_numbers([str(own.get(key)) for key in ("pressure", "loading")])):
            raise ValueError(f"point {number} needs a number for 'pressure' and for 'loading'")
        record.pressures.append(values[0])
        record.loadings.append(values[1])
        record.branches.append(_branch(str(own.get("branch", "ads")), f"point {number}"))
        record.saturation += as_numbers([str(own.get("pressuresaturation"))]) or []
    if "desorption" not in record.branches:  # older files do not mark it
        record.branches = []
    elif record.branches != sorted(record.branches):
        raise ValueError("adsorption points follow desorption: check each point's 'branch'")
    elif record.branches[0] == "adsorption":
        rising = record.pressures[: record.branches.index("desorption")]
        if rising[-1] < (1 - _REVERSAL) * max(rising):
            raise ValueError(
                f"the pressure falls at point {len(rising)}, which is not marked as desorption: "
                "give it a 'branch', or remove it"
            )
    return record


def table_record(path: PathLike, text: str) -> Record:
    """The isotherm in a table with this ``text``. A title may give the gas and temperature."""
    table = read_text_table(path, _TITLES, _NOT_A_ROW)
    _check_no_row_is_lost(table, text.splitlines())
    notes = [note.strip("#,;\t ") for _, note in table.notes]
    settings = [found for note in notes if (found := re.fullmatch(_SETTING, note))]
    record = _described({_SYNONYMS.get(key := squashed(s[1]), key): s[2] for s in settings})
    record.gas = record.gas or _mentioned_gas(table)
    temperatures = set(re.findall(r"\d+(?:[.,]\d+)? ?K\b", " ".join(notes)))
    if not record.temperature.strip() and len(temperatures) == 1:
        record.temperature = temperatures.pop()
    if table.columns is None:
        if len(table.rows[0][1]) != 2:
            raise ValueError(f"its columns need a header, such as {_EXAMPLE!r}")
        record.pressures, record.loadings = _numbers(table, 0), _numbers(table, 1)
        return record
    pressures = table.columns.get("pressure", [])
    relative = [each for each in pressures if re.search(r"(?i)rel|p[\s_]*/[\s_]*p", each.title)]
    pressure = relative[0] if len(relative) == 1 else table.column(["pressure"], _EXAMPLE)[1]
    loading = table.column(["loading"], _EXAMPLE)[1]
    record.pressures, record.loadings = (_numbers(table, c.index) for c in (pressure, loading))
    record.pressure_unit = (
        RELATIVE + "%" * ("%" in pressure.title)
        if relative
        else (_unit(table, pressure, pressure_unit) or record.pressure_unit)
    )
    record.loading_unit = _unit(table, loading, loading_unit) or record.loading_unit
    if "saturation" in table.columns and not relative:
        column = table.column(["saturation"], _EXAMPLE)[1]
        own, usual = (pressure_unit(u or record.pressure_unit)[1] for u in (column.unit, ""))
        record.saturation = [value * own / usual for value in _numbers(table, column.index)]
    if "branch" in table.columns:
        index = table.column(["branch"], _EXAMPLE)[1].index
        record.branches = [_branch(row[index], f"line {number}") for number, row in table.rows]
    return record


def _check_no_row_is_lost(table: TextTable, lines: list[str]) -> None:
    """Refuse a row with a stray word, which would pass for a title or a setting."""
    rows = {number for number, _ in table.rows}
    first = min(rows) - (table.columns is not None)
    for number, _ in table.notes:
        line = lines[number - 1].strip()
        is_note = number < first or number in rows or line.lstrip('"').startswith("#")
        if not is_note and any(as_numbers([cell]) for cell in re.split(r'[\s,;|"]+', line)):
            raise ValueError(f"line {number} is no row of numbers: correct it, or put # before it")


def _described(settings: Mapping[str, Any]) -> Record:
    """A record without points, from pyGAPS's names for the settings, after `squashed`."""

    def text(key: str) -> str:
        value = settings.get(key)
        return str((value.get("name") if isinstance(value, dict) else value) or "").strip()

    mode, unit, basis = text("pressuremode").lower(), text("loadingunit"), text("loadingbasis")
    if basis.lower() not in ("", "molar", "mass"):
        raise ValueError(f"its loading_basis is {basis!r}: convert it to 'molar' with pyGAPS")
    return Record(
        pressure_unit=mode if mode.startswith("relative") else text("pressureunit"),
        loading_unit="/".join(filter(None, (unit, text("materialunit") or text("adsorbentunit")))),
        gas=text("adsorbate"),
        solid=text("material"),
        temperature=f"{text('temperature') or text('temperaturek')} {text('temperatureunit')}",
    )


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if found.setdefault(squashed(key), value) not in (value,):
            raise ValueError(f"{key!r} is given twice, with different values: delete one")
    return found


def _branch(text: str, place: str) -> str:
    for branch, code in (("adsorption", "0"), ("desorption", "1")):
        if (word := squashed(text)) and (branch.startswith(word) or word == code):
            return branch
    raise ValueError(f"the branch in {place} is {text[:30]!r}: write ads or des")


def _numbers(table: TextTable, index: int) -> list[float]:
    values = []
    for number, row in table.rows:
        if not (found := as_numbers([row[index]])):
            raise ValueError(f"line {number} has {row[index][:30]!r} for a number: correct it")
        values += found
    return values


def _unit(table: TextTable, column: Column, parse: Any) -> str:
    """The unit in a column's title, or else in a row of units between the header and the data."""
    if column.unit:
        return column.unit + "%" * ("%" in column.title)
    above = [note for number, note in table.notes if number < table.rows[0][0]]
    cells = re.split(r"\s*[,;|\t]\s*|\s+(?!STP)", above[-1].strip("#,;|\t ")) if above else []
    if len(cells) > column.index:
        with suppress(ValueError):
            parse(cells[column.index])
            return str(cells[column.index])
    return ""


def _mentioned_gas(table: TextTable) -> str:
    """The one built-in gas that the header, the titles and the comments name, if any."""
    words = re.findall(r"[^\W_]+", " ".join([table.header, *(note for _, note in table.notes)]))
    gases = {gas.name for gas in GASES.values()} & set(map(gas_name, words))
    if len(gases) > 1:
        raise ValueError(f"it mentions {' and '.join(sorted(gases))}: add a line like '# gas: N2'")
    return "".join(gases)
