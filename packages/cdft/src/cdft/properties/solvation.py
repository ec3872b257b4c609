"""Solutes: the work to put them in, and the forces that the fluid puts on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from cace_grid import correlate
from sim_data.jobs import spread

from ..acceleration.threaded import FastGridFunctional
from ..functionals.base import Functional
from ..grid import Grid
from ..solver.equilibrium import Equilibrium, checked_loading, solve
from ..solver.external import External
from ..solver.landscape import Landscape
from ..solver.solution import Reduced, solve_on
from .bulk import Isotherm, bulk_density, pressure
from .failures import attempt, mark_failures, values_of

_DIFFERENCE = 0.01
_REACH = 4.0  # the width of the Gaussian that measures how near the solute is
_SAME_PHASE = 0.1  # how much the density far from the solute may differ from the bulk density


class Solvated(NamedTuple):
    """What a solute changes in the bulk fluid, and the ``density`` around it on the ``grid``."""

    free_energy: float
    excess_particles: float
    density: xr.DataArray
    grid: Grid


def solvation_free_energy(
    fluid: Functional,
    grid: Grid,
    potential: External | Landscape,
    temperature: float,
    chemical_potential: float,
) -> float:
    """The grand potential with the solute, minus that of the stable bulk phase, -p V, at this mu.

    The solute's cavities are wet or dry, whichever is more stable. Far from the solute, the fluid
    stays in the bulk phase, even if a box this small would be more stable evaporated or condensed
    as a whole.
    """
    fluid.trained.check_conditions(grid, temperature)
    landscape = Landscape.of(fluid, potential, grid, temperature).detached()
    return _solvated(fluid, grid, landscape, chemical_potential).free_energy


def solvation_curve(
    fluid: Functional,
    grid: Grid,
    potential: External,
    temperature: float,
    chemical_potentials: Sequence[float],
    *,
    executor: Executor | None = None,
) -> xr.Dataset:
    """`solvation_free_energy` and the solute's ``excess_particles`` at each chemical potential.

    For a single one, the result also holds the ``density``. A point that has no result is NaN, and
    ``reason`` then says why.
    """
    mus, along = list(chemical_potentials), "chemical_potential"
    fluid.trained.check_conditions(grid, temperature)
    bulk = [attempt(bulk_density, fluid, mu, temperature) for mu in mus]
    landscape = Landscape.of(fluid, potential, grid, temperature).detached()
    work = partial(attempt, _point, fluid, grid, landscape, len(mus) == 1)
    outcomes: list[Any] = spread(work, mus, executor)
    variables = {
        "bulk_density": (along, values_of(bulk, float), {"units": "sigma^-3"}),
        "solvation_free_energy": (along, values_of(outcomes, itemgetter(0)), {"units": "epsilon"}),
        "excess_particles": (along, values_of(outcomes, itemgetter(1)), {"units": "1"}),
    }
    result = xr.Dataset(variables, {along: (along, mus, {"units": "epsilon"})})
    result = mark_failures(result, [along], outcomes).assign_attrs(model=fluid.name)
    return result.assign(density=outcomes[0][2]) if len(mus) == 1 else result


def from_bulk(
    fluid: Functional, grid: Grid, landscape: Landscape, chemical_potential: float, bulk: float
) -> Solvated:
    """The nearest minimum to a fluid that has the density ``bulk`` wherever it is not repelled."""
    temperature, repulsion = landscape.temperature, np.maximum(landscape.voxel_potential()[0], 0)
    start = bulk * np.exp(-repulsion / temperature)
    state = solve(
        fluid, grid, landscape, temperature, chemical_potential=chemical_potential, initial=start
    )
    return _relative_to_bulk(fluid, state, bulk)


def _point(
    fluid: Functional, grid: Grid, landscape: Landscape, keep_density: bool, mu: float
) -> tuple[Any, ...]:
    return _solvated(fluid, grid, landscape, mu)[: 3 if keep_density else 2]


def _solvated(fluid: Functional, grid: Grid, landscape: Landscape, mu: float) -> Solvated:
    temperature = landscape.temperature
    bulk = bulk_density(fluid, mu, temperature)
    if Isotherm(fluid, temperature).is_soft:
        state = attempt(solve, fluid, grid, landscape, temperature, chemical_potential=mu)
        if isinstance(state, Equilibrium) and _keeps_bulk_phase(state, bulk):
            return _relative_to_bulk(fluid, state, bulk)
    return from_bulk(fluid, grid, landscape, mu, bulk)


def _relative_to_bulk(fluid: Functional, state: Equilibrium, bulk: float) -> Solvated:
    volume = state.grid.volume
    work = state.grand_potential + float(pressure(fluid, bulk, state.temperature)) * volume
    return Solvated(work, state.particles - bulk * volume, state.density, state.grid)


def _keeps_bulk_phase(state: Equilibrium, bulk: float) -> bool:
    """Whether the density is near ``bulk`` at the voxel that is farthest from the solute."""
    density, grid = state.tensors.density, state.grid
    solute = -np.expm1(-abs(state.potential.values) / state.temperature)
    nearness = correlate(torch.from_numpy(solute).to(density), grid.blur(_REACH, density))
    return abs(float(density.flatten()[nearness.argmin()]) - bulk) < _SAME_PHASE


def mean_force(
    fluid: Functional,
    grid: Grid,
    potential: Callable[[float], External | Sequence[External]],
    coordinates: Sequence[float],
    temperature: float,
    *,
    particles: Any = None,
    chemical_potential: Any = None,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The fluid's force along a coordinate D of ``potential(D)``, and its potential of mean force.

    The force is the Hellmann-Feynman force, the integral of -rho dV/dD. The potential of mean force
    is the free energy at fixed N, or the grand potential at fixed mu, minus its value at the last D
    that has a result. A mixture takes the same potentials and loadings as in `solve`. Each
    coordinate is one task for the ``executor``. A coordinate that has no result is NaN, and
    ``reason`` then says why.
    """
    if len(coordinates) == 0:
        raise ValueError("give at least one coordinate")
    fluid.trained.check_conditions(grid, temperature)
    loading = {"particles": particles, "chemical_potential": chemical_potential}
    # The coordinate may be any parameter, so its own spacing limits the step of the derivative.
    step = float(np.diff(np.unique(np.array(coordinates, float))).min(initial=2 * _DIFFERENCE)) / 2
    tasks = [[potential(d + shift) for shift in (0, step, -step)] for d in coordinates]
    outcomes = spread(
        partial(attempt, _force, fluid, grid, temperature, loading, step), tasks, executor
    )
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
    step: float,
    potentials: list[Any],
) -> tuple[float, float]:
    """The force and the minimised energy, from the potential at D, just ahead and just behind.

    With rho = exp(u - V / T) at a fixed level u, this also counts what a hard wall uncovers.
    """
    here = Landscape.of(fluid, potentials[0], grid, temperature).detached()
    counts, mus = checked_loading(fluid, loading["particles"], loading["chemical_potential"])
    model = FastGridFunctional(fluid, here.grid, temperature)
    found = solve_on(model, here, counts, mus, [], 1e-4)
    reduced = Reduced(model, here, None, found.chemical_potential)
    direct = reduced.problem.spread(model.evaluate(reduced.state_of(found).seen)[1]).double().cpu()
    levels = torch.from_numpy(found.chemical_potential).view(-1, 1, 1, 1)
    ahead, behind = (
        torch.exp(
            (levels - here.like(moved).detached().energy.flatten(1, 2)) / temperature + direct
        )
        for moved in potentials[1:]
    )
    force = temperature * reduced.problem.point_volume * float((ahead - behind).sum()) / (2 * step)
    return force, found.grand_potential if counts is None else found.free_energy
