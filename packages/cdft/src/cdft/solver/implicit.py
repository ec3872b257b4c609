"""Derivatives of an equilibrium with respect to its potential, without unrolling the solver."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..grid import SPACE
from .minimiser import ConvergenceError, Preconditioner, Problem, State, smooth_and_densest

_MAX_ITERATIONS = 500


class Tensors(NamedTuple):
    """An equilibrium's results as torch tensors, differentiable once in the potential."""

    density: Tensor
    particles: Tensor
    chemical_potential: Tensor
    free_energy: Tensor
    grand_potential: Tensor


def attach(problem: Problem, state: State, potential: Tensor) -> Tensors:
    """Make the converged ``state`` differentiable in the voxel ``potential`` (species, x, y, z)."""
    temperature, volume = problem.model.temperature, problem.model.grid.voxel_volume
    finite = torch.where(problem.external.isfinite(), potential.to(state.density.device), 0)
    change = finite - finite.detach()  # zero, with the potential's gradient
    density, level = _Equilibrium.apply(change / temperature, problem, state)
    mu = temperature * level
    # At a minimum, the minimised energy changes only through the potential itself.
    energy = temperature * state.energy + volume * (state.density * change).sum()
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
        ctx.problem, ctx.density = problem, state.density
        return state.density.clone(), change.new_tensor(state.chemical_potential)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, of_density: Tensor, of_level: Tensor) -> tuple[Tensor, None, None]:
        problem, density = ctx.problem, ctx.density
        direct, source = torch.zeros_like(density), of_density
        if problem.particles is not None:  # otherwise mu is fixed, and has no derivative
            direct += (of_level / density.sum(SPACE)).to(density).view(-1, 1, 1, 1)
            source = source + direct - problem.model.c2_product(density, density * direct)
        return (density * (direct - solve_linear(problem, density, source))).double(), None, None


def solve_linear(
    problem: Problem, density: Tensor, source: Tensor, tolerance: float = 1e-4
) -> Tensor:
    """Solve A u = source by conjugate gradients. At fixed N, u is restricted to conserve N."""
    precondition = Preconditioner(problem)
    smooth, densest = smooth_and_densest(density, problem.model)
    precondition.follow(density, smooth, float(densest))
    floor = 1e-12 * float(density.sum())
    scale = source.abs().max().clamp(min=1e-30)
    solution, residual = torch.zeros_like(density), source / scale
    direction, previous, first = torch.zeros_like(density), 1.0, 0.0
    for _ in range(_MAX_ITERATIONS):
        if problem.particles is not None:
            totals = (density * residual).sum(SPACE, keepdim=True)
            residual = residual - totals / density.sum(SPACE, keepdim=True)
        response = precondition(residual)
        size = float((density * residual * response).sum())
        first = first or size
        if size <= tolerance**2 * first + floor:
            return solution * scale
        direction, previous = response + size / previous * direction, size
        image = direction - problem.model.c2_product(density, density * direction)
        length = size / (density * direction * image).sum()
        solution, residual = solution + length * direction, residual - length * image
    raise ConvergenceError(
        "the derivative did not converge: the state is on the verge of a transition, "
        "so move it a little away"
    )
