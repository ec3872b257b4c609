"""Radial Gaussians: their values, and the distance beyond which they can be neglected."""

import torch
from torch import Tensor


def gaussians(offsets: Tensor, exponents: Tensor) -> Tensor:
    """exp(-a r^2) [sites, k, n] of ``offsets`` [sites, 3, n] and ``exponents`` [(sites,) k]."""
    return safe_exp(-exponents[..., None] * offsets.square().sum(dim=-2, keepdim=True))


def safe_exp(argument: Tensor) -> Tensor:
    """exp, computed in place, with the argument clamped so that the result cannot underflow."""
    # Subnormal numbers would make exp, and every product after it, many times slower.
    floor = -200.0 if argument.dtype == torch.float64 else -55.0
    return argument.clamp_min_(floor).exp_()


def cutoff_radius(exponents: Tensor, sizes: Tensor, l: Tensor | int) -> Tensor:
    """The radius past which size r^l exp(-a r^2) is below rounding error, element by element."""
    tolerance = 1e-12 if sizes.dtype == torch.float64 else 1e-9
    exponents = exponents.detach()
    # A coefficient of zero still has a derivative, so its Gaussian must not be skipped.
    least = 1.0 if sizes.requires_grad else 1e-7
    depth = (sizes.detach().abs().clamp_min(least) / tolerance).log()
    radius = (depth / exponents).sqrt()
    for _ in range(3):
        radius = ((depth + l * radius.clamp_min(1.0).log()) / exponents).sqrt()
    return radius


def corners(points: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest and highest corners of the bounding box of ``points`` [3, n]."""
    return points.detach().amin(dim=1), points.detach().amax(dim=1)


def box_distances(centres: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The distances [sites] of ``centres`` [sites, 3] from the box between two corners."""
    return (centres.detach() - centres.detach().clamp(low, high)).norm(dim=1)


def within_reach(centres: Tensor, radii: Tensor, points: Tensor) -> Tensor:
    """Indices of the ``centres`` [sites, 3] that reach the box around ``points`` [3, points]."""
    return (box_distances(centres, *corners(points)) <= radii).nonzero()[:, 0]
