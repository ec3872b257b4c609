"""The commands for a critical nucleus and for a contact angle."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import cdft

from ..io.conditions import Conditions
from ..io.liquid_plots import nucleation_figure, wetting_figure
from ..io.tables import write_table
from ..properties import nucleation, wetting
from ..properties.failures import Failure, attempt, mark_failures, values_of
from .outputs import begin, print_table, print_values, write

_PROFILES = "profiles.csv"
_MOST_STATES = 200
_STATES = "supersaturation", "pressure", "chemical_potential"
_NUCLEUS_COLUMNS = (
    "kind",
    "barrier_over_T",
    "classical_barrier_over_T",
    "radius",
    "classical_radius",
)


def nucleus(arguments: Namespace) -> None:
    along = next(name for name in _STATES if getattr(arguments, name) is not None)
    values, temperature = _distinct(getattr(arguments, along)), arguments.temperature
    fluid, folder = begin(arguments, _PROFILES)
    outcomes = [attempt(cdft.nucleus, fluid, temperature, **{along: each}) for each in values]
    result = _collected(outcomes, along, values, nucleation.UNITS)
    result["density"] = result.density.fillna(result.bulk_density)  # the spheres differ in size
    for name in ("barrier", "classical_barrier"):
        result[f"{name}_over_T"] = (result[name] / temperature).assign_attrs(units="1")
    if len(values) == 1:
        point = result.drop_vars("density").squeeze(along)
        print_values({str(name): _rounded(point[name].item()) for name in (along, *point)})
    else:
        print_table(result[[*_NUCLEUS_COLUMNS, "excess_particles"]])
    conditions = Conditions.reduced(fluid, temperature=temperature)
    _write(arguments, folder, result, nucleation_figure(result), conditions)


def contact_angle(arguments: Namespace) -> None:
    values, temperature = _distinct(arguments.strength), arguments.temperature
    fluid, folder = begin(arguments, _PROFILES)
    outcomes = [attempt(cdft.contact_angle, fluid, each, temperature) for each in values]
    result = _collected(outcomes, "strength", values, wetting.UNITS)
    result.strength.attrs["units"] = "epsilon"
    print_table(result.drop_dims(["phase", "z"]))
    conditions = Conditions.reduced(fluid, "9-3 wall", temperature=temperature)
    _write(arguments, folder, result, wetting_figure(result), conditions)


def _distinct(values: Sequence[float]) -> list[float]:
    if len(values) > _MOST_STATES:
        raise ValueError(f"give at most {_MOST_STATES} values at a time, got {len(values)}")
    return sorted(set(values))


def _rounded(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.5g}"


def _collected(
    outcomes: Sequence[Any], along: str, values: list[float], units: Mapping[str, str | None]
) -> xr.Dataset:
    """The outcomes' fields and profiles ``along`` one axis. A field without a unit is text."""
    result = xr.Dataset(coords={along: values})
    for name, unit in units.items():
        if unit is None:
            result[name] = along, np.array([getattr(each, name, "") for each in outcomes], object)
        elif name != along:
            result[name] = along, values_of(outcomes, attrgetter(name)), {"units": unit}
    result = mark_failures(result, [along], outcomes)
    solved = zip(values, outcomes, strict=True)
    profiles = [
        e.density.expand_dims({along: [v]}) for v, e in solved if not isinstance(e, Failure)
    ]
    return result.assign(density=xr.concat(profiles, along, join="outer"))


def _write(
    arguments: Namespace, folder: Path, result: xr.Dataset, figure: Figure, conditions: Conditions
) -> None:
    """The usual files, with the profiles in a table of their own."""

    def more(draft: Path) -> None:
        write_table(draft / _PROFILES, result[["density"]], conditions, arguments.model)

    table, name = result.drop_dims(result.density.dims[1:]), arguments.command
    write(arguments, folder, name, result, figure, more, conditions=conditions, table=table)
