"""Adsorption of a real gas in a solid, in laboratory units."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import ase
import numpy as np
import xarray as xr
from ase import units

from sim_data.fields import LENNARD_JONES, boltzmann_mean
from sim_data.storage import PathLike

from ..acceleration.threaded import FastGridFunctional
from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError, TooDenseError
from ..properties.adsorption import BRANCHES, Outcome, branches, check_held, differential_energies
from ..properties.bulk import (
    bulk_density,
    chemical_potential,
    density_at_pressure,
    energy_per_particle,
    pressure,
)
from ..properties.failures import mark_failures, values_of
from ..solver.minimiser import ConvergenceError
from ..solver.solution import Solution
from .cells import on_grid, read_structure, rectangular
from .gases import HELIUM, Gas, find_gas
from .solid import Parameters, Solid

_POINTS = 4  # quadrature points along each side of a voxel
_HELIUM_TEMPERATURE = 298.0
_KJ_PER_MOL = units.kB * units.mol / units.kJ  # of 1 K
_TOLERANCE = 1e-3


def gas_isotherm(
    fluid: Functional,
    structure: ase.Atoms | PathLike,
    parameters: Parameters,
    gas: Gas | str,
    temperature: float,
    pressures: Sequence[float],
    *,
    cutoff: float = 12.0,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The uptake of ``gas`` by a rigid, periodic ``structure``, at ``pressures`` in bar.

    ``temperature`` is in K, and ``parameters`` maps each element to its sigma (A) and epsilon (K).
    The ``absolute`` and ``excess`` loadings and the isosteric ``heat`` have the branches of
    `isotherm`. ``density`` is that of the stable branch, in the rectangular cell whose atoms are
    given by ``numbers`` and ``positions``. The attributes include the Henry constant and the pore
    volume. A state that has no result is NaN, and ``reason`` then says why.
    """
    gas = find_gas(gas) if isinstance(gas, str) else gas
    if fluid.fluid != LENNARD_JONES or not fluid.slack:
        raise ValueError(
            f"the model {fluid.name} cannot stand for a real gas, which needs a hybrid model of "
            "the pure Lennard-Jones fluid: use ljts"
        )
    bars = np.unique(np.asarray(pressures, dtype=float))
    if not (len(bars) and np.isfinite(bars).all() and bars[0] > 0):
        raise ValueError(f"pressures must be positive and finite, got {bars.tolist()}")
    low, high = gas.epsilon * np.take(fluid.trained.temperatures, [0, -1])
    if not low <= temperature <= high:
        raise OutOfRangeError(
            f"{temperature:g} K is outside the model's {low:.1f} to {high:.1f} K for {gas.name}: "
            "choose a temperature within that range"
        )
    t = float(np.clip(temperature / gas.epsilon, *np.take(fluid.trained.temperatures, [0, -1])))
    highest = gas.bar * float(pressure(fluid, fluid.trained.densest(t), t))
    too_high = OutOfRangeError(
        f"{gas.name} at {temperature:g} K is denser than the model's range above {highest:.4g} "
        "bar, even outside the solid: lower the pressure"
    )
    if bars[0] >= highest:
        raise too_high
    served = bars < highest
    bulk, enthalpy = np.full((2, len(bars)), np.nan)
    bulk[served] = density_at_pressure(fluid, bars[served] / gas.bar, t)
    enthalpy[served] = energy_per_particle(fluid, bulk[served], t)
    enthalpy += bars / gas.bar / bulk
    levels = [*chemical_potential(fluid, bulk[served], t)[:, None], *[too_high] * (~served).sum()]
    given = structure if isinstance(structure, ase.Atoms) else read_structure(structure)
    atoms, grid = on_grid(rectangular(given), gas.sigma, fluid.slack)
    check_held(grid, len(bars))
    solid = Solid(atoms, parameters, cutoff)

    points = solid.potential(gas, np.multiply(_POINTS, grid.shape).tolist()) / gas.epsilon
    effective, mean = _voxel_averages(points, t)
    if effective.min() > 10 * t:
        raise ValueError(
            f"the structure has no pore that {gas.name} fits in: remove any solvent from it, and "
            "check the atoms' sigma"
        )
    states, transitions = branches(fluid, grid, effective[None], t, levels, executor, _TOLERANCE)
    solved = zip(states, np.tile(served, len(BRANCHES)), strict=True)
    states = [_reworded(state, gas, temperature) if ok else state for state, ok in solved]
    distinct = {id(state): state for state in states if isinstance(state, Solution)}
    model = FastGridFunctional(fluid, grid, t)
    slopes = dict(zip(distinct, differential_energies(model, distinct.values(), mean), strict=True))
    heat = enthalpy - values_of(states, lambda state: slopes[id(state)]).reshape(-1, len(bars))

    per_mass = 1e3 / atoms.get_masses().sum()  # mol/kg for one particle in the cell
    helium = solid.potential(HELIUM, np.multiply(2, grid.shape).tolist())
    void = float(np.exp(-helium / _HELIUM_TEMPERATURE).mean()) * grid.volume
    absolute = per_mass * values_of(states, lambda state: state.particles[0]).reshape(heat.shape)
    factors = np.exp(-effective / t)
    stable = values_of(
        states[-len(bars) :], lambda state: state.density[0].numpy(force=True), grid.shape
    )
    density = (stable / gas.sigma**3).astype(np.float32)
    both, loading = ("branch", "pressure"), {"units": "mol/kg"}
    variables = {
        "absolute": (both, absolute, loading),
        "excess": (both, absolute - per_mass * void * bulk, loading),
        "heat": (both, heat * gas.epsilon * _KJ_PER_MOL, {"units": "kJ/mol"}),
        "density": (("pressure", "x", "y", "z"), density, {"units": "A^-3"}),
        "numbers": ("atom", atoms.numbers),
        "positions": (("atom", "xyz"), atoms.positions, {"units": "A"}),
    }
    coords = {a: (a, gas.sigma * x, {"units": "A"}) for a, x in zip("xyz", grid.axes, strict=True)}
    coords |= {"pressure": ("pressure", bars, {"units": "bar"})}
    crossings = [pressure(fluid, bulk_density(fluid, mu.item(), t), t) for mu in transitions]
    attrs = {
        "gas": gas.name,
        "temperature": temperature,
        "cell": atoms.cell.lengths().tolist(),
        "henry_constant": float(per_mass * factors.sum() * grid.voxel_volume / (t * gas.bar)),
        "henry_heat": float((t - np.average(mean, weights=factors)) * gas.epsilon * _KJ_PER_MOL),
        "pore_volume": void * gas.sigma**3 * per_mass * units.mol * 1e-27,
        "transitions": [gas.bar * float(each) for each in crossings],
        "model": fluid.name,
    }
    result = xr.Dataset(variables, coords, attrs).assign_coords(branch=BRANCHES)
    return mark_failures(result, both, states)


def _reworded(outcome: Outcome, gas: Gas, temperature: float) -> Outcome:
    """Restate a solver's failure, which is in reduced units, in terms of the real gas."""
    subject = f"{gas.name} at {temperature:g} K"
    if isinstance(outcome, TooDenseError):
        return OutOfRangeError(
            f"{subject} packs more densely in the pores than any fluid that the model was trained "
            "on, and may be frozen: lower the pressure or raise the temperature"
        )
    if isinstance(outcome, OutOfRangeError):
        return OutOfRangeError(
            f"the pores bind {subject} too weakly or too strongly for the model at this pressure: "
            "check the pressure, and that the atoms' epsilon is in K"
        )
    if isinstance(outcome, ConvergenceError):
        return ConvergenceError(
            f"the solver found no equilibrium for {subject}: try a slightly different pressure"
        )
    return outcome


def _voxel_averages(points: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's effective potential -T ln <exp(-V / T)>, and its Boltzmann-weighted mean V."""
    voxels = points.reshape([n for size in points.shape for n in (size // _POINTS, _POINTS)])
    voxels = voxels.transpose(1, 3, 5, 0, 2, 4).reshape(-1, *voxels.shape[::2])
    average = partial(np.mean, axis=0, dtype=float)
    effective, factors = boltzmann_mean(voxels, temperature, average, 0)
    return effective, (factors * voxels).sum(axis=0) / factors.sum(axis=0)
