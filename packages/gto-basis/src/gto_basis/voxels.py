"""Exact voxel means of tight Gaussians, which a regular grid of points cannot resolve."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# Points h apart integrate exp(-a r^2) with a relative error of 6 exp(-pi^2 / (a h^2)).
_RESOLVED = 0.7  # the largest a h^2 that a grid resolves, with an error of 5e-6
_CORE = 2.0  # bohr^-2; tighter Gaussians shape the density at a nucleus, and are always averaged
_DEPTH = 20.0  # a r^2 at which a Gaussian is cut off


class Site(NamedTuple):
    """The sum over terms t of weights[t] x^i y^j z^k exp(-exponents[t] r^2), about ``centre``."""

    centre: np.ndarray  # [3]
    exponents: np.ndarray  # [t]
    powers: np.ndarray  # [t, 3]: i, j and k
    weights: np.ndarray  # [t]


def means_minus_values(
    sites: Iterable[Site], origin: np.ndarray, spacing: float, shape: tuple[int, ...]
) -> np.ndarray:
    """Each voxel's mean minus the value at its centre, summed over the tight terms of ``sites``."""
    total = np.zeros(shape)
    for site in sites:
        tight = (site.exponents > min(_CORE, _RESOLVED / spacing**2)) & (site.weights != 0)
        if not tight.any():
            continue
        exponents, powers, weights = (each[tight] for each in site[1:])
        place, reach = (site.centre - origin) / spacing, np.sqrt(_DEPTH / exponents.min()) / spacing
        low = np.floor(place - reach).clip(0, shape).astype(int)
        high = np.ceil(place + reach + 1).clip(0, shape).astype(int)
        factors = [
            _factors(spacing * (np.arange(start, stop) - middle), spacing, exponents, power)
            for start, stop, middle, power in zip(low, high, place, powers.T, strict=True)
        ]
        x, y, z = factors
        signed = np.concatenate([weights, -weights])
        total[tuple(map(slice, low, high))] += (x[:, None] * (signed * y)) @ z.T
    return total


def _factors(x: np.ndarray, width: float, a: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The means of x^power exp(-a x^2) on intervals about ``x``, then its values: [n, 2 t]."""
    from scipy.special import gamma, gammainc

    edges, order = np.append(x - width / 2, x[-1:] + width / 2)[:, None], (power + 1) / 2
    from_zero = gamma(order) * gammainc(order, a * edges**2) / (2 * a**order)
    means = np.diff(np.sign(edges) ** (power + 1) * from_zero, axis=0) / width
    values = x[:, None] ** power * np.exp(-np.minimum(a * x[:, None] ** 2, 100))  # no underflow
    return np.hstack([means, values])
