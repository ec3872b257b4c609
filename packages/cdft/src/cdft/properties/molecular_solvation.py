"""A rigid molecule in a real solvent, in laboratory units."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import ase
import numpy as np
import xarray as xr
from ase import units

from sim_data import isolated_molecule
from sim_data.jobs import spread

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..pores.feed import Feed
from ..pores.gases import Gas
from ..pores.solid import Parameters, Solid
from ..pores.uff import UFF
from ..solver.landscape import Landscape
from .bulk import Isotherm, bulk_density, coexistence, pressure
from .failures import Failure, attempt, mark_failures, values_of
from .solvation import Solvated, from_bulk

MOST_STATES, MOST_VOXELS = 100, 100**3
_MARGIN, _GROWTH = 3.5, 1.4  # the solvent around the molecule at first, in the solvent's sigma
# The relative deviation from the bulk density that the box's faces may have: its RMS and its mean.
_ROUGH, _BIASED = 0.05, 0.01


def solvate(
    fluid: Functional,
    molecule: ase.Atoms,
    solvent: Gas | str,
    temperature: float,
    pressures: Sequence[float] | None = None,
    *,
    chemical_potentials: Sequence[float] | None = None,
    parameters: Parameters | None = None,
    cutoff: float = 12.0,
    executor: Executor | None = None,
) -> xr.Dataset:
    """The solvation of one rigid ``molecule`` at ``temperature`` in K and ``pressures`` in bar.

    By default the solvent is the saturated liquid. ``chemical_potentials``, in units of the
    solvent's epsilon, may replace the pressures. Each atom is a Lennard-Jones site with the
    ``parameters`` of its element, by default UFF's. They mix with the solvent's as in
    `gas_isotherm`, and the potential is cut and shifted at ``cutoff`` A. The box grows until the
    solvent at its faces is uniform.

    ``solvation_free_energy`` is the molecule's excess chemical potential at infinite dilution, and
    ``henry_constant`` its fugacity over its mole fraction. ``excess_particles`` is the number of
    solvent particles that it adds. ``density`` is that of the solvent at the highest pressure that
    has a result, around the atoms at ``positions``, which are turned to their principal axes.
    A pressure that has no result is NaN, and ``reason`` then says why.
    """
    feed = Feed.of(solvent)
    if len(feed.gases) > 1:
        raise ValueError(f"the solvent must be one pure gas or liquid, got {feed.name}")
    gas, fluid = feed.gases[0], feed.functional(fluid)
    t = feed.reduced_temperature(fluid, temperature)
    bars, bulk, levels = _solvent_states(fluid, feed, t, pressures, chemical_potentials)
    atoms = _along_principal_axes(isolated_molecule(molecule))
    solute = _Solute(atoms, UFF if parameters is None else parameters, cutoff, gas)
    solute.boxed(_MARGIN)  # refuses wrong parameters and too large a molecule at once
    tasks = list(zip(bulk.tolist(), levels, strict=True))
    outcomes = spread(partial(_solvate_at, fluid, solute, t), tasks, executor)

    energies = values_of(outcomes, attrgetter("free_energy"))
    with np.errstate(over="ignore"):
        henry = gas.bar * bulk * t * np.exp(energies / t)
    molar_energy = gas.epsilon * units.kB * units.mol / units.kJ
    columns = {
        "bulk_density": (bulk / gas.sigma**3 * 1e27 / units.mol, "mol/L"),
        "solvation_free_energy": (molar_energy * energies, "kJ/mol"),
        "henry_constant": (henry, "bar"),
        "excess_particles": (values_of(outcomes, attrgetter("excess_particles")), "1"),
    }
    result = xr.Dataset(
        {name: ("pressure", values, {"units": unit}) for name, (values, unit) in columns.items()},
        {"pressure": ("pressure", bars, {"units": "bar"})},
        {"gas": gas.name, "solute": molecule.get_chemical_formula(), "temperature": temperature},
    )
    result = mark_failures(result, ["pressure"], outcomes)
    last = int(np.flatnonzero(np.isfinite(energies))[-1])
    shown = outcomes[last]
    assert isinstance(shown, Solvated)
    cell = gas.sigma * np.array(shown.grid.lengths)
    coords = {a: (a, gas.sigma * shown.density[a].values, {"units": "A"}) for a in "xyz"}
    return result.assign(
        density=xr.DataArray(shown.density.values / gas.sigma**3, coords, attrs={"units": "A^-3"}),
        numbers=("atom", solute.atoms.numbers),
        positions=(("atom", "xyz"), solute.atoms.positions + cell / 2, {"units": "A"}),
    ).assign_attrs(cell=cell.tolist(), density_at=float(bars[last]), model=fluid.name)


def _solvent_states(
    fluid: Functional,
    feed: Feed,
    temperature: float,
    pressures: Sequence[float] | None,
    mus: Sequence[float] | None,
) -> tuple[np.ndarray, np.ndarray, Sequence[np.ndarray | Failure]]:
    """The pressures in bar, with the reduced density and chemical potential at each."""
    gas = feed.gases[0]
    if pressures is not None and mus is not None:
        raise ValueError("give either pressures or chemical potentials, not both")
    if pressures is None and mus is None:
        if not Isotherm(fluid, temperature).has_loop:
            raise OutOfRangeError(
                f"{gas.name} has no saturated liquid at {temperature * gas.epsilon:g} K, which is "
                "above its critical point: give a pressure"
            )
        phases = coexistence(fluid, temperature)
        bar, bulk = np.array([[gas.bar * phases.pressure], [phases.liquid_density]])
        return bar, bulk, [np.array([phases.chemical_potential])]
    values = np.unique(np.asarray(mus if pressures is None else pressures, float))
    if not 1 <= len(values) <= MOST_STATES:
        raise ValueError(f"give 1 to {MOST_STATES} states of the solvent, got {len(values)}")
    if pressures is None:
        bulk = np.array([bulk_density(fluid, mu, temperature) for mu in values])
        return gas.bar * pressure(fluid, bulk, temperature), bulk, list(values[:, None])
    if not (np.isfinite(values).all() and values[0] > 0):
        raise ValueError(f"pressures must be positive and finite, got {values.tolist()}")
    return values, *feed.states(fluid, temperature, values)


def _along_principal_axes(molecule: ase.Atoms) -> ase.Atoms:
    """The molecule about the origin, longest along x and flattest along z, for the smallest box."""
    positions = molecule.positions - molecule.positions.mean(0)
    axes = np.linalg.eigh(positions.T @ positions)[1][:, ::-1]
    positions = positions @ (axes * np.sign(np.linalg.det(axes)))  # a rotation, with no mirror
    return ase.Atoms(molecule.numbers, positions - (positions.max(0) + positions.min(0)) / 2)


@dataclass(frozen=True)
class _Solute:
    atoms: ase.Atoms
    parameters: Parameters
    cutoff: float
    solvent: Gas

    def boxed(self, margin: float) -> tuple[Grid, Solid]:
        """The molecule in the middle of a box, with ``margin`` sigma of solvent on every side."""
        sides = np.ceil(np.ptp(self.atoms.positions, axis=0) / self.solvent.sigma + 2 * margin)
        if math.prod(sides / Grid.spacing) > MOST_VOXELS:
            raise OutOfRangeError(
                f"the molecule and the solvent that it disturbs need more than {MOST_VOXELS:,} "
                "voxels: choose a smaller molecule, or a state further from the critical point"
            )
        cell = self.solvent.sigma * sides
        atoms = ase.Atoms(self.atoms.numbers, self.atoms.positions + cell / 2, cell=cell, pbc=True)
        return Grid(tuple(sides)), Solid(atoms, self.parameters, self.cutoff)


def _solvate_at(
    fluid: Functional,
    solute: _Solute,
    temperature: float,
    state: tuple[float, np.ndarray | Failure],
) -> Solvated | Failure:
    bulk, level = state
    if isinstance(level, Failure):
        return level
    return attempt(_in_growing_box, fluid, solute, temperature, level.item(), bulk)


def _in_growing_box(
    fluid: Functional, solute: _Solute, temperature: float, mu: float, bulk: float
) -> Solvated:
    margin = _MARGIN
    while True:  # `boxed` raises at the limit of size
        grid, solid = solute.boxed(margin)
        landscape = Landscape.of(fluid, solid.framework(solute.solvent), grid, temperature)
        found = from_bulk(fluid, grid, landscape, mu, bulk)
        faces = np.concatenate([found.density.isel({a: 0}).values.ravel() for a in "xyz"])
        if np.std(faces / bulk) < _ROUGH and abs(faces.mean() / bulk - 1) < _BIASED:
            return found
        if abs(faces.mean() / bulk - 1) > 0.5:
            raise OutOfRangeError(
                "the solvent condenses or evaporates around the molecule, as far as the box "
                "reaches: choose a pressure further from the vapour pressure"
            )
        margin *= _GROWTH
