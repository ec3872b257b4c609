"""Adsorption isotherms, with hysteresis."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from operator import attrgetter, itemgetter

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike
from torch import Tensor

from sim_data.fields import species_labels
from sim_data.jobs import spread

from ..acceleration.threaded import FastGridFunctional
from ..functionals.base import Functional
from ..grid import SPACE, Grid
from ..solver.external import External
from ..solver.landscape import Landscape
from ..solver.minimiser import History
from ..solver.problem import Start, Unknown
from ..solver.solution import Solution, solve_on
from ..species import number_or_array, without_single_species
from .bulk import SOFT, has_phases
from .failures import Failure, attempt, mark_failures, values_of
from .mixtures import reservoir
from .transitions import Transitions

BRANCHES = ["adsorption", "desorption", "equilibrium"]
Outcome = Solution | Failure
_FINE_STEP = 0.6  # in mu / T; over shorter steps a parabola follows the level
_MOST_HELD = 2**27  # voxels in all the states of one branch


def isotherm(
    fluid: Functional,
    grid: Grid,
    potential: External | Sequence[External],
    temperature: float,
    chemical_potentials: ArrayLike,
    *,
    executor: Executor | None = None,
) -> xr.Dataset:
    """Follow the loading up through the chemical potentials, and down again.

    ``particles``, ``excess`` and ``grand_potential`` have the branches "adsorption", "desorption"
    and "equilibrium". The excess leaves out bulk fluid in the accessible volume, taken as the
    integral of min(1, exp(-V / T)). ``attrs["transitions"]`` lists every jump of the equilibrium.
    Each state starts from the last, so an ``executor`` gets just two tasks: see `sweep` for more.
    A state that has no result is NaN, and ``reason`` then says why.

    For a mixture, ``chemical_potentials`` has a row for each point and a column for each species.
    No species' value may fall while another's rises. The result then has the axes ``species`` and
    ``point`` in place of ``chemical_potential``.
    """
    mus, species = _rising_path(chemical_potentials, fluid.species), fluid.species
    check_held(grid, mus.size)
    fluid.trained.check_conditions(grid, temperature)
    reservoirs = [attempt(reservoir, fluid, mu, temperature) for mu in mus]
    bulk = values_of(reservoirs, itemgetter(0), species).T
    landscape = Landscape.of(fluid, potential, grid, temperature).detached()
    levels = [r if isinstance(r, Failure) else mu for r, mu in zip(reservoirs, mus, strict=True)]
    states, crossings = branches(fluid, landscape, levels, executor)

    particles = values_of(states, attrgetter("particles"), species)
    particles = particles.reshape(len(BRANCHES), *mus.shape).swapaxes(1, 2)
    omega = values_of(states, attrgetter("grand_potential")).reshape(len(BRANCHES), -1)
    energy = landscape.voxel_potential()
    accessible = np.exp(-np.maximum(energy, 0) / temperature).sum(SPACE) * grid.voxel_volume
    along = "chemical_potential" if species == 1 else "point"
    axes = "branch", "species", along
    variables = {
        "particles": (axes, particles, {"units": "1"}),
        "excess": (axes, particles - bulk * accessible[:, None], {"units": "1"}),
        "grand_potential": (("branch", along), omega, {"units": "epsilon"}),
        "bulk_density": (axes[1:], bulk, {"units": "sigma^-3"}),
        "pressure": (along, values_of(reservoirs, itemgetter(1)), {"units": "epsilon/sigma^3"}),
    }
    labels = {"species": species_labels(species)}
    path = xr.DataArray(mus.T, labels, axes[1:], attrs={"units": "epsilon"})
    coords = {"branch": BRANCHES, "chemical_potential": without_single_species(path).variable}
    attrs = {
        "temperature": temperature,
        "accessible_volume": np.asarray(number_or_array(accessible)).tolist(),
        "transitions": np.array(list(map(number_or_array, crossings))).tolist(),
        "model": fluid.name,
    }
    result = without_single_species(xr.Dataset(variables, coords | labels, attrs))
    return mark_failures(result, ("branch", along), states)


def _rising_path(chemical_potentials: ArrayLike, species: int) -> np.ndarray:
    """The distinct points as rows (points, species), in rising order."""
    mus = np.asarray(chemical_potentials, dtype=float)
    if not mus.size:
        raise ValueError("give at least one chemical potential")
    if species > 1 and mus.shape[1:] != (species,):
        raise ValueError(
            f"this model needs a chemical potential for each species ({species}) at each point: "
            "call `cdft.isotherm` with one row of them for each point"
        )
    mus = np.unique(mus.reshape(-1, species), axis=0)
    if (np.diff(mus, axis=0) < 0).any():
        raise ValueError(
            "along an isotherm, no species' chemical potential may fall while another's rises: "
            "`solve` such points one by one, or use `selectivity` to vary the composition"
        )
    return mus


def check_held(grid: Grid, states: int) -> None:
    """Refuse an isotherm whose densities would take too much memory."""
    if states * np.prod(grid.shape, dtype=float) > _MOST_HELD:
        raise ValueError(
            f"{states} states of this grid are past the limit of {_MOST_HELD:,} voxels: "
            "ask for fewer points at a time"
        )


def branches(
    fluid: Functional,
    landscape: Landscape,
    levels: Sequence[np.ndarray | Failure],
    executor: Executor | None,
    tolerance: float = 1e-4,
    margin: float = SOFT,
) -> tuple[list[Outcome], list[np.ndarray]]:
    """The states of all `BRANCHES`, one branch after another, and the transitions.

    ``levels`` holds each point's chemical potentials in rising order, or else the reason why the
    point has none. Where branches agree, their states are the same object. Only one branch is
    followed unless the fluid `has_phases` with this ``margin``.
    """
    follow, temperature = partial(_follow, fluid, landscape, tolerance), landscape.temperature
    if not has_phases(fluid, temperature, margin):
        return spread(follow, [levels], executor)[0] * len(BRANCHES), []
    up, down = spread(follow, [levels, levels[::-1]], executor)
    down.reverse()
    model = FastGridFunctional(fluid, landscape.grid, temperature)

    def solve_from(mu: np.ndarray, states: Sequence[Solution]) -> Solution:
        return solve_on(model, landscape, None, mu, [each.start for each in states], tolerance)

    transitions = Transitions(model, solve_from)
    # The equilibrium is unknown wherever either branch is.
    stable = [a if isinstance(a, Failure) else b for a, b in zip(up, down, strict=True)]
    pairs = {}
    for row, (rising, falling) in enumerate(zip(up, down, strict=True)):
        if isinstance(rising, Solution) and isinstance(falling, Solution):
            down[row] = falling = falling if transitions.differ(rising, falling) else rising
            pairs[row] = rising, falling
    found = transitions.stable_states(list(pairs.values()))
    for row, state in zip(pairs, found, strict=True):
        stable[row] = state
    return [*up, *down, *stable], transitions.along(stable)


def _follow(
    fluid: Functional,
    landscape: Landscape,
    tolerance: float,
    levels: Sequence[np.ndarray | Failure],
) -> list[Outcome]:
    """Solve at each chemical potential in turn, starting from the last solved state."""
    temperature = landscape.temperature
    request = FastGridFunctional(fluid, landscape.grid, temperature), landscape, None
    outcomes: list[Outcome] = []
    solved: list[Solution] = []
    history = History() if landscape.energy.shape[1] > 1 else None
    for mu in levels:
        if isinstance(mu, Failure):
            outcomes.append(mu)
            continue
        starts = [_extrapolated(mu, solved[-3:], temperature)] if solved else []
        outcomes.append(
            state := attempt(solve_on, *request, mu, starts, tolerance, history=history)
        )
        if isinstance(state, Solution):
            solved.append(state)
    return outcomes


def _extrapolated(mu: np.ndarray, before: Sequence[Solution], temperature: float) -> Start:
    """The last state, extrapolated to ``mu`` from those ``before`` it as far as that is safe."""
    first, last = before[-2:][0], before[-1]
    places = np.mean([*(each.chemical_potential for each in before), mu], axis=1) / temperature
    if first is last or places[-1] < places[-2]:
        return last.start
    behind, ahead = np.diff(places[-3:]).tolist()
    if np.log(last.particles.sum() / first.particles.sum()) > 1.2 * behind:  # a pore is filling
        return last.start
    if last.level is not None and first.level is not None:
        steps = np.diff(places)
        if len(before) == 3 and steps.max() < min(_FINE_STEP, 1.5 * steps.min()):
            return Unknown(through_levels(before, places[:-1] - places[-1])[0])
        return Unknown(last.level + min(ahead / behind, 2, 1 / behind) * (last.level - first.level))
    slope = torch.log((last.density + 1e-30) / (first.density + 1e-30)) / behind
    return torch.minimum(
        last.density * (ahead * slope.clip(-1, 1)).exp(), 1.2 * last.density + 0.05
    )


def through_levels(states: Sequence[Solution], places: np.ndarray) -> Tensor:
    """The polynomial through the ``states``' levels at ``places``, lowest order first."""
    levels = torch.stack([each.level for each in states if each.level is not None])
    return torch.tensordot(levels.new_tensor(np.linalg.inv(np.vander(places)[:, ::-1])), levels, 1)
