"""Minimising the grand potential: preconditioned L-BFGS in ln(rho), with a line search."""

import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from ..functionals.validity import OutOfRangeError
from ..grid import SPACE
from .problem import Problem, Secant, Start, State
from .response import crowding_response, structure_filter

_MEMORY = 10  # the steps that L-BFGS remembers
_RANGE_CHECK_EVERY = 50


class ConvergenceError(RuntimeError):
    """The solver found no equilibrium."""


class History(deque[tuple[Tensor, ...]]):
    """The last few steps, as `Problem.remember` keeps them."""

    def __init__(self) -> None:
        super().__init__(maxlen=_MEMORY)


class Preconditioner:
    """The change of the unknown that a change of the local mu / T would cause, roughly.

    It acts on fields on the voxels, or else at the ``fine`` points. At fixed N, it conserves each
    species' number.
    """

    def __init__(self, problem: Problem, fine: bool = False) -> None:
        self.problem, self.fine, self.bulk_density = problem, fine, math.inf

    def follow(self, state: State) -> None:
        self.density, self.weight = state.density, state.fine if self.fine else state.seen
        if abs(state.dense_region_density - self.bulk_density) > 0.05:
            self.bulk_density = state.dense_region_density
            self.filter = structure_filter(self.problem.model, self.bulk_density, state.density)
        self.local_bulk = state.smooth.clamp(1e-4, self.bulk_density)
        if self.problem.particles is not None:  # the response to a uniform shift of each mu
            unit = torch.eye(
                len(self.density), dtype=self.density.dtype, device=self.density.device
            )
            pushes = unit[..., None, None, None]
            self.shifted = self._respond(pushes, pushes * state.seen)

    def __call__(self, push: Tensor, source: Tensor) -> Tensor:
        """``source`` is the ``push`` times the density, as the functional would read it."""
        response = self._respond(push, source)
        if self.problem.particles is None:
            return response
        # Subtract the response to the shifts of mu that restore each species' number.
        growth, slopes = (
            (self.weight * each).sum(SPACE) / self.weight.sum(SPACE)
            for each in (response, self.shifted)
        )
        shifts = torch.linalg.solve_ex(slopes.T, growth).result  # `solve` would synchronise
        return response - torch.tensordot(shifts, self.shifted, 1)

    def _respond(self, push: Tensor, source: Tensor) -> Tensor:
        change = crowding_response(source, self.density, self.local_bulk, self.filter)
        return push + (self.problem.spread(change) if self.fine else change)


def minimise(
    problem: Problem,
    start: Start,
    tolerance: float,
    max_iterations: int,
    *,
    until: Callable[[State], bool] = lambda _: False,
    history: History | None = None,
) -> tuple[State, int]:
    """Descend from ``start`` to the nearest minimum. Return it, and the iterations taken.

    The descent also ends at the first state that satisfies ``until``. A ``history`` carries what
    L-BFGS has learned from one solve to the next of a similar state.
    """
    state = problem.begin(start)
    precondition, was_in_range = Preconditioner(problem), True
    history = History() if history is None else history
    for iteration in range(max_iterations + 1):
        if state.residual < tolerance or until(state):
            return state, iteration
        if iteration == max_iterations or not math.isfinite(state.energy):
            break
        if iteration % _RANGE_CHECK_EVERY == _RANGE_CHECK_EVERY - 1:  # end a hopeless search early
            try:
                problem.check_range(state)
                was_in_range = True
            except OutOfRangeError:
                if not was_in_range:  # a pore that is filling may overshoot for a while
                    raise
                was_in_range = False
        precondition.follow(state)
        secants = [problem.recall(state, *memory) for memory in history]
        step = problem.tidied(state, _newton_step(state, secants, precondition))
        moved = _line_search(problem, state, -step)
        if moved is None and not history:  # the ideal gas's step always leads downhill
            moved = _line_search(problem, state, -state.imbalance)
        if moved is None and not history:
            break
        if moved is None:
            history.clear()
            continue
        history.append(problem.remember(state, moved))
        state = moved
    problem.check_range(state)  # overfilling is the likelier cause, and the more useful message
    if tolerance < 100 * torch.finfo(state.density.dtype).eps:
        advice = "Raise the tolerance, or load the model in float64"
    elif iteration == max_iterations:
        advice = "Allow more iterations, or change the temperature or the loading a little"
    else:
        advice = "No step lowers the energy: change the temperature or the loading a little"
    raise ConvergenceError(
        f"no equilibrium after {iteration} iterations: the residual in mu / T is "
        f"{state.residual:.1e}, above the tolerance {tolerance:g}. {advice}"
    )


def _newton_step(state: State, secants: list[Secant], precondition: Preconditioner) -> Tensor:
    """The two-loop recursion, in the inner product that the density weights."""
    push, source, scale, terms = state.imbalance, state.gradient, 1 / state.density.max(), []
    for moved, changed, weighted_moved, weighted_changed in reversed(secants):
        curvature = scale * _dot(weighted_moved, changed)
        is_convex = curvature > 1e-3 * scale * _dot(weighted_moved, moved) + 1e-30
        inverse = torch.where(is_convex, 1 / curvature, 0)
        amount = inverse * (scale * _dot(weighted_moved, push))
        push = torch.addcmul(push, amount, changed, value=-1)
        source = torch.addcmul(source, amount, weighted_changed, value=-1)
        terms.append((inverse, amount))
    step = precondition(push, source)
    if len(secants) == _MEMORY:  # a long search means that the fluid is stiffer than the bulk
        last = secants[-1]
        expected = _dot(last.weighted_changed, precondition(last.changed, last.weighted_changed))
        step = step / (terms[0][0] * (scale * expected)).clamp(1, 100)
    for secant, (inverse, amount) in zip(secants, reversed(terms), strict=True):
        excess = inverse * (scale * _dot(secant.weighted_changed, step))
        step = torch.addcmul(step, amount - excess, secant.moved)
    return step


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten()


def _line_search(problem: Problem, state: State, step: Tensor) -> State | None:
    rounding = 30 * torch.finfo(step.dtype).eps * (state.particles + abs(state.energy))
    length, volume = 1.0, problem.model.grid.voxel_volume
    for _ in range(12):
        trial = problem.moved(state, length * step)
        rise = trial.energy - state.energy
        if abs(rise) < rounding:  # lost in rounding, so integrate the gradient instead
            rise = (
                volume * float(_dot(trial.seen - state.seen, trial.imbalance + state.imbalance)) / 2
            )
        if rise <= 0:
            return trial
        if (slope := volume * float(_dot(state.gradient, step))) > 0:
            return None
        parabola = -slope * length / (2 * (rise - slope * length))
        length *= min(parabola, 0.5) if parabola > 0.1 else 0.1
    return None
