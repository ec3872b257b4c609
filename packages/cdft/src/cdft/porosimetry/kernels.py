"""A kernel: the isotherms of one gas in model pores of every width."""

import copy
import dataclasses
import io
import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from ase import units
from tqdm import tqdm

from sim_data import atomic_path, exclusive, fingerprint, partial_folder, refuse_existing
from sim_data.fields import LENNARD_JONES
from sim_data.storage import PathLike

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..pores.gases import Gas, find_gas
from ..properties.bulk import coexistence
from ..solver.minimiser import ConvergenceError
from .bins import bin_means, pressure_scale
from .columns import Column, columns, vapour
from .kernel_files import labelled, read_kernel, write_kernel
from .walls import Pore, Wall, find_wall

WIDTHS = 0.4, 30.0  # in nm
_WIDEST = 150.0  # in the gas's sigma
_FLAT = 40.0  # the width of a slit whose walls do not feel each other, in the gas's sigma
_BIN = 0.04  # in ln(width)
# The step in ln(width) between computed pores, which grows beyond the width where packing matters.
_STEPS = {"slit": 0.05, "cylinder": 0.08}
_PACKED = 2.2
_PRESSURES = np.exp(-np.geomspace(45, -math.log(0.98), 1201))
_STORED = slice(100, None, 4)  # of those pressures, from about 1e-10
_PORES_IN_A_TASK = 24
_MMOL_PER_CM3 = 1e27 / units.mol  # of one particle per A^3


def pore_kernel(
    fluid: Functional,
    wall: Wall | str,
    gas: Gas | str,
    temperature: float,
    *,
    widths: Sequence[float] = WIDTHS,
    output: PathLike | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """The kernel that `pore_sizes` needs for this ``gas`` at ``temperature`` in K.

    ``wall`` is "carbon-slit", "silica-cylinder" or a `cdft.porosimetry.walls.Wall`, and ``widths``
    are the narrowest and the widest pore in nm. ``loading`` is the excess amount per pore volume,
    for each branch, width and relative pressure, and ``film`` that per area of a flat wall. For
    each width, ``shift`` is the expected error of mu / T, ``simulated`` the share of the wall's
    patches for which the functional had no result and Monte Carlo was used, and ``frozen`` the
    share that is denser than the model's range when full. If a lone pore has no result, it is
    interpolated from its neighbours, and the attribute ``unsolved_widths`` lists it.

    With an ``output``, the kernel is written to that folder, and an interrupted call resumes.
    """
    wall = find_wall(wall) if isinstance(wall, str) else wall
    gas = find_gas(gas) if isinstance(gas, str) else gas
    if fluid.fluid != LENNARD_JONES or not fluid.band:
        raise ValueError(f"a kernel needs a model like ljts, which {fluid.name} is not: use ljts")
    if not (len(widths) == 2 and 0.3 <= widths[0] <= widths[1] / 1.2 <= _WIDEST * gas.sigma / 12):
        raise ValueError(
            f"give a narrowest and a widest pore from 0.3 to {_WIDEST * gas.sigma / 10:.0f} nm, "
            f"at least 20% apart, got {list(widths)}"
        )
    precise = copy.deepcopy(fluid).double()  # for the finite differences of Newton's method
    try:
        phases = coexistence(precise, temperature / gas.epsilon)
    except OutOfRangeError:
        raise OutOfRangeError(
            f"the model has no liquid {gas.name} at {temperature:g} K, and so no p / p0: choose "
            f"{math.ceil(0.55 * gas.epsilon)} to {int(1.05 * gas.epsilon)} K"
        ) from None
    bulk, mus = vapour(precise, phases, _PRESSURES)
    computed = _computed_widths(widths[0], widths[1], _STEPS[wall.shape])
    flat = dataclasses.replace(wall, shape="slit")
    pores = [wall.pore(gas, width, depth) for width in computed for _, depth in wall.patches]
    pores += [flat.pore(gas, _FLAT * gas.sigma / 10, depth) for _, depth in wall.patches]
    attrs = {
        "gas": gas.name,
        "gas_parameters": [gas.sigma, gas.epsilon],
        "temperature": temperature,
        "pores": f"{wall.name}-{wall.shape}",
        "wall": dataclasses.asdict(wall),
        "model": fluid.name,
        "model_weights": fingerprint(dict(precise.state_dict())),
    }
    with ExitStack() as stack:
        folder = None
        if output is not None:
            refuse_existing(output, overwrite)
            if Path(output).exists():
                read_kernel(output)  # only a kernel may be replaced
            stack.enter_context(exclusive(output))
            # The name is not the output's own, so that replacing a kernel can be resumed too.
            job = fingerprint([attrs, computed, _PRESSURES])
            folder = stack.enter_context(partial_folder(f"{Path(output)}.pores", job))
        found = _all_columns(
            partial(columns, precise, phases, mus), pores, folder, executor, progress
        )
        kernel = labelled(_arrays(found, wall, gas, computed, bulk), attrs)
        unsolved = np.isnan(found[1]).reshape(-1, len(wall.patches))[:-1].any(1)
        if unsolved.any():
            kernel.attrs["unsolved_widths"] = computed[unsolved].tolist()
        if output is not None:
            write_kernel(kernel, output, overwrite=overwrite)
    return kernel


def _computed_widths(narrowest: float, widest: float, step: float) -> np.ndarray:
    fine = np.geomspace(narrowest, widest, 1000)
    steps = np.minimum(step * (fine[1:] / _PACKED).clip(1) ** 0.6, 0.25)
    counts = np.append(0, np.cumsum(np.diff(np.log(fine)) / steps))
    return np.interp(np.linspace(0, counts[-1], math.ceil(counts[-1]) + 1), counts, fine)


def _all_columns(
    work: partial, pores: list[Pore], folder: Path | None, executor: Executor | None, progress: bool
) -> list[np.ndarray]:
    """Each field of all the ``pores``' columns. Each finished task is kept in the ``folder``."""
    tasks = [pores[n : n + _PORES_IN_A_TASK] for n in range(0, len(pores), _PORES_IN_A_TASK)]
    done: dict[int, list[np.ndarray]] = {}
    for file in folder.glob("[0-9]*.npz") if folder else ():
        with np.load(file) as piece:
            done[int(file.stem)] = [piece[name] for name in Column._fields]
    todo = [n for n in range(len(tasks)) if n not in done]
    results = (executor.map if executor else map)(work, [tasks[n] for n in todo])
    shown = tqdm(results, total=len(tasks), initial=len(done), disable=not progress, unit="task")
    for n, result in zip(todo, shown, strict=True):
        done[n] = [np.array(values) for values in zip(*result, strict=True)]
        if folder:
            named = dict(zip(Column._fields, done[n], strict=True))
            np.savez(archive := io.BytesIO(), allow_pickle=False, **named)
            with atomic_path(folder / f"{n:08}.npz") as draft:
                draft.write_bytes(archive.getvalue())
    return list(map(np.concatenate, zip(*(done[n] for n in sorted(done)), strict=True)))


def _arrays(
    found: list[np.ndarray], wall: Wall, gas: Gas, computed: np.ndarray, bulk: np.ndarray
) -> dict[str, np.ndarray]:
    """Average the columns over the patches and over bins of width, in laboratory units."""
    shares = np.array([share for share, _ in wall.patches])
    loading, full, *flags = (np.reshape(v, (-1, len(shares), *np.shape(v)[1:])) for v in found)
    missing = np.isnan(full)
    if missing[[0, -2, -1]].any() or (missing[1:] & missing[:-1]).any():
        first = computed[min(int(missing.any(1).argmax()), len(computed) - 1)]
        raise ConvergenceError(
            f"the functional found no equilibrium in pores of about {first:.3g} nm, which are too "
            "wide to simulate: weaken the wall, raise the temperature or change the widths"
        )
    count = math.ceil(math.log(computed[-1] / computed[0]) / _BIN) + 1
    bins, scale = np.geomspace(computed[0], computed[-1], count), pressure_scale(_PRESSURES)
    means, fullest, marks = np.zeros((2, count, len(scale))), np.zeros(count), np.zeros((3, count))
    for patch, share in enumerate(shares):
        known = np.flatnonzero(~missing[:-1, patch])  # a lone gap is bridged by its neighbours
        widths, own = computed[known], full[known, patch]
        for branch in range(2):
            means[branch] += share * bin_means(
                widths, scale, loading[known, patch, branch], own, bins
            )
        fullest += share * np.interp(bins, widths, own)
        marks += [share * np.interp(bins, widths, flag[known, patch]) for flag in flags]
    # A pore counts as filled once it holds this much, which its film alone does not.
    filled = means > 0.7 * fullest[:, None]
    filling = np.where(filled.any(2), _PRESSURES[filled.argmax(2)], 1)
    per_volume = _MMOL_PER_CM3 / gas.sigma**3
    film = (shares @ loading[-1, :, 0] - bulk) * per_volume * _FLAT * gas.sigma / 2e4
    return dict(zip(Column._fields[2:], marks, strict=True)) | {
        "loading": per_volume * (means - bulk)[..., _STORED].clip(0),
        "film": film[_STORED],
        "filling_pressure": filling,
        "width": bins,
        "pressure": _PRESSURES[_STORED],
    }
