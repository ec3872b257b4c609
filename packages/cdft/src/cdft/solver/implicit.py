"""Derivatives of an equilibrium with respect to its potential, without unrolling the solver."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..grid import SPACE
from .minimiser import ConvergenceError, Preconditioner
from .problem import Problem, State

_MAX_ITERATIONS = 500


class Tensors(NamedTuple):
    """An equilibrium's results as torch tensors, differentiable once in the potential."""

    density: Tensor
    particles: Tensor
    chemical_potential: Tensor
    free_energy: Tensor
    grand_potential: Tensor


def attach(problem: Problem, state: State, potential: Tensor) -> Tensors:
    """Make the converged ``state`` differentiable in the ``potential``.

    That potential and the resulting density are at the fine points.
    """
    temperature, volume = problem.model.temperature, problem.point_volume
    density, level = (
        state.fine,
        state.fine.new_tensor(state.chemical_potential, dtype=torch.float64),
    )
    energy = level.new_tensor(temperature * state.energy)
    if potential.requires_grad:
        finite = torch.where(problem.external.isfinite(), potential, 0)
        change = finite - finite.detach()  # zero, with the potential's gradient
        density, level = _Equilibrium.apply(change / temperature, problem, state)
        # At a minimum, the minimised energy changes only through the potential itself.
        energy = energy + volume * (state.fine * change).sum()
    mu = temperature * level
    if problem.particles is None:
        particles = volume * density.sum(SPACE, dtype=torch.float64)
        return Tensors(density, particles, mu, energy + mu @ particles, energy)
    particles = energy.new_tensor(problem.particles)
    return Tensors(density, particles, mu, energy, energy - mu @ particles)


class _Equilibrium(torch.autograd.Function):
    """Density and mu / T, as functions of V / T.

    A change obeys A d ln(rho) = d(mu / T) - d(V / T), where A u = u - c2 * (rho u) is symmetric
    in the inner product that rho weights.
    """

    @staticmethod
    def forward(ctx: Any, change: Tensor, problem: Problem, state: State) -> tuple[Tensor, Tensor]:
        ctx.problem, ctx.state = problem, state
        return state.fine.clone(), change.new_tensor(state.chemical_potential)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, of_density: Tensor, of_level: Tensor) -> tuple[Tensor, None, None]:
        problem, state, density = ctx.problem, ctx.state, ctx.state.fine
        direct, source = torch.zeros_like(density), of_density
        if problem.particles is not None:  # otherwise mu is fixed, and has no derivative
            direct += (of_level / density.sum(SPACE)).to(density).view(-1, 1, 1, 1)
            source = source + _stiffness_product(problem, state, direct)
        return (density * (direct - solve_linear(problem, state, source))).double(), None, None


def _stiffness_product(problem: Problem, state: State, change: Tensor) -> Tensor:
    """A times a ``change`` of ln(rho) at the fine points."""
    seen = problem.gather(state.fine * change)
    return change - problem.spread(problem.model.c2_product(state.seen, seen))


def solve_linear(
    problem: Problem,
    state: State,
    source: Tensor,
    tolerance: float = 1e-4,
    product: Callable[[Tensor], Tensor] | None = None,
    guess: Tensor | None = None,
) -> Tensor:
    """Solve A u = source by conjugate gradients. At fixed N, u is restricted to conserve N.

    ``product`` may replace the exact multiplication by A. The search begins along a ``guess``.
    """
    product = product or partial(_stiffness_product, problem, state)
    precondition, density = Preconditioner(problem, fine=True), state.fine
    precondition.follow(state)
    floor = 1e-12 * float(density.sum())
    scale = source.abs().max().clamp(min=1e-30)
    solution, residual = torch.zeros_like(density), source / scale
    direction, previous, first = torch.zeros_like(density), 1.0, 0.0
    if guess is not None:
        image, first = product(guess), float((density * guess * residual).sum())
        share = first / float((density * guess * image).sum())
        solution, residual, first = share * guess, residual - share * image, abs(share * first)
    for _ in range(_MAX_ITERATIONS):
        if problem.particles is not None:
            totals = (density * residual).sum(SPACE, keepdim=True)
            residual = residual - totals / density.sum(SPACE, keepdim=True)
        response = precondition(residual, problem.gather(density * residual))
        size = float((density * residual * response).sum())
        first = first or abs(size)
        if abs(size) <= tolerance**2 * first + floor:
            return solution * scale
        direction, previous = response + size / previous * direction, size
        image = product(direction)
        length = size / (density * direction * image).sum()
        solution, residual = solution + length * direction, residual - length * image
    raise ConvergenceError(
        "the derivative did not converge: the state is on the verge of a transition, "
        "so move it a little away"
    )
