"""One solve on voxel values. Every array here has the species axis, for a pure fluid too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..acceleration.threaded import CORES
from ..functionals.on_grid import GridFunctional
from ..functionals.validity import OutOfRangeError
from ..grid import SPACE
from .filling import has_several_pores, redistribute
from .guesses import first_guesses, may_separate, reference_curve
from .implicit import Tensors, attach
from .minimiser import WALL, Problem
from .search import Search


@dataclass(frozen=True)
class Solution:
    """A converged state, from which `solve` makes the user's `Equilibrium`."""

    tensors: Tensors
    particles: np.ndarray
    chemical_potential: np.ndarray
    grand_potential: float
    free_energy: float
    residual: float
    iterations: int

    @property
    def density(self) -> Tensor:
        return self.tensors.density.detach()


@CORES.confined()
def solve_on(
    model: GridFunctional,
    energy: Tensor,
    particles: np.ndarray | None,
    chemical_potential: np.ndarray | None,
    starts: Sequence[Tensor],
    tolerance: float,
    max_iterations: int = 2000,
) -> Solution:
    """Minimise in the potential ``energy``, at fixed ``particles`` or ``chemical_potential``.

    With no ``starts``, the result is the lowest minimum, and with one it is the nearest. An emptier
    and a fuller start also lead to the lowest minimum, if that lies between them.
    """
    fluid = model.functional
    energy = energy.to(fluid.tensor([]).device)
    problem, zeros = _reduced_problem(model, energy.detach(), particles, chemical_potential)
    _check_loading(problem)
    curve = None if starts else reference_curve(problem)
    guesses = [fluid.tensor(start).clamp(min=1e-12) for start in starts]
    search = Search(problem, tolerance, max_iterations)
    for guess in first_guesses(problem, curve) if curve else guesses:
        search.descend(guess)
    if particles is None:
        search.splice()
    elif curve and may_separate(curve) and has_several_pores(problem):
        redistribute(search, curve)
    state = search.result()
    problem.check_range(state)

    raw = attach(problem, state, energy)
    shifts = raw.particles.new_tensor(zeros)
    tensors = raw._replace(
        chemical_potential=raw.chemical_potential + shifts,
        free_energy=raw.free_energy + shifts @ raw.particles,
    )
    if chemical_potential is None:
        chemical_potential = tensors.chemical_potential.numpy(force=True)
    return Solution(
        tensors,
        tensors.particles.numpy(force=True),
        chemical_potential,
        tensors.grand_potential.item(),
        tensors.free_energy.item(),
        state.residual,
        search.iterations,
    )


def _reduced_problem(
    model: GridFunctional, energy: Tensor, particles: np.ndarray | None, mus: np.ndarray | None
) -> tuple[Problem, np.ndarray]:
    """The problem in units of T, and the zero of energy that it uses for each species.

    Energies are measured from the potential's minimum, so that a large offset costs no precision.
    At fixed mu, the zeros also absorb the differences between the species' chemical potentials.
    """
    zeros, level = energy.amin(SPACE).numpy(force=True), None
    blocked = np.isinf(zeros)
    if blocked.all() or (mus is None and blocked.any()):
        raise ValueError("the potential is infinite everywhere: there is no accessible volume")
    if mus is not None:
        highest = float((mus - zeros).max())
        zeros, level = mus - highest, highest / model.temperature
    above = (energy - energy.new_tensor(zeros).view(-1, 1, 1, 1)) / model.temperature
    external = torch.where(above < WALL + max(level or 0, 0), above, math.inf)
    return Problem(model, model.functional.tensor(external), particles, level), zeros


def _check_loading(problem: Problem) -> None:
    """Refuse, before solving, a loading that no result within the model's range could have."""
    fluid, grid = problem.model.functional, problem.model.grid
    if problem.particles is not None:
        spaces = problem.external.isfinite().sum(SPACE).numpy(force=True) * grid.voxel_volume
        capacity = fluid.trained.densest(problem.model.temperature) * grid.volume
        overload = max(
            (problem.particles / (fluid.trained.peak_density(grid) * spaces)).max(),
            problem.particles @ fluid.volumes / capacity,
        )
        if overload > 1:
            total = problem.particles.sum()
            raise OutOfRangeError(
                f"{total:g} particles do not fit as a fluid: the accessible volume is "
                f"{spaces.max():.4g}, and the model's range of density allows "
                f"{total / overload:.4g} at most. Use fewer particles or a larger box"
            )
    elif not -WALL < (level := problem.chemical_potential or 0) < WALL:
        side, outcome, remedy = (
            ("above", "past the model's range", "lower")
            if level > 0
            else ("below", "too small for the solver's range", "raise")
        )
        raise OutOfRangeError(
            f"the chemical potential is {abs(level):.3g} T {side} the potential's lowest value, "
            f"so the density would be {outcome}: {remedy} it"
        )
