"""The densities from which the solver starts."""

import math

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate

from ..functionals.base import Functional
from ..properties.bulk import SOFT, Isotherm
from .minimiser import WALL, Problem


def first_guesses(problem: Problem, curve: Isotherm) -> list[Tensor]:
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


def mixed_guesses(problem: Problem) -> list[Tensor]:
    """A dilute and a dense state, both composed as the ideal gas would be.

    If the liquid can demix, a dense state rich in each species follows.
    """
    fluid = problem.model.functional
    ideal = ((problem.chemical_potential or 0) - problem.external).clamp(-WALL, WALL).exp()
    taken = torch.tensordot(fluid.tensor(fluid.volumes), ideal, 1)
    guesses = [ideal / (1 + taken / 0.02), ideal / (0.002 + taken / 0.65)]
    if _may_demix(fluid, problem.model.temperature):
        for shares in ([1, 0.02], [0.02, 1]):
            rich = (
                ideal
                / (0.002 + ideal / 0.65)
                * fluid.tensor(np.divide(shares, fluid.volumes))[:, None, None, None]
            )
            guesses.append(rich)
    return guesses


def _may_demix(fluid: Functional, temperature: float) -> bool:
    """Whether the densest uniform mixture is nearly unstable at some composition."""
    shares = np.linspace([0.1, 0.9], [0.9, 0.1], 9).T
    densities = fluid.tensor(fluid.trained.densest(temperature) * shares / np.c_[fluid.volumes])
    with torch.enable_grad():
        phi = fluid.bulk_energy_density(densities.requires_grad_(), fluid.tensor([temperature]))
        (slopes,) = torch.autograd.grad(phi.sum(), densities, create_graph=True)
        rows = [torch.autograd.grad(row.sum(), densities, retain_graph=True)[0] for row in slopes]
    roots = densities.detach().sqrt()
    stiffness = (torch.stack(rows) * roots * roots[:, None]).numpy(force=True).T + np.eye(2)
    return bool(np.linalg.eigvalsh(stiffness).min() < SOFT)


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
