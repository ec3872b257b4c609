"""Turning command-line options into a potential, a loading and a range of values."""

import inspect
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cdft
from sim_data.fields import geometries

BUILT_IN: dict[str, Any] = {
    "slit": geometries.slit,
    "gyroid": geometries.gyroid,
    "colloids": geometries.colloids,
    "solute": geometries.solute,
}
_TEMPERATURE, _CHEMICAL_POTENTIAL = 1.2, -2.0
_MAX_POINTS = 10_000
SHAPES = "width", "strength", "sigma", "separation", "side", "lengths"


def geometry(arguments: Namespace) -> tuple[cdft.Grid, Any, float]:
    name, temperature = arguments.potential.lower(), arguments.temperature
    spacing = arguments.spacing
    options, build = _shape_options(arguments), BUILT_IN.get(name)
    if stray := set(options) - set(inspect.signature(build or cdft.read_potential).parameters):
        raise ValueError(f"--{min(stray)} does not apply to {arguments.potential}")
    if build:
        potential = build(**options)
        spacing = (0.25 if name in ("slit", "solute") else 0.5) if spacing is None else spacing
        temperature = _TEMPERATURE if temperature is None else temperature
        return cdft.Grid(potential.lengths, spacing), potential, temperature
    if Path(name).suffix == ".cif":
        raise ValueError("a structure is for `cdft isotherm`, with --gas, --atoms and --pressure")
    if not Path(arguments.potential).is_file():
        raise FileNotFoundError(
            f"{arguments.potential} is no file, nor one of {', '.join(BUILT_IN)}"
        )
    if temperature is None:
        raise ValueError("a potential from a file needs --temperature")
    return *cdft.read_potential(arguments.potential, spacing=spacing, **options), temperature


def solid_name(arguments: Namespace) -> str:
    """The name of the potential's file, or a built-in geometry with all its dimensions."""
    name = arguments.potential.lower()
    if name not in BUILT_IN:
        return Path(arguments.potential).name
    shape = inspect.signature(BUILT_IN[name]).bind(**_shape_options(arguments))
    shape.apply_defaults()
    return f"{name} ({'; '.join(f'{key} {value:g}' for key, value in shape.arguments.items())})"


def _shape_options(arguments: Namespace) -> dict[str, Any]:
    return {key: value for key in SHAPES if (value := getattr(arguments, key)) is not None}


def loading(arguments: Namespace, has_default: bool) -> dict[str, Any]:
    if arguments.particles is not None or arguments.chemical_potential is not None:
        return {name: getattr(arguments, name) for name in ("particles", "chemical_potential")}
    if not has_default:
        raise ValueError("a potential from a file needs --particles or --chemical-potential")
    return {"chemical_potential": _CHEMICAL_POTENTIAL}


def points(span: Sequence[float]) -> list[float]:
    """The values of a range FIRST LAST COUNT, or of a single number."""
    if len(span) not in (1, 3):
        raise ValueError(f"give one number, or a range as FIRST LAST COUNT, got {span}")
    first, last, count = span if len(span) == 3 else (span[0], span[0], 1)
    if not (np.isfinite(span).all() and 1 <= count <= _MAX_POINTS and count % 1 == 0):
        raise ValueError(f"a range needs two ends and a whole count to {_MAX_POINTS:,}, got {span}")
    return np.linspace(first, last, int(count)).tolist()
