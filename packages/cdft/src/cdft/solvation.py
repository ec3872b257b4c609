"""Solutes: the work to put them in, and the forces that the fluid puts on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sim_data.pools import spread

from .bulk import bulk_density, pressure
from .external import External, species_potentials, voxel_potential
from .failures import attempt, mark_failures, values_of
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
    potential: Callable[[float], External | Sequence[External]],
    coordinates: Sequence[float],
    temperature: float,
    *,
    particles: float | None = None,
    chemical_potential: Any = None,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The fluid's force along a coordinate D of ``potential(D)``, and its potential of mean force.

    The force is Hellmann and Feynman's, -dV sum rho dV_eff/dD. The potential of mean force is the
    free energy at fixed N, or the grand potential at fixed mu, less its value at the last D.
    A mixture takes what `solve` does. Each coordinate is one task for the ``executor``. One that
    has no result is NaN, ``reason`` then says why, and the last sound D is the reference.
    """
    if len(coordinates) == 0:
        raise ValueError("give at least one coordinate")
    fluid.trained.check_conditions(grid, temperature)
    loading = {"particles": particles, "chemical_potential": chemical_potential}
    tasks = [
        [potential(d + shift) for shift in (0, _DIFFERENCE, -_DIFFERENCE)] for d in coordinates
    ]
    outcomes = spread(partial(attempt, _force, fluid, grid, temperature, loading), tasks, executor)
    forces, energies = values_of(outcomes, np.array, 2).T
    reference = next((energy for energy in energies[::-1] if np.isfinite(energy)), np.nan)
    variables = {
        "force": ("coordinate", forces, {"units": "epsilon/sigma"}),
        "potential_of_mean_force": ("coordinate", energies - reference, {"units": "epsilon"}),
    }
    coords = {"coordinate": ("coordinate", list(coordinates), {"units": "sigma"})}
    result = xr.Dataset(variables, coords, {"model": fluid.name})
    return mark_failures(result, ["coordinate"], outcomes)


def _force(
    fluid: Functional,
    grid: Grid,
    temperature: float,
    loading: dict[str, Any],
    potentials: list[Any],
) -> tuple[float, float]:
    """The force and the minimised energy, from the potential at D, just ahead and just behind.

    With rho = exp((mu - V) / T + c1), this also counts the voxels that a hard wall uncovers.
    """
    on_voxels = species_potentials if fluid.axes else voxel_potential
    here, *moved = (on_voxels(each, grid, temperature).numpy(force=True) for each in potentials)
    state = solve(fluid, grid, here, temperature, **loading)
    direct = c1(fluid, grid, state.density, temperature).values
    levels = np.reshape(state.chemical_potential, (*fluid.axes, 1, 1, 1))
    ahead, behind = np.exp((levels - np.stack(moved)) / temperature + direct)
    force = temperature * grid.voxel_volume * float((ahead - behind).sum()) / (2 * _DIFFERENCE)
    return force, state.grand_potential if loading["particles"] is None else state.free_energy
