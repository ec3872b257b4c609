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

from cace_grid import correlate

from .bulk import Isotherm
from .external import External, density_values, species_potentials, voxel_potential
from .functionals.base import Functional
from .functionals.on_grid import CORES, GridFunctional
from .grid import Grid
from .implicit import Tensors, attach
from .minimiser import Problem, State, minimise
from .validity import OutOfRangeError

_WALL = 50.0  # a voxel this many T above the lowest is empty


@dataclass(frozen=True)
class Equilibrium:
    """A minimum of the grand potential. ``free_energy`` includes the external potential.

    ``residual`` is the density-weighted RMS deviation of the local mu / T. ``tensors`` holds the
    results again, for differentiating them with respect to a torch potential. For a mixture,
    ``particles`` and ``chemical_potential`` are arrays, and the fields have a ``species`` axis.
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

    def to_dataset(self) -> xr.Dataset:
        """The density and the potential, with the other results as attributes."""
        attrs = {
            name: np.asarray(value).tolist()
            for name, value in vars(self).items()
            if isinstance(value, int | float | np.ndarray)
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
    compete at fixed mu, the solver starts from both and returns the more stable; an ``initial``
    density picks the nearest minimum instead. The work is done on the model's device.
    A mixture takes a chemical potential for each species, and one potential or a pair.

    Raises `ConvergenceError`, or `OutOfRangeError` for what the model was not trained on.
    """
    _check_request(particles, chemical_potential, tolerance, max_iterations)
    fluid.trained.check_conditions(grid, temperature)
    if np.shape(chemical_potential) != fluid.axes:
        wanted = "a chemical potential for each species" if fluid.axes else "one chemical potential"
        raise ValueError(f"this model needs {wanted}, got {chemical_potential}")
    settings = initial, tolerance, max_iterations
    if not fluid.axes:
        energy = voxel_potential(potential, grid, temperature)  # type: ignore[arg-type]
        return _solve(fluid, grid, energy, temperature, particles, chemical_potential, *settings)

    # A species' chemical potential is the same as a shift of its potential.
    energy = species_potentials(potential, grid, temperature)
    mus = np.array(chemical_potential, float)
    shifted = energy - energy.new_tensor(mus)[:, None, None, None]
    state = _solve(fluid, grid, shifted, temperature, None, 0.0, *settings)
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


def _solve(
    fluid: Functional,
    grid: Grid,
    energy: Tensor,
    temperature: float,
    particles: float | None,
    chemical_potential: float | None,
    initial: Any,
    tolerance: float,
    max_iterations: int,
) -> Equilibrium:
    energy = energy.to(fluid.tensor([]).device)
    floor = float(energy.detach().min())
    if floor == math.inf:
        raise ValueError("the potential is infinite everywhere: there is no accessible volume")
    # Energies count from the floor, so that a large offset costs no precision.
    above = (energy.detach() - floor) / temperature
    level = None if chemical_potential is None else (chemical_potential - floor) / temperature
    external = fluid.tensor(torch.where(above < _WALL + max(level or 0, 0), above, math.inf))
    problem = Problem(GridFunctional(fluid, grid, temperature), external, particles, level)
    _check_loading(problem)
    if initial is not None:
        guesses = [fluid.tensor(density_values(initial, grid, fluid.axes)).clamp(min=1e-12)]
    elif fluid.axes:
        guesses = _mixed_guesses(problem)
    else:
        guesses = _first_guesses(problem, Isotherm(fluid, temperature))
    results = [minimise(problem, guess, tolerance, max_iterations) for guess in guesses]
    state = min((state for state, _ in results), key=lambda state: state.energy)
    problem.check_range(state)
    return _equilibrium(problem, state, energy, floor, sum(count for _, count in results))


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
                f"is {space:.4g}, and the model's range of density allows {most:.4g} at most"
            )
    elif not -_WALL < (problem.chemical_potential or 0) < _WALL:
        raise OutOfRangeError(
            f"the chemical potential is more than {_WALL:g} T from the potential's lowest "
            "value, so the density would be vanishing or past the model's range"
        )


def _first_guesses(problem: Problem, curve: Isotherm) -> list[Tensor]:
    """Each voxel as a bulk fluid at its own chemical potential, never very dense."""
    external, grid = problem.external, problem.model.grid
    if problem.particles is not None:
        guess = _share_out(problem.particles / grid.voxel_volume, external, curve)
        if curve.has_loop:  # a symmetric start could stay on a saddle between phase separations
            noise = problem.model.functional.tensor(
                np.random.default_rng(0).normal(size=grid.shape)
            )
            ripple = correlate(noise, grid.blur(2**0.5, noise))[0]
            guess = guess * (0.02 * ripple / ripple.abs().max()).exp()
        return [guess]
    mu = (problem.chemical_potential or 0) - external
    if not curve.is_soft:
        return [_local_bulk(curve.mu, curve.density, mu)]
    liquid = max(curve.estimate(float(mu[mu > mu.max() - 5].median()), True), 0.6)
    emptying = curve.mu[curve.density > 0.3].min(initial=0) - 2  # well past the spinodal
    dense = min(liquid, 0.85, curve.density[-1]) * (mu - emptying).clamp(max=0).exp()
    return [mu.clamp(max=math.log(0.01)).exp(), dense]


def _mixed_guesses(problem: Problem) -> list[Tensor]:
    """A dilute and a dense state, both composed as the ideal gas would be."""
    fluid = problem.model.functional
    ideal = ((problem.chemical_potential or 0) - problem.external).clamp(-_WALL, _WALL).exp()
    taken = torch.tensordot(fluid.tensor(fluid.volumes), ideal, 1)
    return [ideal / (1 + taken / 0.02), ideal / (0.002 + taken / 0.65)]


def _local_bulk(mus: np.ndarray, densities: np.ndarray, mu: Tensor) -> Tensor:
    """Interpolated in a table; below its start, an ideal gas."""
    knots, logarithms, inside = (
        mu.new_tensor(mus),
        mu.new_tensor(np.log(densities)),
        mu.clamp(*mus[[0, -1]]),
    )
    left = torch.bucketize(inside, knots[1:-1])
    logarithm = logarithms[left].lerp(
        logarithms[left + 1], (inside - knots[left]) / knots.diff()[left]
    )
    return (logarithm + (mu - mus[0]).clamp(max=0)).exp().clamp(max=0.85)


def _share_out(total: float, external: Tensor, curve: Isotherm) -> Tensor:
    """`_local_bulk` at the mu that makes the voxels sum to ``total``, with the loop ironed out."""
    rises = np.maximum(np.diff(curve.mu), 0.5 * np.diff(np.log(curve.density)))
    mus = curve.mu[0] + np.concatenate([[0], rises.cumsum()])
    sample = external[external.isfinite()]
    counts, edges = np.histogram(sample[:: 1 + len(sample) // 10**5].numpy(force=True), 256)
    levels = np.linspace(-20, 20, 81)
    table = _local_bulk(mus, curve.density, torch.from_numpy(levels[:, None] - edges[:-1]))
    sums = table.numpy() @ counts * (len(sample) / counts.sum())
    return _local_bulk(mus, curve.density, float(np.interp(total, sums, levels)) - external)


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
        **{name: getattr(tensors, name).item() for name in Tensors._fields[1:]},
    )
