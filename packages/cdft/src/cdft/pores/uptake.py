"""Adsorption of a real gas or a mixture of gases in a solid, in laboratory units."""

from collections.abc import Sequence
from concurrent.futures import Executor
from operator import attrgetter
from pathlib import Path
from typing import Any

import ase
import numpy as np
import xarray as xr
from ase import units

from sim_data.storage import PathLike

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..properties.adsorption import BRANCHES, check_held
from ..properties.bulk import energy_per_particle
from ..properties.failures import Failure, mark_failures, values_of
from ..properties.mixtures import reservoir
from ..solver.minimiser import ConvergenceError
from .cells import on_grid, read_structure
from .feed import Feed, Gases
from .gases import HELIUM, Gas
from .ideal_solution import PureIsotherm, ideal_solution
from .parameters import parameter_set
from .points import TRUSTED, Adsorbent
from .simulation import Point
from .solid import Parameters, Solid

# For each method: the highest expected relative error at which the functional's result is kept.
_METHODS = {"auto": TRUSTED, "functional": None, "simulation": 0.0}
_ROUGHER = 3  # ideal solution theory is approximate, so its pure isotherms may err this much more
_DILUTE = 1e-3  # the mean density at which a pure gas's isotherm begins
_NO_PORE = 10.0  # in T
_HELIUM_TEMPERATURE = 298.0
_KJ_PER_MOL = units.kB * units.mol / units.kJ  # of 1 K


def gas_isotherm(
    fluid: Functional,
    structure: ase.Atoms | PathLike,
    parameters: Parameters | str,
    gas: Gases,
    temperature: float,
    pressures: Sequence[float],
    *,
    cutoff: float = 12.0,
    method: str = "auto",
    block_pockets: bool = False,
    compare: bool = True,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The uptake of ``gas`` by a rigid, periodic ``structure``, at ``pressures`` in bar.

    ``temperature`` is in K. ``parameters`` maps each element to its sigma (A) and epsilon (K), or
    names a built-in set: "uff" or "zeolite". The ``absolute`` and ``excess`` loadings, the
    expected ``error`` of both, and the isosteric ``heat`` have the branches of `isotherm`.
    ``density`` is that of the stable branch, in the cell whose atoms are given by ``numbers`` and
    ``positions``. The attributes include the Henry constant and the pore volume.
    ``pocket_share`` is the part of the loading that sits in closed pockets, which
    ``block_pockets`` keeps empty.

    For a mixture, ``gas`` maps two or three gases to their mole fractions in the feed. The results
    gain the axis ``gas``, and have the first gas's ``selectivity`` in place of the heat. Unless
    ``compare`` is false, ``ideal_solution`` and ``ideal_selectivity`` give the same by ideal
    adsorbed solution theory.

    A pressure at which the functional is unsure is simulated by grand-canonical Monte Carlo, and
    the result's ``method`` says "functional" or "simulation" for each. The argument ``method`` may
    force either for all. A state that has no result is NaN, and ``reason`` then says why.
    """
    job = Uptake(fluid, parameters, gas, temperature, pressures, cutoff, method, block_pockets)
    return job.of(structure, compare, executor)


class Uptake:
    """The arguments of `gas_isotherm` but the structure, checked, and the states of the gas."""

    def __init__(
        self,
        model: Functional,
        parameters: Parameters | str,
        gas: Gases,
        kelvin: float,
        pressures: Sequence[float],
        cutoff: float,
        method: str,
        block_pockets: bool,
    ) -> None:
        if method not in _METHODS:
            raise ValueError(f"the method must be one of {', '.join(_METHODS)}, got {method!r}")
        self.bars = np.unique(np.asarray(pressures, dtype=float))
        if not (len(self.bars) and np.isfinite(self.bars).all() and self.bars[0] > 0):
            raise ValueError(f"pressures must be positive and finite, got {self.bars.tolist()}")
        self.parameters = parameter_set(parameters) if isinstance(parameters, str) else parameters
        Solid(ase.Atoms(), self.parameters, cutoff)  # checks the cutoff
        self.model, self.kelvin, self.cutoff = model, kelvin, cutoff
        self.trusted, self.block_pockets, self.feed = _METHODS[method], block_pockets, Feed.of(gas)
        self.fluid = self.feed.functional(model)
        self.temperature = self.feed.reduced_temperature(self.fluid, kelvin)
        self.bulk, self.levels = self.feed.states(self.fluid, self.temperature, self.bars)

    def of(
        self, structure: ase.Atoms | PathLike, compare: bool, executor: Executor | None
    ) -> xr.Dataset:
        """The result of `gas_isotherm`."""
        feed, unit, t = self.feed, self.feed.unit, self.temperature
        given = structure if isinstance(structure, ase.Atoms) else read_structure(structure)
        solid, adsorbent = self._adsorbent(given, feed, self.fluid)
        atoms, grid, species = solid.atoms, adsorbent.grid, len(feed.gases)
        found, transitions = adsorbent.isotherm(self.levels, executor, self.trusted)
        solved = zip(found, self.levels * len(BRANCHES), strict=True)
        points = [p if isinstance(mu, Failure) else self._reworded(p) for p, mu in solved]
        counts, errors = (
            values_of(points, attrgetter(name), species).reshape(len(BRANCHES), -1, species)
            for name in ("particles", "error")
        )
        stable = points[-len(self.bars) :]
        density = values_of(stable, attrgetter("density"), (species, *grid.shape)) / unit.sigma**3
        per_mass = 1e3 / atoms.get_masses().sum()  # mol/kg for one particle in the cell
        helium = solid.framework(HELIUM).energies([2 * n for n in grid.shape])
        void = float(np.exp(-helium * (HELIUM.epsilon / _HELIUM_TEMPERATURE)).mean()) * grid.volume
        excess = counts - void * np.outer(self.bulk, feed.fractions)
        axes, loading = ("branch", "pressure", "gas"), {"units": "mol/kg"}
        variables = {
            "absolute": (axes, per_mass * counts, loading),
            "excess": (axes, per_mass * excess, loading),
            **({"heat": self._heats(points)} if species == 1 else {}),
            "error": (axes, per_mass * errors, loading),
            "method": (axes[1], np.array([getattr(p, "method", "none") for p in stable], object)),
            "pocket_share": (axes[1:], values_of(stable, adsorbent.pocket_shares, species)),
            "density": ((*axes[1:], *"xyz"), density.astype(np.float32), {"units": "A^-3"}),
            "numbers": ("atom", atoms.numbers),
            "positions": (("atom", "xyz"), atoms.positions, {"units": "A"}),
        }
        sides = zip("xyz", grid.axes, strict=True)
        coords = {name: (name, unit.sigma * x, {"units": "A"}) for name, x in sides}
        coords["pressure"] = "pressure", self.bars, {"units": "bar"}
        volumes, energies = adsorbent.henry_limit()
        attrs = self.conditions | {
            "solid": atoms.get_chemical_formula() if given is structure else _stem(structure),
            "cell": (atoms.cell.lengths() if grid.is_rectangular else atoms.cell[:]).tolist(),
            "henry_constant": (per_mass * volumes / (t * unit.bar)).squeeze().tolist(),
            "henry_heat": (unit.epsilon * _KJ_PER_MOL * (t - energies)).squeeze().tolist(),
            "pore_volume": void * unit.sigma**3 * per_mass * units.mol * 1e-27,
            "transitions": [unit.bar * float(reservoir(self.fluid, m, t)[1]) for m in transitions],
        }
        result = xr.Dataset(variables, coords, attrs).assign_coords(branch=BRANCHES)
        if species == 1:
            result = result.squeeze("gas")
        else:
            result = result.assign_coords(gas=[each.name for each in feed.gases])
            result["selectivity"] = self._selectivity(result.absolute)
        result = mark_failures(result, axes[:2], points)
        if species > 1 and compare:
            result["ideal_solution"] = axes[1:], per_mass * self._ideal(atoms, executor), loading
            result["ideal_selectivity"] = self._selectivity(result.ideal_solution)
        return result

    @property
    def conditions(self) -> dict[str, Any]:
        """What a result's attributes say of this job."""
        return {
            "gas": self.feed.name,
            "temperature": self.kelvin,
            "pockets": "blocked" if self.block_pockets else "filled",
            "model": self.fluid.name,
        }

    def placed(self, given: ase.Atoms, feed: Feed, fluid: Functional) -> tuple[Solid, Grid]:
        """The structure as a solid on its grid, if it is within the limits of size."""
        atoms, grid = on_grid(given, feed.unit.sigma, fluid)
        check_held(grid, len(self.bars) * len(feed.gases))
        return Solid(atoms, self.parameters, self.cutoff), grid

    def _adsorbent(
        self, given: ase.Atoms, feed: Feed, fluid: Functional
    ) -> tuple[Solid, Adsorbent]:
        (solid, grid), t = self.placed(given, feed, fluid), self.kelvin / feed.unit.epsilon
        t = float(np.clip(t, *np.take(fluid.trained.temperatures, [0, -1])))  # against rounding
        frameworks = [solid.framework(gas, feed.unit) for gas in feed.gases]
        adsorbent = Adsorbent(fluid, frameworks, grid, t, self.block_pockets)
        for gas, potential in zip(feed.gases, adsorbent.potentials, strict=True):
            if potential.energy.min() > _NO_PORE * t:
                raise ValueError(
                    f"the structure has no {'open ' * self.block_pockets}pore that {gas.name} fits "
                    "in: remove any solvent from it, and check the atoms' sigma"
                )
        return solid, adsorbent

    def _heats(self, points: Sequence[Point | Failure]) -> xr.DataArray:
        """The enthalpy of the real gas, minus dU / dN in the pore."""
        unit, served = self.feed.unit, np.isfinite(self.bulk)
        enthalpy = self.bars / unit.bar / self.bulk
        enthalpy[served] += energy_per_particle(self.fluid, self.bulk[served], self.temperature)
        slopes = values_of(points, attrgetter("differential_energy")).reshape(len(BRANCHES), -1)
        heats = unit.epsilon * _KJ_PER_MOL * (enthalpy - slopes)
        return xr.DataArray(heats, dims=("branch", "pressure"), attrs={"units": "kJ/mol"})

    def _selectivity(self, loadings: xr.DataArray) -> xr.DataArray:
        """The first gas over the others in the pore, divided by the same ratio in the feed."""
        first, others = loadings.isel(gas=0, drop=True), loadings.isel(gas=slice(1, None))
        ratio = first / others.sum("gas", skipna=False) * (1 / self.feed.fractions[0] - 1)
        return ratio.drop_attrs(deep=False).assign_attrs(units="1")

    def _ideal(self, atoms: ase.Atoms, executor: Executor | None) -> np.ndarray:
        mus = values_of(self.levels, np.array, len(self.feed.gases))
        cell = atoms.get_volume() / self.feed.unit.sigma**3
        isotherms = [self._pure(atoms, gas, executor) for gas in self.feed.gases]
        return ideal_solution(isotherms, mus / self.temperature + np.log(cell))

    def _pure(self, atoms: ase.Atoms, gas: Gas, executor: Executor | None) -> PureIsotherm:
        adsorbent = self._adsorbent(atoms, Feed.of(gas), self.model)[1]
        cell, trusted = adsorbent.grid.volume, self.trusted and _ROUGHER * self.trusted

        def loadings(levels: np.ndarray) -> np.ndarray:
            mus = adsorbent.temperature * (levels[:, None] - np.log(cell))
            stable = adsorbent.isotherm(list(mus), executor, trusted)[0][-len(mus) :]
            return values_of(stable, attrgetter("particles"), 1)[:, 0]

        henry = adsorbent.henry_limit()[0].item() / cell
        return PureIsotherm(loadings, henry, float(np.log(_DILUTE * cell / henry)))

    def _reworded(self, outcome: Point | Failure) -> Point | Failure:
        """Restate a failure, which is in reduced units, in terms of the real gas."""
        subject = f"{self.feed.name} at {self.kelvin:g} K"
        if isinstance(outcome, OutOfRangeError):
            return OutOfRangeError(
                f"the pores bind {subject} too weakly or too strongly for the functional at this "
                "pressure: check the pressure and the atoms' epsilon, or allow simulation"
            )
        if isinstance(outcome, ConvergenceError):
            return ConvergenceError(
                f"no equilibrium was found for {subject}, which may be on the verge of a "
                "transition: try a slightly different pressure"
            )
        return outcome


def _stem(path: object) -> str:
    return Path(str(path).removesuffix(".gz")).stem
