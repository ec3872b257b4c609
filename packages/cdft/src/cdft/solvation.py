"""Solutes: the work to put them in, and the forces that the fluid puts on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sim_data.pools import spread

from .bulk import bulk_density, pressure
from .external import External, voxel_potential
from .functionals.base import Functional
from .grid import Grid
from .solver import solve
from .structure import c1

_DIFFERENCE = 0.01


def solvation_free_energy(
    fluid: Functional,
    grid: Grid,
    potential: External,
    temperature: float,
    chemical_potential: float,
) -> float:
    """Omega with the solute, less Omega = -p V of the stable bulk phase at the same mu."""
    bulk = bulk_density(fluid, chemical_potential, temperature)
    energy = voxel_potential(potential, grid, temperature).numpy(force=True)
    initial = bulk * np.exp(-np.maximum(energy, 0) / temperature)
    state = solve(
        fluid, grid, energy, temperature, chemical_potential=chemical_potential, initial=initial
    )
    return state.grand_potential + float(pressure(fluid, bulk, temperature)) * grid.volume


def mean_force(
    fluid: Functional,
    grid: Grid,
    potential: Callable[[float], External],
    coordinates: Sequence[float],
    temperature: float,
    *,
    particles: float | None = None,
    chemical_potential: float | None = None,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The fluid's force along a coordinate D of ``potential(D)``, and its potential of mean force.

    The force is Hellmann and Feynman's, -dV sum rho dV_eff/dD. The potential of mean force is the
    free energy at fixed N, or the grand potential at fixed mu, less its value at the last D.
    Each coordinate is one task for the ``executor``.
    """
    if len(coordinates) == 0:
        raise ValueError("give at least one coordinate")
    loading = {"particles": particles, "chemical_potential": chemical_potential}
    tasks = [
        [potential(d + shift) for shift in (0, _DIFFERENCE, -_DIFFERENCE)] for d in coordinates
    ]
    work = partial(_force, fluid, grid, temperature, loading)
    forces, energies = np.transpose(spread(work, tasks, executor))
    variables = {
        "force": ("coordinate", forces, {"units": "epsilon/sigma"}),
        "potential_of_mean_force": (
            "coordinate",
            np.subtract(energies, energies[-1]),
            {"units": "epsilon"},
        ),
    }
    return xr.Dataset(
        variables, {"coordinate": ("coordinate", list(coordinates), {"units": "sigma"})}
    )


def _force(
    fluid: Functional,
    grid: Grid,
    temperature: float,
    loading: dict[str, Any],
    potentials: list[External],
) -> tuple[float, float]:
    """The force and the minimised energy, from the potential at D, just ahead and just behind.

    With rho = exp((mu - V) / T + c1), this also counts the voxels that a hard wall uncovers.
    """
    here, *moved = (
        voxel_potential(each, grid, temperature).numpy(force=True) for each in potentials
    )
    state = solve(fluid, grid, here, temperature, **loading)
    direct = c1(fluid, grid, state.density, temperature).values
    ahead, behind = np.exp((state.chemical_potential - np.stack(moved)) / temperature + direct)
    force = temperature * grid.voxel_volume * float((ahead - behind).sum()) / (2 * _DIFFERENCE)
    return force, state.grand_potential if loading["particles"] is None else state.free_energy
