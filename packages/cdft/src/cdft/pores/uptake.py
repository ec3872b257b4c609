"""Adsorption of a real gas in a solid, in laboratory units."""

from collections.abc import Sequence
from concurrent.futures import Executor
from operator import attrgetter
from typing import Literal

import ase
import numpy as np
import xarray as xr
from ase import units

from sim_data.fields import LENNARD_JONES
from sim_data.storage import PathLike

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..properties.adsorption import BRANCHES, check_held
from ..properties.bulk import (
    bulk_density,
    chemical_potential,
    density_at_pressure,
    energy_per_particle,
    pressure,
)
from ..properties.failures import Failure, mark_failures, values_of
from ..solver.minimiser import ConvergenceError
from .cells import on_grid, read_structure
from .gases import HELIUM, Gas, find_gas
from .points import TRUSTED, Adsorbent
from .simulation import Point
from .solid import Parameters, Solid
from .uff import UFF

# For each method: the highest expected relative error at which the functional's result is kept.
_METHODS = {"auto": TRUSTED, "functional": None, "simulation": 0.0}
_HELIUM_TEMPERATURE = 298.0
_KJ_PER_MOL = units.kB * units.mol / units.kJ  # of 1 K


def gas_isotherm(
    fluid: Functional,
    structure: ase.Atoms | PathLike,
    parameters: Parameters | Literal["uff"],
    gas: Gas | str,
    temperature: float,
    pressures: Sequence[float],
    *,
    cutoff: float = 12.0,
    method: str = "auto",
    executor: Executor | None = None,
) -> xr.Dataset:
    """The uptake of ``gas`` by a rigid, periodic ``structure``, at ``pressures`` in bar.

    ``temperature`` is in K. ``parameters`` maps each element to its sigma (A) and epsilon (K), or
    is "uff" for those of the Universal Force Field. The ``absolute`` and ``excess`` loadings, the
    expected ``error`` of both, and the isosteric ``heat`` have the branches of `isotherm`.
    ``density`` is that of the stable branch, in the cell whose atoms are given by ``numbers`` and
    ``positions``. The attributes include the Henry constant and the pore volume.

    A pressure at which the functional is unsure is simulated by grand-canonical Monte Carlo, and
    the result's ``method`` says "functional" or "simulation" for each. The argument ``method`` may
    force either for all. A state that has no result is NaN, and ``reason`` then says why.
    """
    if method not in _METHODS:
        raise ValueError(f"the method must be one of {', '.join(_METHODS)}, got {method!r}")
    if isinstance(parameters, str) and parameters.strip().lower() != "uff":
        raise ValueError(f'the parameters must be "uff" or a mapping, got {parameters!r}')
    gas = find_gas(gas) if isinstance(gas, str) else gas
    if fluid.fluid != LENNARD_JONES or not fluid.slack:
        raise ValueError(
            f"the model {fluid.name} cannot stand for a real gas, which needs a model of any "
            "spacing for the pure Lennard-Jones fluid: use ljts"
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
    atoms, grid = on_grid(given, gas.sigma, fluid)
    check_held(grid, len(bars))
    solid = Solid(atoms, UFF if isinstance(parameters, str) else parameters, cutoff)
    adsorbent = Adsorbent(fluid, solid.framework(gas), grid, t)
    if adsorbent.landscape.energy.min() > 10 * t:
        raise ValueError(
            f"the structure has no pore that {gas.name} fits in: remove any solvent from it, and "
            "check the atoms' sigma"
        )
    found, transitions = adsorbent.isotherm(levels, executor, _METHODS[method])
    solved = zip(found, np.tile(served, len(BRANCHES)), strict=True)
    points = [_reworded(point, gas, temperature) if ok else point for point, ok in solved]
    counts, errors, slopes = (
        values_of(points, attrgetter(name)).reshape(len(BRANCHES), -1)
        for name in ("particles", "error", "differential_energy")
    )
    stable = points[-len(bars) :]
    density = values_of(stable, attrgetter("density"), grid.shape) / gas.sigma**3

    per_mass = 1e3 / atoms.get_masses().sum()  # mol/kg for one particle in the cell
    helium = solid.framework(HELIUM).energies([2 * n for n in grid.shape])
    void = float(np.exp(-helium * (HELIUM.epsilon / _HELIUM_TEMPERATURE)).mean()) * grid.volume
    both, loading, heat = ("branch", "pressure"), {"units": "mol/kg"}, gas.epsilon * _KJ_PER_MOL
    variables = {
        "absolute": (both, per_mass * counts, loading),
        "excess": (both, per_mass * (counts - void * bulk), loading),
        "error": (both, per_mass * errors, loading),
        "heat": (both, heat * (enthalpy - slopes), {"units": "kJ/mol"}),
        "method": ("pressure", np.array([getattr(p, "method", "none") for p in stable], object)),
        "density": (("pressure", "x", "y", "z"), density.astype(np.float32), {"units": "A^-3"}),
        "numbers": ("atom", atoms.numbers),
        "positions": (("atom", "xyz"), atoms.positions, {"units": "A"}),
    }
    coords = {a: (a, gas.sigma * x, {"units": "A"}) for a, x in zip("xyz", grid.axes, strict=True)}
    coords |= {"pressure": ("pressure", bars, {"units": "bar"})}
    crossings = [pressure(fluid, bulk_density(fluid, mu.item(), t), t) for mu in transitions]
    henry_volume, henry_energy = adsorbent.henry_limit()
    attrs = {
        "gas": gas.name,
        "temperature": temperature,
        "cell": (atoms.cell.lengths() if grid.is_rectangular else atoms.cell[:]).tolist(),
        "henry_constant": float(per_mass * henry_volume / (t * gas.bar)),
        "henry_heat": heat * (t - henry_energy),
        "pore_volume": void * gas.sigma**3 * per_mass * units.mol * 1e-27,
        "transitions": [gas.bar * float(each) for each in crossings],
        "model": fluid.name,
    }
    result = xr.Dataset(variables, coords, attrs).assign_coords(branch=BRANCHES)
    return mark_failures(result, both, points)


def _reworded(outcome: Point | Failure, gas: Gas, temperature: float) -> Point | Failure:
    """Restate a failure, which is in reduced units, in terms of the real gas."""
    subject = f"{gas.name} at {temperature:g} K"
    if isinstance(outcome, OutOfRangeError):
        return OutOfRangeError(
            f"the pores bind {subject} too weakly or too strongly for the functional at this "
            "pressure: check the pressure and the atoms' epsilon, or allow simulation"
        )
    if isinstance(outcome, ConvergenceError):
        return ConvergenceError(
            f"no equilibrium was found for {subject}, which may be on the verge of a transition: "
            "try a slightly different pressure"
        )
    return outcome
