"""The densities from which the solver starts."""

import math

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate

from ..properties.bulk import Isotherm, may_demix
from .problem import WALL, Problem


def reference_curve(problem: Problem) -> Isotherm:
    """The uniform fluid's isotherm, at the overall composition if N is fixed."""
    fluid = problem.model.functional
    amounts = np.ones(fluid.species) if problem.particles is None else problem.particles
    return Isotherm(fluid, problem.model.temperature, amounts / amounts.sum())


def may_separate(curve: Isotherm) -> bool:
    """Whether the fluid can split into two phases, by condensing or by demixing."""
    return curve.has_loop or may_demix(curve.fluid, curve.temperature)


def first_guesses(problem: Problem, curve: Isotherm) -> list[Tensor]:
    """The starting densities. Where phases compete, a dilute and a dense one come first."""
    if problem.particles is not None:
        return [_canonical_guess(problem, problem.particles, curve)]
    mu = (problem.chemical_potential or 0) - problem.outline
    # A mixture's composition at given mu is unknown, so no single isotherm describes it.
    return _pure_guesses(mu, curve) if len(mu) == 1 else _mixture_guesses(mu, curve)


def _canonical_guess(problem: Problem, particles: np.ndarray, curve: Isotherm) -> Tensor:
    """Each species distributed as if it were the whole fluid, then scaled by its mole fraction."""
    grid = problem.model.grid
    total = particles.sum() / grid.voxel_volume
    pairs = zip(curve.fractions.tolist(), problem.outline, strict=True)
    guess = torch.stack([x * _share_out(total, external, curve) for x, external in pairs])
    if not may_separate(curve):
        return guess
    # A symmetric start could stay on the saddle point between phase-separated states.
    noise = curve.fluid.tensor(np.random.default_rng(0).normal(size=guess.shape))
    ripple = correlate(noise, grid.blur(2**0.5, noise))[:, 0]
    return guess * (0.02 * ripple / ripple.abs().max()).exp()


def _pure_guesses(mu: Tensor, curve: Isotherm) -> list[Tensor]:
    """Each voxel as a bulk fluid at its local mu / T, with the density capped."""
    if not curve.is_soft:
        return [_local_bulk(curve.mu, curve.density, mu)]
    liquid = max(curve.estimate(float(mu[mu > mu.max() - 5].median()), True), 0.6)
    emptying = curve.mu[curve.density > 0.3].min(initial=0) - 2  # well past the spinodal
    dense = min(liquid, 0.85, curve.density[-1]) * (mu - emptying).clamp(max=0).exp()
    return [mu.clamp(max=math.log(0.01)).exp(), dense]


def _mixture_guesses(mu: Tensor, curve: Isotherm) -> list[Tensor]:
    """A dilute and a dense state, both with the composition that an ideal gas would have.

    If the liquid can demix, a dense state rich in each species follows.
    """
    fluid, ideal = curve.fluid, mu.clamp(-WALL, WALL).exp()
    occupied = torch.tensordot(fluid.tensor(fluid.volumes), ideal, 1)
    guesses = [ideal / (1 + occupied / 0.02), ideal / (0.002 + occupied / 0.65)]
    if may_demix(fluid, curve.temperature):
        dense = ideal / (0.002 + ideal / 0.65)
        for shares in np.eye(fluid.species).clip(0.02):
            guesses.append(dense * fluid.tensor(shares / fluid.volumes).view(-1, 1, 1, 1))
    return guesses


def _local_bulk(mus: np.ndarray, densities: np.ndarray, mu: Tensor) -> Tensor:
    """The bulk density at each ``mu``, interpolated in a table; below the table, an ideal gas."""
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
    """`_local_bulk` at the mu that makes the voxels sum to ``total``.

    The van der Waals loop is first removed from the isotherm, so that mu rises with the density.
    """
    rises = np.maximum(np.diff(curve.mu), 0.5 * np.diff(np.log(curve.density)))
    mus = curve.mu[0] + np.concatenate([[0], rises.cumsum()])
    sample = external[external.isfinite()]
    counts, edges = np.histogram(sample[:: 1 + len(sample) // 10**5].numpy(force=True), 256)
    levels = np.linspace(-20, 20, 81)
    table = _local_bulk(mus, curve.density, torch.from_numpy(levels[:, None] - edges[:-1]))
    sums = table.numpy() @ counts * (len(sample) / counts.sum())
    return _local_bulk(mus, curve.density, float(np.interp(total, sums, levels)) - external)
