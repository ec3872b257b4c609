"""The isotherms of a kernel's pores: from the functional where it has a result, else simulated."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_data.fields import MonteCarlo

from ..functionals.base import Functional
from ..functionals.on_grid import MOST_UNCERTAIN
from ..functionals.validity import SMOOTHING
from ..properties.bulk import Coexistence, chemical_potential, pressure
from ..solver.minimiser import ConvergenceError
from .branches import Tracer
from .newton import Calculation, Profile, run_together
from .simulation import periodic_solid, sampled
from .walls import Pore

_WIDEST_SIMULATED = 3.0  # the inner radius, past which hysteresis would hide the equilibrium
_SIMULATED_STATES, _MOVES = 20, 1000


class Column(NamedTuple):
    """The isotherm of one pore, in reduced units. It is NaN if neither method has a result."""

    loading: np.ndarray  # (adsorption and equilibrium, pressures): particles per pore volume
    full: float  # the loading of the full pore at the highest pressure, even if it is metastable
    shift: float  # the expected error of mu / T where the pore fills
    frozen: bool  # whether the full pore is denser than the model's range
    simulated: bool


def vapour(
    fluid: Functional, phases: Coexistence, relative: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The density and mu / T of the bulk gas, at these ``relative`` pressures p / p0."""
    t, densities = phases.temperature, phases.vapour_density * np.geomspace(1e-4, 1, 200)
    own, mus = pressure(fluid, densities, t), chemical_potential(fluid, densities, t)
    own, mus = own / own[-1], (mus - mus[-1] + phases.chemical_potential) / t
    density = relative * np.interp(relative, own, densities / own)
    return density, np.log(relative) + np.interp(relative, own, mus - np.log(own))


def columns(
    fluid: Functional, phases: Coexistence, mus: np.ndarray, pores: Sequence[Pore]
) -> list[Column]:
    """The isotherm of each of the ``pores`` at these rising values of mu / T."""
    highest = math.exp(mus[-1] - phases.chemical_potential / phases.temperature)
    calculations = [_column(fluid, Tracer(fluid, pore, phases, highest), mus) for pore in pores]
    return run_together(fluid, phases.temperature, calculations)


def _column(fluid: Functional, tracer: Tracer, mus: np.ndarray) -> Calculation[Column]:
    pore = tracer.grid.pore
    try:
        yield from tracer.trace()
    except ConvergenceError:
        return _simulated(tracer, mus)
    full = tracer.stretches[-1].steps[-1].profile
    if not _uncertainty(fluid, tracer, full) <= MOST_UNCERTAIN:
        return _simulated(tracer, mus)
    states = [step.profile for stretch in tracer.stretches for step in stretch.steps]
    filling = min(states, key=lambda state: abs(state.particles - 0.7 * full.particles))
    blur = np.exp(-((SMOOTHING * tracer.grid.waves) ** 2) / 2)
    smooth = tracer.grid.modes @ (full.amounts @ tracer.grid.modes * blur)  # the local density
    frozen = smooth.max() > fluid.trained.densest(tracer.phases.temperature)
    loading, shift = tracer.loadings(mus) / pore.volume, _uncertainty(fluid, tracer, filling)
    return Column(loading, full.particles / pore.volume, shift, frozen, False)


def _uncertainty(fluid: Functional, tracer: Tracer, state: Profile) -> float:
    """The error of mu / T that the model expects. It takes its points to have equal volumes."""
    volumes = tracer.grid.weights.cumsum()
    points = np.searchsorted(volumes, volumes[-1] * (np.arange(2000) + 0.5) / 2000)
    weighted = fluid.tensor(tracer.newton.all_rows(state.weighted[points]).T[None])
    return float(fluid.expected_error(weighted, fluid.tensor([tracer.phases.temperature])))


def _simulated(tracer: Tracer, mus: np.ndarray) -> Column:
    """Simulate upwards from Henry's law, and back down. Half their gap counts as an error."""
    grid, pore = tracer.grid, tracer.grid.pore
    if pore.inner_radius > _WIDEST_SIMULATED:
        return Column(np.full((2, len(mus)), np.nan), math.nan, math.nan, False, False)
    henry = grid.fine_weights @ np.exp(-grid.external) / pore.volume
    first = min(math.log(0.005 / henry), mus[-1] - 1)
    # The states crowd towards the first, since the pore fills within a few T of it.
    path = first + (mus[-1] - first) * np.linspace(0, 1, _SIMULATED_STATES) ** 1.8
    (solid, extent), t = periodic_solid(pore), tracer.phases.temperature
    chain = MonteCarlo([solid], t)
    both = np.array([sampled(chain, t * mu, _MOVES) for mu in [*path, *path[::-1]]])
    rising, falling = np.stack([both, both[::-1]])[:, : len(path)] / (extent * pore.volume)
    mean = np.maximum.accumulate((rising + falling) / 2).clip(1e-9)
    loading = np.exp(np.interp(mus, path, np.log(mean)) + np.minimum(mus - first, 0))
    filling = mean < 0.8 * mean[-1]
    gap = np.trapezoid(abs(falling - rising)[filling], path[filling]) / (0.8 * mean[-1])
    return Column(np.stack([loading, loading]), mean[-1], gap / 2, False, True)
