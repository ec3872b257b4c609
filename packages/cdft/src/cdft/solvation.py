"""Solutes: the work to put them in, and the forces that the fluid puts on them."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from .bulk import bulk_density, pressure
from .external import External, voxel_potential
from .functionals.base import Functional
from .grid import Grid
from .solver import Equilibrium, solve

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
) -> xr.Dataset:
    """The fluid's force along a coordinate D of ``potential(D)``, and its potential of mean force.

    The force is Hellmann and Feynman's, -dV sum rho dV_eff/dD. The potential of mean force is the
    free energy at fixed N, or the grand potential at fixed mu, less its value at the last D.
    """
    if len(coordinates) == 0:
        raise ValueError("give at least one coordinate")
    forces, energies = [], []
    for coordinate in coordinates:
        state = solve(
            fluid,
            grid,
            potential(coordinate),
            temperature,
            particles=particles,
            chemical_potential=chemical_potential,
        )
        forces.append(_force(state, potential, coordinate))
        energies.append(state.grand_potential if particles is None else state.free_energy)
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


def _force(state: Equilibrium, potential: Callable[[float], External], coordinate: float) -> float:
    """Differences of Boltzmann factors, not of energies, stay finite as a hard wall moves."""
    grid, temperature = state.grid, state.temperature
    filled = state.density.values > 0
    ahead, behind = (
        voxel_potential(potential(coordinate + shift), grid, temperature).numpy(force=True)[filled]
        for shift in (_DIFFERENCE, -_DIFFERENCE)
    )
    with np.errstate(invalid="ignore"):
        slope = np.tanh((behind - ahead) / (2 * temperature)) / _DIFFERENCE
    return temperature * grid.voxel_volume * float(np.nansum(state.density.values[filled] * slope))
