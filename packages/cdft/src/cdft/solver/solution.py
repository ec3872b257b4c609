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
from .landscape import Landscape
from .minimiser import History
from .problem import WALL, Problem, Start, State, Unknown
from .search import Search
from .two_grids import TwoGridProblem


@dataclass(frozen=True)
class Solution:
    """A converged state, from which `solve` makes the user's `Equilibrium`.

    ``density`` is on the solver's grid, and that of ``tensors`` on the user's. ``level`` is
    ln(rho) + V / T if the solver used two grids.
    """

    tensors: Tensors
    density: Tensor
    level: Tensor | None
    evaluated: tuple[Tensor, Tensor]  # F_exc / T and c1
    particles: np.ndarray
    chemical_potential: np.ndarray
    grand_potential: float
    free_energy: float
    residual: float
    iterations: int
    uncertainty: float

    @property
    def start(self) -> Start:
        """What `solve_on` needs to continue from this state."""
        return self.density if self.level is None else Unknown(self.level)


@CORES.confined()
def solve_on(
    model: GridFunctional,
    landscape: Landscape,
    particles: np.ndarray | None,
    chemical_potential: np.ndarray | None,
    starts: Sequence[Start],
    tolerance: float,
    max_iterations: int = 2000,
    history: History | None = None,
) -> Solution:
    """Minimise in a ``landscape``, at fixed ``particles`` or ``chemical_potential``.

    With no ``starts``, the result is the lowest minimum, and with one it is the nearest. An emptier
    and a fuller start also lead to the lowest minimum, if that lies between them.
    """
    reduced = Reduced(model, landscape, particles, chemical_potential)
    problem = reduced.problem
    _check_loading(problem)
    curve = None if starts else reference_curve(problem)
    search = Search(problem, tolerance, max_iterations)
    guesses = map(problem.from_guess, first_guesses(problem, curve)) if curve else ()
    for start in (*guesses, *map(reduced.start, starts)):
        search.descend(start, history=history if len(starts) == 1 else None)
    if particles is None:
        search.splice()
    elif curve and may_separate(curve) and has_several_pores(problem):
        redistribute(search, curve)
    state = search.result()
    uncertainty = problem.check_range(state)

    raw = attach(problem, state, reduced.energy)
    shifts = raw.particles.new_tensor(reduced.zeros)
    tensors = raw._replace(
        density=landscape.voxel_means(raw.density.view(landscape.energy.shape)),
        chemical_potential=raw.chemical_potential + shifts,
        free_energy=raw.free_energy + shifts @ raw.particles,
    )
    if chemical_potential is None:
        chemical_potential = tensors.chemical_potential.numpy(force=True)
    return Solution(
        tensors,
        state.density,
        state.unknown + reduced.offsets if isinstance(problem, TwoGridProblem) else None,
        (state.excess, state.c1),
        tensors.particles.numpy(force=True),
        chemical_potential,
        tensors.grand_potential.item(),
        tensors.free_energy.item(),
        state.residual,
        search.iterations,
        uncertainty,
    )


class Reduced:
    """The ``problem`` in units of T, and the ``zeros`` of energy that it uses for the species.

    Energies are measured from the potential's minimum, so that a large offset costs no precision.
    At fixed mu, the zeros also absorb the differences between the species' chemical potentials.
    """

    def __init__(
        self,
        model: GridFunctional,
        landscape: Landscape,
        particles: np.ndarray | None,
        mus: np.ndarray | None,
    ) -> None:
        self.tensor, temperature = model.functional.tensor, model.temperature
        self.energy = landscape.energy.to(self.tensor([]).device).flatten(1, 2)
        zeros, level = self.energy.amin(SPACE).numpy(force=True), None
        blocked = np.isinf(zeros)
        if blocked.all() or (mus is None and blocked.any()):
            raise ValueError("the potential is infinite everywhere: there is no accessible volume")
        if mus is not None:
            highest = float((mus - zeros).max())
            zeros, level = mus - highest, highest / temperature
        self.zeros, columns = zeros, self.energy.new_tensor(zeros).view(-1, 1, 1, 1)
        self.offsets = columns / temperature
        above = self.tensor(self.energy.detach() - columns) / temperature
        external = torch.where(above < WALL + max(level or 0, 0), above, math.inf)
        kind = TwoGridProblem if landscape.energy.shape[1] > 1 else Problem
        self.problem = kind(model, external, particles, level)

    def start(self, start: Start) -> Start:
        """A density, or the `Solution.level` of any chemical potential, as the problem takes it."""
        if isinstance(start, Unknown):
            return Unknown(self.tensor(start.values.to(self.offsets) - self.offsets))
        return self.problem.from_given(self.tensor(start).clamp(min=1e-12))

    def state_of(self, solution: Solution) -> State:
        start = self.start(solution.start)
        if isinstance(start, Unknown):
            return self.problem.state(start.values, solution.evaluated)
        return self.problem.begin(start)


def _check_loading(problem: Problem) -> None:
    """Refuse, before solving, a loading that no result within the model's range could have."""
    fluid, grid = problem.model.functional, problem.model.grid
    if problem.particles is not None:
        spaces = problem.external.isfinite().sum(SPACE).numpy(force=True) * problem.point_volume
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
