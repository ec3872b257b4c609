"""Adsorption isotherms, with hysteresis."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from .bulk import bulk_density, pressure
from .external import External, voxel_potential
from .functionals.base import Functional
from .grid import Grid
from .solver import solve

_DISTINCT = 0.02  # branches whose loadings differ by this share are different states


def isotherm(
    fluid: Functional,
    grid: Grid,
    potential: External,
    temperature: float,
    chemical_potentials: Sequence[float],
) -> xr.Dataset:
    """Follow the loading up through the chemical potentials, and down again.

    ``particles``, ``excess`` and ``grand_potential`` have the branches "adsorption", "desorption"
    and "equilibrium". The excess leaves out bulk fluid in the accessible volume, taken as the
    integral of min(1, exp(-V / T)). ``attrs["transitions"]`` lists where the branches cross.
    """
    mus = np.unique(np.asarray(chemical_potentials, dtype=float))
    if not len(mus):
        raise ValueError("give at least one chemical potential")
    bulk = np.array([bulk_density(fluid, mu, temperature) for mu in mus])
    energy = voxel_potential(potential, grid, temperature).numpy(force=True)

    def sweep(values: np.ndarray) -> np.ndarray:
        rows, density = [], None
        for mu in values.tolist():
            state = solve(fluid, grid, energy, temperature, chemical_potential=mu, initial=density)
            density = state.density
            rows.append((state.particles, state.grand_potential))
        return np.array(rows).T

    up, down = sweep(mus), sweep(mus[::-1])[:, ::-1]
    particles, omega = np.stack([up, down, np.where(up[1] <= down[1], up, down)], axis=1)
    accessible = float(np.exp(-np.maximum(energy, 0) / temperature).sum()) * grid.voxel_volume
    both, along = ("branch", "chemical_potential"), "chemical_potential"
    variables = {
        "particles": (both, particles, {"units": "1"}),
        "excess": (both, particles - bulk * accessible, {"units": "1"}),
        "grand_potential": (both, omega, {"units": "epsilon"}),
        "bulk_density": (along, bulk, {"units": "sigma^-3"}),
        "pressure": (along, pressure(fluid, bulk, temperature), {"units": "epsilon/sigma^3"}),
    }
    coords = {
        "branch": ["adsorption", "desorption", "equilibrium"],
        along: (along, mus, {"units": "epsilon"}),
    }
    attrs = {"temperature": temperature, "accessible_volume": accessible}
    return xr.Dataset(variables, coords, {**attrs, "transitions": _transitions(mus, up, down)})


def _transitions(mus: np.ndarray, up: np.ndarray, down: np.ndarray) -> list[float]:
    """One crossing for each loop, extrapolated with dOmega/dmu = -N from its nearest point."""
    gap, lead = down - up
    rows = np.flatnonzero(np.abs(gap) > _DISTINCT * down[0])
    loops = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    nearest = [loop[np.abs(lead[loop] / gap[loop]).argmin()] for loop in loops]
    return [float(mus[row] + lead[row] / gap[row]) for row in nearest]
