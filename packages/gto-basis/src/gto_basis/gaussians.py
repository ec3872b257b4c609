"""Radial Gaussians: their values, and how far they reach."""

import torch
from torch import Tensor


def gaussians(offsets: Tensor, exponents: Tensor) -> Tensor:
    """exp(-a r^2) [sites, k, n] of ``offsets`` [sites, 3, n] and ``exponents`` [(sites,) k]."""
    argument = -exponents[..., None] * offsets.square().sum(dim=-2, keepdim=True)
    # Underflow sends exp, and every product after it, down a path that is many times slower.
    floor = -200.0 if offsets.dtype == torch.float64 else -55.0
    return argument.clamp_min(floor).exp()


def reach(exponents: Tensor, sizes: Tensor, l: Tensor | int) -> Tensor:
    """The radius past which size r^l exp(-a r^2) is below rounding error, element by element."""
    tolerance = 1e-14 if exponents.dtype == torch.float64 else 1e-9
    exponents = exponents.detach()
    # Small terms count as 1: a zero coefficient must still get its derivative.
    depth = (sizes.detach().abs().clamp_min(1.0) / tolerance).log()
    radius = (depth / exponents).sqrt()
    for _ in range(3):
        radius = ((depth + l * radius.clamp_min(1.0).log()) / exponents).sqrt()
    return radius


def within_reach(centres: Tensor, radii: Tensor, points: Tensor) -> Tensor:
    """Indices of the ``centres`` [sites, 3] that reach the box around ``points`` [3, points]."""
    low, high = points.detach().aminmax(dim=1)
    centres = centres.detach()
    gap = (centres - centres.clamp(low, high)).norm(dim=1)
    return (gap <= radii).nonzero()[:, 0]
