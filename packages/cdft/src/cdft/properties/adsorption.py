"""Adsorption isotherms, with hysteresis."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import attrgetter

import numpy as np
import torch
import xarray as xr

from sim_data.jobs import spread

from ..functionals.base import Functional
from ..functionals.on_grid import CORES, GridFunctional
from ..grid import Grid
from ..solver.equilibrium import Equilibrium, solve_on
from ..solver.external import External, voxel_potential
from ..solver.implicit import solve_linear
from ..solver.minimiser import Problem
from .bulk import Isotherm, bulk_density, pressure
from .failures import Failure, attempt, mark_failures, values_of
from .transitions import Transitions

BRANCHES = ["adsorption", "desorption", "equilibrium"]
Outcome = Equilibrium | Failure
_MOST_HELD = 2**27  # voxels in all the states of one branch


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
    integral of min(1, exp(-V / T)). ``attrs["transitions"]`` lists every jump of the equilibrium.
    Each state starts from the last, so an ``executor`` gets just two tasks: see `sweep` for more.
    A state that has no result is NaN, and ``reason`` then says why.
    """
    mus = np.unique(np.asarray(chemical_potentials, dtype=float))
    if not len(mus):
        raise ValueError("give at least one chemical potential")
    check_held(grid, len(mus))
    fluid.trained.check_conditions(grid, temperature)
    reservoirs = [attempt(bulk_density, fluid, mu, temperature) for mu in mus]
    bulk = values_of(reservoirs, float)
    pressures = values_of(reservoirs, partial(pressure, fluid, temperature=temperature))
    energy = voxel_potential(potential, grid, temperature).numpy(force=True)
    levels = [r if isinstance(r, Failure) else mu for r, mu in zip(reservoirs, mus, strict=True)]
    states, crossings = branches(fluid, grid, energy, temperature, levels, executor)
    particles, omega = (
        values_of(states, attrgetter(name)).reshape(len(BRANCHES), -1)
        for name in ("particles", "grand_potential")
    )
    accessible = float(np.exp(-np.maximum(energy, 0) / temperature).sum()) * grid.voxel_volume
    both, along = ("branch", "chemical_potential"), "chemical_potential"
    variables = {
        "particles": (both, particles, {"units": "1"}),
        "excess": (both, particles - bulk * accessible, {"units": "1"}),
        "grand_potential": (both, omega, {"units": "epsilon"}),
        "bulk_density": (along, bulk, {"units": "sigma^-3"}),
        "pressure": (along, pressures, {"units": "epsilon/sigma^3"}),
    }
    coords = {
        "branch": BRANCHES,
        along: (along, mus, {"units": "epsilon"}),
    }
    attrs = {"temperature": temperature, "accessible_volume": accessible}
    result = xr.Dataset(variables, coords, {**attrs, "transitions": crossings, "model": fluid.name})
    return mark_failures(result, both, states)


def check_held(grid: Grid, states: int) -> None:
    if states * np.prod(grid.shape, dtype=float) > _MOST_HELD:
        raise ValueError(
            f"{states} states of this grid are past the limit of {_MOST_HELD:,} voxels: "
            "ask for fewer points at a time"
        )


def branches(
    fluid: Functional,
    grid: Grid,
    energy: np.ndarray,
    temperature: float,
    levels: Sequence[float | Failure],
    executor: Executor | None,
    tolerance: float = 1e-4,
) -> tuple[list[Outcome], list[float]]:
    """The states of all `BRANCHES`, one branch after another, and the transitions.

    ``levels`` are rising chemical potentials, or the reason why a point has none. Where branches
    agree, their states are one object.
    """
    follow = partial(_follow, fluid, grid, energy, temperature, tolerance)
    if not Isotherm(fluid, temperature).is_soft:  # far above the critical point, nothing condenses
        return spread(follow, [levels], executor)[0] * len(BRANCHES), []
    up, down = spread(follow, [levels, levels[::-1]], executor)
    down.reverse()
    model = GridFunctional(fluid, grid, temperature)
    potential = voxel_potential(energy, grid, temperature)

    def solve_from(mu: float, states: Sequence[Equilibrium]) -> Equilibrium:
        return solve_on(model, potential, None, mu, [s.tensors.density for s in states], tolerance)

    transitions = Transitions(model, solve_from)
    # The equilibrium is unknown wherever either branch is.
    stable = [a if isinstance(a, Failure) else b for a, b in zip(up, down, strict=True)]
    pairs = {}
    for row, (rising, falling) in enumerate(zip(up, down, strict=True)):
        if isinstance(rising, Equilibrium) and isinstance(falling, Equilibrium):
            down[row] = falling = falling if transitions.differ(rising, falling) else rising
            pairs[row] = rising, falling
    found = transitions.stable_states(list(pairs.values()))
    for row, state in zip(pairs, found, strict=True):
        stable[row] = state
    return [*up, *down, *stable], transitions.along(stable)


def _follow(
    fluid: Functional,
    grid: Grid,
    energy: np.ndarray,
    temperature: float,
    tolerance: float,
    levels: Sequence[float | Failure],
) -> list[Outcome]:
    """Solve at each chemical potential in turn, starting from the last sound state."""
    potential = voxel_potential(energy, grid, temperature)
    request = GridFunctional(fluid, grid, temperature), potential, None
    outcomes: list[Outcome] = []
    sound: list[Equilibrium] = []
    for mu in levels:
        if isinstance(mu, Failure):
            outcomes.append(mu)
            continue
        starts = [fluid.tensor(_extrapolated(mu, sound[-2:]))] if sound else []
        outcomes.append(state := attempt(solve_on, *request, float(mu), starts, tolerance))
        if isinstance(state, Equilibrium):
            sound.append(state)
    return outcomes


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
