"""Screening: the same adsorption figures for many structures, as one table."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from ase import units
from tqdm import tqdm

import sim_data
from sim_data.jobs import Pace, finished, resume
from sim_data.storage import PathLike

from ..functionals.base import Functional
from .cells import read_structure
from .diameters import pore_diameters
from .feed import Gases
from .solid import Parameters, Solid
from .uptake import Uptake

# Each variable's axes after the structure's, and its unit.
_BY_STATE = "pressure", "gas"
_VARIABLES: dict[str, tuple[tuple[str, ...], str]] = {
    "absolute": (_BY_STATE, "mol/kg"),
    "excess": (_BY_STATE, "mol/kg"),
    "error": (_BY_STATE, "mol/kg"),
    "pocket_share": (_BY_STATE, "1"),
    "heat": (("pressure",), "kJ/mol"),
    "selectivity": (("pressure",), "1"),
    "henry_constant": (("gas",), "mol/kg/bar"),
    "henry_heat": (("gas",), "kJ/mol"),
    "pore_volume": ((), "cm^3/g"),
    "crystal_density": ((), "g/cm^3"),
    "largest_diameter": ((), "A"),
    "limiting_diameter": ((), "A"),
}
_MOST_STRUCTURES = 200_000
Row = dict[str, Any]


def screen(
    fluid: Functional,
    structures: Iterable[PathLike],
    gas: Gases,
    temperature: float,
    pressures: Sequence[float],
    *,
    parameters: Parameters | str = "uff",
    cutoff: float = 12.0,
    method: str = "auto",
    block_pockets: bool = False,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """The stable loadings of `gas_isotherm` in each file of ``structures``, and the pores' sizes.

    The ``working_capacity`` is the absolute loading at the highest pressure minus that at the
    lowest. A file that fails keeps whatever figures it has, and its ``reason`` says why the others
    are NaN. The files go to the ``executor``, or else to processes that share ``workers`` cores.
    A ``checkpoint`` file keeps the finished rows, so that a later call does only the others.
    """
    paths = list(dict.fromkeys(map(Path, structures)))
    if not 1 <= len(paths) <= _MOST_STRUCTURES:
        raise ValueError(f"give 1 to {_MOST_STRUCTURES:,} structure files, got {len(paths)}")
    job = Uptake(fluid, parameters, gas, temperature, pressures, cutoff, method, block_pockets)
    settings = job.parameters, job.feed, job.kelvin, job.bars, cutoff, method, block_pockets
    identity, keys = sim_data.fingerprint([fluid.state_dict(), settings]), list(map(_key, paths))
    with sim_data.exclusive(checkpoint) if checkpoint else nullcontext():
        rows = resume(Path(checkpoint), identity).get("rows", {}) if checkpoint else {}
        todo = {n: path.absolute() for n, path in enumerate(paths) if keys[n] not in rows}

        def store() -> None:
            if checkpoint and rows:
                sim_data.write_checkpoint(checkpoint, {"job": identity, "rows": rows})

        is_alone, pace = len(todo) < 2 or workers == 1, Pace()
        with (
            nullcontext(executor) if executor or is_alone
            else sim_data.process_pool(workers, len(todo)) as pool,
            closing(finished(pool, partial(_row, job), todo)) as results,
        ):  # fmt: skip
            try:
                for index, future in tqdm(results, total=len(todo), disable=not progress):
                    rows[keys[index]] = future.result()
                    if pace.due():
                        store()
            finally:
                store()
    return _table(job, paths, [rows[key] for key in keys])


def _key(path: Path) -> str:
    """A row is reused only while its file has the same name and content."""
    try:
        with path.open("rb") as file:
            return f"{path} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError:
        return str(path)


def _row(job: Uptake, path: Path) -> Row:
    row: Row = {}
    try:
        atoms = job.placed(read_structure(path), job.feed, job.fluid)[0].atoms
        row["crystal_density"] = atoms.get_masses().sum() / atoms.get_volume() / units.mol * 1e24
        diameters = pore_diameters(Solid(atoms, job.parameters))
        row["largest_diameter"], row["limiting_diameter"] = diameters
        found = job.of(atoms, False, None).sel(branch="equilibrium")
    except (ValueError, RuntimeError, ArithmeticError, OSError) as error:
        return row | {"reason": str(error)}
    known = found.attrs | {str(name): found[name].values for name in found}
    row |= {n: np.asarray(known[n]).tolist() for n in (*_VARIABLES, "method") if n in known}
    reasons = zip(job.bars, known.get("reason", []), strict=False)
    return row | {"reason": "; ".join(f"at {bar:g} bar, {why}" for bar, why in reasons if why)}


def _table(job: Uptake, paths: list[Path], rows: list[Row]) -> xr.Dataset:
    gases = [gas.name for gas in job.feed.gases]
    coords = {"structure": np.array(list(map(str, paths)), object), "gas": gases}
    table = xr.Dataset(coords=coords | {"pressure": ("pressure", job.bars, {"units": "bar"})})
    for name, (axes, unit) in _VARIABLES.items():
        missing = np.full([table.sizes[axis] for axis in axes], np.nan)
        values = [np.reshape(row.get(name, missing), missing.shape) for row in rows]
        table[name] = ("structure", *axes), values, {"units": unit}
    if len(job.bars) > 1:
        gain = table.absolute.isel(pressure=-1, drop=True) - table.absolute.isel(pressure=0)
        table["working_capacity"] = gain.drop_vars("pressure", errors="ignore")
        table.working_capacity.attrs["units"] = "mol/kg"
    methods = [row.get("method", ["none"] * len(job.bars)) for row in rows]
    table["method"] = ("structure", "pressure"), np.array(methods, object)
    table["reason"] = "structure", np.array([row["reason"] for row in rows], object)
    table.attrs = job.conditions
    if len(gases) == 1:
        return table.squeeze("gas", drop=True).drop_vars("selectivity")
    return table.drop_vars("heat")
