"""The equilibrium density in an external potential."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from ..functionals.base import Functional
from ..functionals.on_grid import CORES, GridFunctional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..properties.bulk import Isotherm
from .external import External, density_values, species_potentials, voxel_potential
from .filling import has_several_pores, redistribute
from .guesses import first_guesses, mixed_guesses
from .implicit import Tensors, attach
from .minimiser import WALL, Problem, State
from .search import Search


@dataclass(frozen=True)
class Equilibrium:
    """A minimum of the grand potential. ``free_energy`` includes the external potential.

    ``residual`` is the density-weighted RMS deviation of the local mu / T. ``tensors`` holds the
    results again, for differentiating them with respect to a torch potential. For a mixture,
    ``particles`` and ``chemical_potential`` are arrays, and the fields have a ``species`` axis.
    ``model`` is the name of the functional.
    """

    density: xr.DataArray = field(repr=False)
    potential: xr.DataArray = field(repr=False)
    grid: Grid
    temperature: float
    particles: Any
    chemical_potential: Any
    grand_potential: float
    free_energy: float
    residual: float
    iterations: int
    tensors: Tensors = field(repr=False)
    model: str = "unnamed"

    def to_dataset(self) -> xr.Dataset:
        """The density and the potential, with the other results as attributes."""
        attrs = {
            name: np.asarray(value).tolist()
            for name, value in vars(self).items()
            if isinstance(value, int | float | str | np.ndarray)
        }
        attrs_ = {**attrs, "lengths": list(self.grid.lengths), "cdft": version("cdft")}
        return xr.Dataset({"density": self.density, "potential": self.potential}, attrs=attrs_)


@CORES.confined()
def solve(
    fluid: Functional,
    grid: Grid,
    potential: External | Sequence[External],
    temperature: float,
    *,
    particles: float | None = None,
    chemical_potential: Any = None,
    initial: Any = None,
    tolerance: float = 1e-4,
    max_iterations: int = 2000,
) -> Equilibrium:
    """Minimise the grand potential at fixed ``particles`` or fixed ``chemical_potential``.

    ``potential`` is a function of NumPy arrays x, y, z or a torch module, either of which is
    Boltzmann-averaged over each voxel, or else voxel values. inf is a wall. Where liquid and vapour
    compete, the solver finds which pores are full in the most stable state; an ``initial``
    density picks the nearest minimum instead. The work is done on the model's device.
    A mixture takes a chemical potential for each species, and one potential or a pair.

    Raises `ConvergenceError`, or `OutOfRangeError` for what the model was not trained on.
    """
    _check_request(particles, chemical_potential, tolerance, max_iterations)
    fluid.trained.check_conditions(grid, temperature)
    if np.shape(chemical_potential) != fluid.axes:
        wanted = "a chemical potential for each species" if fluid.axes else "one chemical potential"
        given = chemical_potential if particles is None else "a number of particles"
        raise ValueError(f"this model needs {wanted}, got {given}")
    model = GridFunctional(fluid, grid, temperature)
    starts = [] if initial is None else [density_values(initial, grid, fluid.axes)]
    settings = starts, tolerance, max_iterations
    if not fluid.axes:
        energy = voxel_potential(potential, grid, temperature)  # type: ignore[arg-type]
        return solve_on(model, energy, particles, chemical_potential, *settings)

    # A species' chemical potential is the same as a shift of its potential.
    energy = species_potentials(potential, grid, temperature)
    mus = np.array(chemical_potential, float)
    shifted = energy - energy.new_tensor(mus)[:, None, None, None]
    state = solve_on(model, shifted, None, 0.0, *settings)
    counts = state.tensors.density.sum((1, 2, 3)).double() * grid.voxel_volume
    free = state.tensors.grand_potential + counts @ counts.new_tensor(mus)
    changes = {"particles": counts, "chemical_potential": counts.new_tensor(mus)}
    return replace(
        state,
        potential=state.potential.copy(data=energy.numpy(force=True)),
        particles=counts.numpy(force=True),
        chemical_potential=mus,
        free_energy=free.item(),
        tensors=state.tensors._replace(**changes, free_energy=free),
    )


@CORES.confined()
def solve_on(
    model: GridFunctional,
    energy: Tensor,
    particles: float | None,
    chemical_potential: float | None,
    starts: Sequence[Tensor],
    tolerance: float,
    max_iterations: int = 2000,
) -> Equilibrium:
    """`solve` for voxel values of the potential, with a functional that is bound to its grid.

    One density in ``starts`` leads to the nearest minimum, and none to the lowest. So does a pair
    of an emptier and a fuller density, if the lowest minimum lies between them.
    """
    fluid, temperature = model.functional, model.temperature
    energy = energy.to(fluid.tensor([]).device)
    floor = float(energy.detach().min())
    if floor == math.inf:
        raise ValueError("the potential is infinite everywhere: there is no accessible volume")
    # Energies count from the floor, so that a large offset costs no precision.
    above = (energy.detach() - floor) / temperature
    level = None if chemical_potential is None else (chemical_potential - floor) / temperature
    external = fluid.tensor(torch.where(above < WALL + max(level or 0, 0), above, math.inf))
    problem = Problem(model, external, particles, level)
    _check_loading(problem)
    curve = None if starts or fluid.axes else Isotherm(fluid, temperature)
    if starts:
        guesses = [fluid.tensor(start).clamp(min=1e-12) for start in starts]
    elif curve is None:
        guesses = mixed_guesses(problem)
    else:
        guesses = first_guesses(problem, curve)
    search = Search(problem, tolerance, max_iterations)
    for guess in guesses:
        search.descend(guess)
    if particles is None:
        search.splice()
    elif curve and curve.has_loop and has_several_pores(problem):
        redistribute(search, curve)
    state = search.result()
    problem.check_range(state)
    return _equilibrium(problem, state, energy, floor, search.iterations)


def _check_request(particles: float | None, mu: Any, tolerance: float, max_iterations: int) -> None:
    if (particles is None) == (mu is None):
        raise ValueError("give exactly one of particles and chemical_potential")
    if particles is not None and not 0 < particles < math.inf:
        raise ValueError(f"particles must be positive and finite, got {particles}")
    if mu is not None and not np.isfinite(mu).all():
        raise ValueError(f"the chemical potential must be finite, got {mu}")
    if not 0 < tolerance < 1 or max_iterations < 0:
        raise ValueError(
            f"need 0 < tolerance < 1 and iterations >= 0: {tolerance}, {max_iterations}"
        )


def _check_loading(problem: Problem) -> None:
    """Refuse at once what no converged result could satisfy."""
    grid, trained = problem.model.grid, problem.model.functional.trained
    if problem.particles is not None:
        space = float(problem.external.isfinite().sum()) * grid.voxel_volume
        peak = trained.peak_densities[trained.spacings.index(trained.nominal_spacing(grid))]
        most = min(peak * space, trained.densest(problem.model.temperature) * grid.volume)
        if problem.particles > most:
            raise OutOfRangeError(
                f"{problem.particles:g} particles do not fit as a fluid: the accessible volume "
                f"is {space:.4g}, and the model's range of density allows {most:.4g} at most. "
                "Use fewer particles or a larger box"
            )
    elif not -WALL < (level := problem.chemical_potential or 0) < WALL:
        side, fate, step = (
            ("above", "past the model's range", "lower")
            if level > 0
            else ("below", "too small for the solver's range", "raise")
        )
        raise OutOfRangeError(
            f"the chemical potential is {abs(level):.3g} T {side} the potential's lowest value, "
            f"so the density would be {fate}: {step} it"
        )


def _equilibrium(
    problem: Problem, state: State, energy: Tensor, floor: float, iterations: int
) -> Equilibrium:
    grid, temperature = problem.model.grid, problem.model.temperature
    raw = attach(problem, state, energy)
    tensors = raw._replace(
        chemical_potential=raw.chemical_potential + floor,
        free_energy=raw.free_energy + floor * raw.particles,
    )
    return Equilibrium(
        density=grid.label(state.density.double().numpy(force=True), "density", "sigma^-3"),
        potential=grid.label(energy.numpy(force=True), "potential", "epsilon"),
        grid=grid,
        temperature=float(temperature),
        residual=state.residual,
        iterations=iterations,
        tensors=tensors,
        model=problem.model.functional.name,
        **{name: getattr(tensors, name).item() for name in Tensors._fields[1:]},
    )
