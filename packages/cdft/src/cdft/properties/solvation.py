"""Solutes: the work to put them in, and the forces that the fluid puts on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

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
    bulk = bulk_density(fluid, chemical_potential, temperature)
    landscape = Landscape.of(fluid, potential, grid, temperature).detached()
    energy = landscape.voxel_potential()[0]
    request = partial(
        solve, fluid, grid, landscape, temperature, chemical_potential=chemical_potential
    )
    state = attempt(request) if Isotherm(fluid, temperature).is_soft else None
    if not (isinstance(state, Equilibrium) and _keeps_bulk_phase(state, bulk)):
        state = request(initial=bulk * np.exp(-np.maximum(energy, 0) / temperature))
    return state.grand_potential + float(pressure(fluid, bulk, temperature)) * grid.volume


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
