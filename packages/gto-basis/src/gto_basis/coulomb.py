"""The electrostatic potential of a density: the integral of f(r') / |r - r'|."""

from math import gamma, pi

import torch
from torch import Tensor
from torch.special import gammainc, gammaincc

FAR = 40.0  # above this argument, the Boys function equals its asymptotic power law
_SERIES_BELOW = 1.0
_SERIES_TERMS = 18


def boys(x: Tensor, order: int) -> list[Tensor]:
    """The Boys functions F_l(x), the integrals of t^2l exp(-x t^2) on [0, 1], up to ``order``."""
    small = (x < _SERIES_BELOW).nonzero(as_tuple=True)
    large, few = x.clamp_min(_SERIES_BELOW), x[small]
    root, decay = large.sqrt(), (-large.clamp_max(60)).exp()
    values = [pi**0.5 / 2 * root.erf() / root]
    for l in range(order):
        values.append(((2 * l + 1) * values[-1] - decay) / (2 * large))
    # The upward recursion loses digits at small x, so there the stable downward one is used.
    series, decay, exact = torch.zeros_like(few), (-few).exp(), []
    for l in reversed(range(order + _SERIES_TERMS)):
        series = (2 * few * series + decay) / (2 * l + 1)
        exact.append(series)
    return [each.index_put(small, exact[-1 - l]) for l, each in enumerate(values)]


def radial_potential(radii: Tensor, exponents: Tensor, weights: Tensor, l: int) -> Tensor:
    """The potential [n] at ``radii`` [n] of sum_k weights[k] r^2l exp(-exponents[k] r^2)."""
    x, power = exponents * radii[:, None] ** 2, radii.new_tensor(l)
    inside = gamma(l + 1.5) * gammainc(power + 1.5, x) / (exponents ** (l + 1.5) * radii[:, None])
    outside = gamma(l + 1) * gammaincc(power + 1, x) / exponents ** (l + 1)
    return 2 * pi * (inside + outside) @ weights
