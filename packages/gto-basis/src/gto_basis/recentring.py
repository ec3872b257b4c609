"""The sum of many Gaussians on a small tile of points, as two matrix products and one exp.

Expanded about the tile's centre, every Gaussian is the exponential of a linear function of 1, x,
y, z and r^2, times a polynomial in x, y and z. No offsets between sites and points are then needed.
"""

import torch
from torch import Tensor

from .gaussians import safe_exp
from .harmonics import derivatives, monomials

_MAX_SIDE = {torch.float64: 24.0, torch.float32: 8.0}  # bohr; wider tiles lose too many digits
_MAX_DEGREE = 3  # the highest degree l that is recentred
_CACHE_BYTES = 800_000  # bytes of Gaussian values computed at a time, to stay in the CPU cache


def can_recentre(low: Tensor, high: Tensor, lmax: int) -> bool:
    """Whether a tile with these corners would lose few enough digits to cancellation."""
    return low.dtype == torch.float64 and lmax <= _MAX_DEGREE and _fits(high - low, low.dtype)


def recentred_sum(
    points: Tensor,
    centres: Tensor,
    exponents: Tensor,
    weights: Tensor,
    lmax: int,
    dtype: torch.dtype,
    gradient: bool,
) -> Tensor:
    """sum_g exp(-exponents[g] d^2) (weights[g] . monomials(d)) [1, n], with d = point - centre.

    ``points`` [3, n] and ``centres`` [g, 3] are relative to the tile's centre. The sums over points
    use ``dtype``, if the tile is small enough for that precision. With ``gradient`` the result has
    three more rows, and the precision of the points is kept, because the gradient's terms cancel.
    """
    dtype = dtype if not gradient and _fits(2 * points.detach(), dtype) else points.dtype
    slopes, term = points.new_tensor(derivatives(lmax)), weights
    for order in range(1, lmax + 1):  # shift the polynomials by their (finite) Taylor series
        term = ((term @ slopes) * (centres.T[..., None] / -order)).sum(dim=0)
        weights = weights + term
    polynomials = weights[None]
    if gradient:  # grad(P exp(-a d^2)) = (grad P + 2 a centre P - 2 a point P) exp(-a d^2)
        steep = 2 * exponents[:, None] * polynomials
        fixed = weights @ slopes + centres.T[..., None] * steep
        polynomials = torch.cat([polynomials, fixed, steep])
    ones = torch.ones_like(exponents)
    factors = torch.column_stack([centres.square().sum(dim=1), -2 * centres, ones])
    terms = monomials(points.to(dtype), max(lmax, 1))
    powers = torch.cat([terms[:4], (terms[1:4] * terms[1:4]).sum(dim=0, keepdim=True)])
    factors = (-exponents[:, None] * factors).to(dtype)
    rows = polynomials.mT.flatten(0, 1).contiguous().to(dtype)
    size = (
        _CACHE_BYTES // dtype.itemsize // max(len(exponents), 16)
        if points.is_cpu
        else points.shape[1]
    )
    parts = [rows @ safe_exp(factors @ part) for part in powers.split(max(size, 256), dim=1)]
    sums = torch.cat(parts, dim=1).unflatten(0, (len(polynomials), weights.shape[1]))
    found = (sums * terms[: weights.shape[1]]).sum(dim=1).to(points.dtype)
    return torch.cat([found[:1], found[1:4] - points * found[4]]) if gradient else found


def _fits(sides: Tensor, dtype: torch.dtype) -> bool:
    return bool(sides.max() < _MAX_SIDE[dtype])
