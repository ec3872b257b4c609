"""The force-field files of RASPA: force_field_mixing_rules.def, and RASPA3's force_field.json."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from ase.data import atomic_numbers

from sim_data.storage import read_text, squashed

_MOST_BYTES = 2**22
_ROW = re.compile(r"(?i)^[\s\"]*(\S+?)[\s,;\"]+(lennard[-_ ]?jones|none)\b([^#]*?)(?://.*|#.*)?$")
_OVERRIDES = r"number of (rules to overwrite|pseudo atoms)"


def read_raspa(path: Path) -> list[tuple[str, list[str]]] | None:
    """Each element with its sigma and epsilon as typed, or None if the file is not RASPA's.

    A name such as ``Zn_``, which RASPA matches to every zinc atom, counts as that element, and so
    does ``Zn``. Other names, such as ``CH4_sp3`` or ``O_co2``, are skipped.
    """
    text = read_text(path, _MOST_BYTES)
    if text.lstrip().startswith("{"):
        rows, rules = _json_rows(text, path)
    elif re.search(_OVERRIDES, text, re.I):
        raise ValueError(
            f"{path} is not the file of RASPA that holds the atoms' parameters: give "
            "force_field_mixing_rules.def"
        )
    else:
        lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
        found = [match for line in lines if (match := _ROW.match(line))]
        rows = [(m[1], re.split(r'[\s;"]+|,(?=\s|\d+\.|$)', m[3].strip(' \t,;"'))) for m in found]
        rules = {squashed(line) for line in lines}
        if not any(match[2].lower() != "none" for match in found):
            return None
    if "jorgensen" in rules:
        raise ValueError(
            f"{path} is for Jorgensen's mixing rule, but cdft mixes by Lorentz and Berthelot's: "
            "give parameters that were made for that rule"
        )
    if rules & {"truncated", "yes"}:
        logging.getLogger("cdft").warning(
            "cdft: only sigma and epsilon are taken from %s. The potential is shifted to zero at "
            "the cutoff, and has no tail correction",
            path,
        )
    # As in RASPA, a later row replaces an earlier one. But CO need not be cobalt, so Co comes last.
    rows.sort(key=lambda row: row[0].istitle())
    named = {name.removesuffix("_").capitalize(): numbers for name, numbers in rows}
    return [
        (name, [*numbers, ""][1::-1] if any(numbers) else ["0", "0"])
        for name, numbers in named.items()
        if name in atomic_numbers
    ]


def _json_rows(text: str, path: Path) -> tuple[list[tuple[str, list[str]]], set[str]]:
    try:
        content: dict[str, Any] = json.loads(text)
        rows = [
            (str(each["name"]), list(map(str, each.get("parameters", []))))
            for each in content["SelfInteractions"]
            if squashed(each["type"]) in ("lennardjones", "none")
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError(
            f"{path} is not a force_field.json of RASPA3, whose SelfInteractions each have a name, "
            "a type and parameters: give that file, or a table"
        ) from None
    rules = {squashed(str(content.get(key))) for key in ("MixingRule", "TruncationMethod")}
    return rows, rules | ({"yes"} if content.get("TailCorrections") is True else set())
