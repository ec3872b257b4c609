"""The chemical-potential-balance loss: at equilibrium, ln(rho) + V / T - c1 is flat."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint

from ..functionals.base import Functional, Spacing
from ..functionals.subvoxels import POINTS
from ..solver.response import respond
from .prepared import DENSITY_FLOOR, Batch

_ENERGY_SHARE, _LOADING_SHARE = 0.15, 0.3
# A shared grid with more voxels does not train the kernels: small grids do that at less cost.
_KERNEL_LEARNING_LIMIT = 3000
_LEAST_SUSCEPTIBILITY = 0.04


def balance_loss(local_mu: Tensor, density: Tensor) -> Tensor:
    """The variance of mu / T over the voxels with density above 1e-3, for each (..., x, y, z)."""
    counted = (density > DENSITY_FLOOR).flatten(-3)
    values = torch.where(counted, local_mu.flatten(-3), 0)
    count = counted.sum(-1, keepdim=True).clamp(min=1)
    deviation = counted * (values - values.sum(-1, keepdim=True) / count)
    return (deviation.square() / count).sum(-1)


def imbalances(
    functional: Functional,
    batches: Sequence[Batch],
    compiled: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> list[Tensor]:
    """The local mu / T minus the known one, as (examples, copies, species, x, y, z) per batch.

    All batches share a nominal spacing. The network runs once, on one voxel of each orbit, weighted
    by the orbit's size; averaging c1 over the orbits then restores the rest.
    """
    spectra, picked, states = [_spectra(functional, batch) for batch in batches], [], []
    for batch, kernels in zip(batches, spectra, strict=True):
        weighted = correlate(batch.densities, kernels).flatten(-3).flatten(2, 3)
        chosen = batch.chosen[:, None, None].expand(*weighted.shape[:-1], -1)
        picked.append(weighted.gather(-1, chosen).movedim(2, 0))  # (m, examples, copies, orbits)
        state = torch.stack([batch.temperature, batch.side])
        states.append(state[..., None, None].expand(-1, *picked[-1].shape[1:]))
    weighted, (temperature, sides) = (
        torch.cat([each.flatten(1) for each in group], 1) for group in (picked, states)
    )
    weighted = weighted.unflatten(0, (functional.species, -1))
    if compiled and len(temperature) > 1:
        slopes = compiled(weighted, temperature)
    else:
        spacing = Spacing(batches[0].grid.spacing, sides)
        slopes = functional.local_slopes(weighted, temperature, spacing, True)[1]
    parts = slopes.flatten(0, -2).split([each[0].numel() for each in picked], 1)
    return [
        batch.ideal - _c1(batch, part.reshape(like.shape).movedim(0, 2), kernels)
        for batch, part, like, kernels in zip(batches, parts, picked, spectra, strict=True)
    ]


def _spectra(functional: Functional, batch: Batch) -> Tensor:
    """The kernels (species, m, kx, ky, kz), after axes for examples and copies if they differ."""
    if batch.waves is not None:
        waves = batch.waves.transpose(0, 1)
        return functional.spectra_at(waves, batch.grid.spacing).movedim(2, 0)[:, None]
    is_small = batch.orbits.shape[1] <= _KERNEL_LEARNING_LIMIT
    with torch.set_grad_enabled(is_small and torch.is_grad_enabled()):
        return functional.spectra(batch.grid)


def _c1(batch: Batch, slopes: Tensor, spectra: Tensor) -> Tensor:
    """Each voxel's c1, from the ``slopes`` (examples, copies, m, orbits) at the chosen voxels."""
    shape, sizes = batch.densities.shape, batch.sizes[:, None, None]
    spread = slopes.new_zeros(*slopes.shape[:-1], batch.orbits.shape[1])
    spread.scatter_add_(-1, batch.chosen[:, None, None].expand_as(slopes), slopes * sizes)
    uneven = correlate_adjoint(spread.view(*shape[:3], -1, *shape[3:]), spectra).flatten(-3)
    orbits = batch.orbits[:, None, None].expand_as(uneven)
    sums = uneven.new_zeros(*shape[:3], sizes.shape[-1]).scatter_add_(-1, orbits, uneven)
    c1 = (sums / -sizes.clamp(min=1)).gather(-1, orbits).view(shape)
    if batch.subvoxels is None:
        return c1
    return (batch.shares[:, None] * batch.subvoxels.spread(c1)).sum(POINTS)  # over the particles


def variance_loss(batch: Batch, imbalance: Tensor, coarse: bool) -> Tensor:
    """The paper's loss, which needs no chemical potential."""
    return balance_loss(imbalance[:, 0], batch.weight)


def response_loss(batch: Batch, imbalance: Tensor, coarse: bool) -> Tensor:
    """The change of density that each imbalance would cause, plus terms for the energy and for N.

    The loss multiplies the imbalances of the two halves of a run. Their noise is independent and
    averages out, whereas a plain square would teach the model to ignore its input.
    """
    if batch.in_pores:
        return _pore_loss(batch, imbalance)
    weight = batch.weight[:, None]
    canonical, bulk = (
        each.view(-1, 1, 1, 1, 1, 1) for each in (batch.canonical, batch.bulk_density)
    )
    total = weight.sum((-3, -2, -1), keepdim=True) + 1e-12
    imbalance = imbalance - canonical * (weight * imbalance).sum((-3, -2, -1), keepdim=True) / total
    response = weight * respond(imbalance, weight, bulk, batch.filter[:, None, None])
    blurred = response
    for axis in () if coarse else (-3, -2, -1):  # the fine grid is judged on voxels twice as wide
        blurred = (blurred + blurred.roll(1, axis)) / 2
    energy = _cross_rms(imbalance, response, 1e-2, coarse)
    gained = response.mean(1).flatten(1).sum(1) / total.flatten(1).sum(1)
    loading = _LOADING_SHARE * _rounded(gained, 0.004) * (1 - canonical.flatten())
    return _ENERGY_SHARE * energy + _cross_rms(blurred, blurred, 5e-3, coarse) + loading


def _pore_loss(batch: Batch, imbalance: Tensor) -> Tensor:
    """The relative error of the loading, plus the scatter of the local mu / T about its mean.

    The bulk's response does not describe a micropore, but the simulation measured its own: the
    susceptibility. Where that is zero, the field's chemical potential is only a lower bound.
    """
    weight = batch.weight.flatten(1)
    weight, imbalance = weight / (weight.sum(1, keepdim=True) + 1e-12), imbalance.flatten(1)
    measured = batch.susceptibility
    softness = measured.clamp(max=1.5) + _LEAST_SUSCEPTIBILITY
    mean = (weight * imbalance).sum(1)
    deviation = (imbalance - mean[:, None]) * softness[:, None].sqrt()
    scatter = (weight * _rounded(deviation, 0.2)).sum(1)
    errors = _rounded(softness * mean, 0.004) + 0.3 * _rounded((0.4 * scatter + 1e-9).sqrt(), 0.02)
    return torch.where(measured > 0, 0.08 * torch.log1p(errors / 0.08), 6e-4 * torch.relu(-mean))


def _rounded(values: Tensor, width: float) -> Tensor:
    """An absolute value whose tip is rounded to a parabola over this ``width``."""
    return (values.square() + width**2).sqrt() - width


def _cross_rms(left: Tensor, right: Tensor, floor: float, lenient: bool) -> Tensor:
    """Roughly the root of the mean product, with one factor from each half of the run.

    If ``lenient``, large errors count only logarithmically, so that walls too sharp for a coarse
    grid do not spoil the fit elsewhere.
    """
    squared = (left * right).flatten(1).mean(1).detach()
    scale = (squared + floor**2) * (1 + lenient * squared / (3 * floor) ** 2)
    return (left * right.flip(1)).flatten(1).mean(1) / scale.sqrt()


class Loss(NamedTuple):
    """A way to train, which a functional chooses by name in `Functional.loss`."""

    of_batch: Callable[[Batch, Tensor, bool], Tensor]
    needs_halves: bool  # whether it takes the two halves of a run, or their mean
    with_stability: bool  # whether the penalty for an unstable uniform fluid is added


LOSSES = {
    "response": Loss(response_loss, needs_halves=True, with_stability=True),
    "variance": Loss(variance_loss, needs_halves=False, with_stability=False),
}
