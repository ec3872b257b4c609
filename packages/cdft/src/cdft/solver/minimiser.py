"""Minimising the grand potential: preconditioned L-BFGS in ln(rho), with a line search."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..functionals.on_grid import GridFunctional
from ..grid import SPACE
from .response import respond, smoothed, structure_filter, typical_density

WALL = 50.0  # a voxel this many T above the lowest is empty
_MEMORY = 10  # the steps that L-BFGS remembers
_EMPHASIS = 8  # the power of the density that picks out the densest regions
_RANGE_CHECK_EVERY = 50
_EMPTY = -60.0  # the lowest ln(rho) kept, clear of denormal floats


class ConvergenceError(RuntimeError):
    """The solver found no equilibrium."""


@dataclass(frozen=True)
class State:
    """A trial density. Energies and chemical potentials are in units of T."""

    log_density: Tensor
    density: Tensor
    smooth: Tensor  # the `smoothed` total density
    imbalance: Tensor  # the local mu minus the overall mu, which is the gradient of the energy
    chemical_potential: np.ndarray  # (species,)
    energy: float  # the grand potential at fixed mu, the free energy at fixed N
    particles: float  # of all species together
    residual: float  # density-weighted RMS of the imbalance
    dense_region_density: float


@dataclass(frozen=True)
class Problem:
    """One minimisation, at fixed ``particles`` (species,) or at fixed ``chemical_potential``.

    ``external`` (species, x, y, z) is V / T, and inf in walls. ``chemical_potential`` is mu / T and
    is the same for all species, because differences between them are absorbed into ``external``.
    """

    model: GridFunctional
    external: Tensor
    particles: np.ndarray | None
    chemical_potential: float | None

    @cached_property
    def _log_voxel_sums(self) -> Tensor:
        """At fixed N, the logarithm of each species' density summed over the voxels."""
        sums = np.divide(np.asarray(self.particles), self.model.grid.voxel_volume)
        return self.model.functional.tensor(np.log(sums).reshape(-1, 1, 1, 1))

    def check_range(self, state: State) -> None:
        model, fluid = self.model, self.model.functional
        fluid.trained.check_field(state.density, model.grid, model.temperature, fluid.volumes)

    def state(self, log_density: Tensor) -> State:
        """Evaluate the energy and its gradient at a trial density, with one copy to the host."""
        volume, open_ = self.model.grid.voxel_volume, self.external < math.inf
        log_density = torch.where(open_, log_density.clamp(min=_EMPTY), 2 * _EMPTY)
        if self.particles is not None:
            log_density += self._log_voxel_sums - log_density.logsumexp(SPACE, keepdim=True)
        density = log_density.clamp(min=_EMPTY).exp() * open_
        excess, c1 = self.model.evaluate(density)
        ideal = torch.where(open_, log_density + self.external, 0) - (self.chemical_potential or 0)
        total = density.sum(dtype=torch.float64)
        energy = excess + volume * (density * (ideal - 1)).sum(dtype=torch.float64)
        imbalance, shifts = ideal - c1, density.new_zeros(len(density))
        if self.particles is not None:  # each species' mu is the mean of its local mu
            shifts = (density * imbalance).sum(SPACE) / density.sum(SPACE)
            imbalance = imbalance - shifts.view(-1, 1, 1, 1)
        imbalance = open_ * torch.minimum(imbalance, (log_density - _EMPTY).clamp(min=0) * 1e3)
        # Each voxel is weighted by the larger of its density and the one it is heading for.
        weight = density * torch.exp((-imbalance).clamp(0, 40))
        residual = ((weight * imbalance.square()).sum() / weight.sum()).sqrt()
        smooth, densest = smooth_and_densest(density, self.model)
        scalars = torch.stack([energy, total * volume, residual, densest])
        on_host, species = torch.cat([shifts, scalars]).tolist(), len(density)
        mu = np.add(self.chemical_potential or 0, on_host[:species])
        return State(log_density, density, smooth, imbalance, mu, *on_host[species:])


def smooth_and_densest(density: Tensor, model: GridFunctional) -> tuple[Tensor, Tensor]:
    """The `smoothed` density, and its value in the densest regions, which limit the step."""
    smooth = smoothed(density, model)
    return smooth, typical_density(smooth, density * smooth.clamp(min=1e-3) ** _EMPHASIS)


class Preconditioner:
    """Applies `respond` at the current density. At fixed N, it conserves each species' number."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.bulk_density = problem, math.inf

    def follow(self, density: Tensor, smooth: Tensor, bulk_density: float) -> None:
        self.density = density
        if abs(bulk_density - self.bulk_density) > 0.05:
            self.bulk_density = bulk_density
            self.filter = structure_filter(self.problem.model, bulk_density, density)
        self.local_bulk = smooth.clamp(1e-4, self.bulk_density)

    def __call__(self, push: Tensor) -> Tensor:
        if self.problem.particles is None:
            return respond(push, self.density, self.local_bulk, self.filter)
        # Subtract the response to the uniform shifts of mu that restore each species' number.
        unit = torch.eye(len(push), dtype=push.dtype, device=push.device)
        pushes = torch.cat([push[None], unit[..., None, None, None].expand(-1, *push.shape)])
        responses = respond(pushes, self.density, self.local_bulk, self.filter)
        growth = (self.density * responses).sum(SPACE) / self.density.sum(SPACE)
        shifts = torch.linalg.solve_ex(growth[1:].T, growth[0]).result  # `solve` would synchronise
        return responses[0] - torch.tensordot(shifts, responses[1:], 1)


def minimise(
    problem: Problem,
    density: Tensor,
    tolerance: float,
    max_iterations: int,
    *,
    until: Callable[[State], bool] = lambda _: False,
) -> tuple[State, int]:
    """Descend from ``density`` to the nearest minimum. Return it, and the iterations taken.

    The descent also ends at the first state that satisfies ``until``.
    """
    state = problem.state(density.log())
    precondition = Preconditioner(problem)
    history: deque[tuple[Tensor, Tensor]] = deque(maxlen=_MEMORY)
    for iteration in range(max_iterations + 1):
        if state.residual < tolerance or until(state):
            return state, iteration
        if iteration == max_iterations or not math.isfinite(state.energy):
            break
        if iteration % _RANGE_CHECK_EVERY == _RANGE_CHECK_EVERY - 1:  # end a hopeless search early
            problem.check_range(state)
        precondition.follow(state.density, state.smooth, state.dense_region_density)
        moved = _line_search(problem, state, -_newton_step(state, history, precondition))
        if moved is None and not history:
            break
        if moved is None:
            history.clear()
            continue
        history.append((moved.log_density - state.log_density, moved.imbalance - state.imbalance))
        state = moved
    problem.check_range(state)  # overfilling is the likelier cause, and the more useful message
    if tolerance < 100 * torch.finfo(density.dtype).eps:
        advice = "Raise the tolerance, or load the model in float64"
    elif iteration == max_iterations:
        advice = "Allow more iterations, or change the temperature or the loading a little"
    else:
        advice = "No step lowers the energy: change the temperature or the loading a little"
    raise ConvergenceError(
        f"no equilibrium after {iteration} iterations: the residual in mu / T is "
        f"{state.residual:.1e}, above the tolerance {tolerance:g}. {advice}"
    )


def _newton_step(
    state: State, history: deque[tuple[Tensor, Tensor]], precondition: Preconditioner
) -> Tensor:
    """The two-loop recursion, in the inner product that the current density weights."""
    push, weight = state.imbalance.flatten(), (state.density / state.density.max()).flatten()
    pairs = []
    for moved, changed in reversed(history):
        moved, changed = moved.flatten(), changed.flatten()
        weighted = weight * moved
        curvature = weighted @ changed
        inverse = torch.where(curvature > 1e-3 * (weighted @ moved) + 1e-30, 1 / curvature, 0)
        amount = inverse * (weighted @ push)
        push = torch.addcmul(push, amount, changed, value=-1)
        pairs.append((moved, changed, inverse, amount))
    step = precondition(push.view_as(state.density)).flatten()
    if len(pairs) == _MEMORY:  # a long search means that the fluid is stiffer than the bulk
        _, changed, inverse, _ = pairs[0]
        expected = precondition(changed.view_as(state.density)).flatten()
        step = step / (inverse * ((weight * changed) @ expected)).clamp(1, 100)
    for moved, changed, inverse, amount in reversed(pairs):
        step = torch.addcmul(step, amount - inverse * ((weight * changed) @ step), moved)
    step = step.view_as(state.density)
    # Nearly empty voxels have no weight in that inner product. They take the ideal gas's step.
    return torch.where(state.density < 1e-6 * state.density.max(), state.imbalance, step)


def _line_search(problem: Problem, state: State, step: Tensor) -> State | None:
    rounding = 30 * torch.finfo(step.dtype).eps * (state.particles + abs(state.energy))
    ceiling = torch.log(1.5 * state.density + 0.15)
    length = 1.0
    for _ in range(12):
        trial = problem.state(
            torch.minimum(state.log_density + (length * step).clamp(min=-8), ceiling)
        )
        rise = trial.energy - state.energy
        if abs(rise) < rounding:  # lost in rounding, so integrate the gradient instead
            work = (trial.density - state.density) * (trial.imbalance + state.imbalance)
            rise = problem.model.grid.voxel_volume * float(work.sum()) / 2
        if rise <= 0:
            return trial
        slope = problem.model.grid.voxel_volume * float(
            (state.density * state.imbalance * step).sum()
        )
        parabola = -slope * length / (2 * (rise - slope * length)) if slope < 0 else 0.0
        length *= min(parabola, 0.5) if parabola > 0.1 else 0.1
    return None
