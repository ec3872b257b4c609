"""Adsorption isotherms, with hysteresis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
import torch
import xarray as xr

from sim_data.pools import spread

from .bulk import Isotherm, bulk_density, pressure
from .external import External, voxel_potential
from .functionals.base import Functional
from .functionals.on_grid import CORES, GridFunctional
from .grid import Grid
from .implicit import solve_linear
from .minimiser import Problem
from .solver import Equilibrium, solve

BRANCHES = ["adsorption", "desorption", "equilibrium"]
_MOST_HELD = 2**27  # voxels in all the states of one branch
_DISTINCT = 0.02  # branches whose loadings differ by this share are different states


def isotherm(
    fluid: Functional,
    grid: Grid,
    potential: External,
    temperature: float,
    chemical_potentials: Sequence[float],
    *,
    executor: Executor | None = None,
) -> xr.Dataset:
    """Follow the loading up through the chemical potentials, and down again.

    ``particles``, ``excess`` and ``grand_potential`` have the branches "adsorption", "desorption"
    and "equilibrium". The excess leaves out bulk fluid in the accessible volume, taken as the
    integral of min(1, exp(-V / T)). ``attrs["transitions"]`` lists where the branches cross.
    Each state starts from the last, so an ``executor`` gets just two tasks: see `sweep` for more.
    """
    mus = np.unique(np.asarray(chemical_potentials, dtype=float))
    if not len(mus):
        raise ValueError("give at least one chemical potential")
    check_held(grid, len(mus))
    bulk = np.array([bulk_density(fluid, mu, temperature) for mu in mus])
    energy = voxel_potential(potential, grid, temperature).numpy(force=True)
    states = branches(fluid, grid, energy, temperature, mus, executor)
    up, down = map(_table, states)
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
        "branch": BRANCHES,
        along: (along, mus, {"units": "epsilon"}),
    }
    attrs = {"temperature": temperature, "accessible_volume": accessible}
    return xr.Dataset(variables, coords, {**attrs, "transitions": transitions(mus, *states)})


def check_held(grid: Grid, states: int) -> None:
    if states * np.prod(grid.shape, dtype=float) > _MOST_HELD:
        raise ValueError(
            f"{states} states of this grid are past the limit of {_MOST_HELD:,} voxels"
        )


def branches(
    fluid: Functional,
    grid: Grid,
    energy: np.ndarray,
    temperature: float,
    mus: np.ndarray,
    executor: Executor | None,
    tolerance: float = 1e-4,
) -> tuple[list[Equilibrium], list[Equilibrium]]:
    """The states on the way up and on the way down. Where those agree, they are one object."""
    follow = partial(_follow, partial(solve, fluid, grid, energy, temperature, tolerance=tolerance))
    if not Isotherm(fluid, temperature).is_soft:  # far above the critical point, nothing condenses
        (up,) = spread(follow, [mus], executor)
        return up, up
    up, down = spread(follow, [mus, mus[::-1]], executor)
    pairs = zip(up, down[::-1], strict=True)
    return up, [a if abs(b.particles / a.particles - 1) < 10 * tolerance else b for a, b in pairs]


def _follow(solve_at: Callable[..., Equilibrium], mus: np.ndarray) -> list[Equilibrium]:
    states: list[Equilibrium] = []
    for mu in mus.tolist():
        initial = _extrapolated(mu, states[-2:]) if states else None
        states.append(solve_at(chemical_potential=mu, initial=initial))
    return states


def differential_energies(
    fluid: Functional, states: Iterable[Equilibrium], mean_potential: np.ndarray
) -> Iterator[float]:
    """dU / dN at fixed temperature, from each state's linear response to the chemical potential.

    ``mean_potential`` is the external energy of a particle in each voxel.
    """
    model = None
    for state in states:
        model = model or GridFunctional(fluid, state.grid, state.temperature)
        density, step = state.tensors.density, 0.01 / state.temperature
        with CORES.confined():
            problem = Problem(model, torch.zeros_like(density), None, 0.0)
            gain = density * solve_linear(problem, density, torch.ones_like(density), 0.03)
            warm, cold = (
                model.at(1 / (1 / state.temperature + shift)).evaluate(density)[1]
                for shift in (-step, step)
            )
        energies = fluid.tensor(mean_potential) + (warm - cold) / (2 * step)
        yield float((gain * energies).sum() / gain.sum())


def _extrapolated(mu: float, before: Sequence[Equilibrium]) -> np.ndarray:
    """The last density, moved on as between the last two, but only where it is thin."""
    last, density = before[-1], before[-1].density.values
    if len(before) < 2 or mu < last.chemical_potential:
        return density
    first, levels = before[-2], [state.chemical_potential for state in before[-2:]]
    behind, ahead = np.diff([*levels, mu]) / last.temperature
    if np.log(last.particles / first.particles) > 1.2 * behind:  # it is filling, or just did
        return density
    slope = np.log((density + 1e-30) / (first.density.values + 1e-30)) / behind
    return np.minimum(density * np.exp(ahead * slope.clip(-1, 1)), 1.2 * density + 0.05)


def _table(states: Sequence[Equilibrium]) -> np.ndarray:
    return np.transpose([(state.particles, state.grand_potential) for state in states])


def transitions(
    mus: np.ndarray, rising: Sequence[Equilibrium], falling: Sequence[Equilibrium]
) -> list[float]:
    """One crossing for each loop, extrapolated with dOmega/dmu = -N from its nearest point."""
    up, down = _table(rising), _table(falling)
    gap, lead = down - up
    rows = np.flatnonzero(np.abs(gap) > _DISTINCT * down[0])
    loops = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    nearest = [loop[np.abs(lead[loop] / gap[loop]).argmin()] for loop in loops]
    return [float(mus[row] + lead[row] / gap[row]) for row in nearest]
