"""Real solid harmonics S_lm = r^l Y_lm, as polynomials in x, y and z.

The order is PySCF's: x, y, z for l = 1, and m = -l ... l otherwise. Y_lm is orthonormal on the
sphere. The evaluation works on monomials, which cost one multiplication each. The change of basis
to harmonics is applied to the coefficients, whose arrays are small.
"""

from functools import cache
from math import comb, factorial, pi, sqrt

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .tensors import as_floats


def solid_harmonics(vectors: Tensor | ArrayLike, lmax: int) -> Tensor:
    """S_lm of ``vectors`` [..., 3] for every l up to ``lmax``: [..., (lmax + 1)^2]."""
    vectors = as_floats(vectors)
    if vectors.shape[-1:] != (3,):
        raise ValueError(f"vectors must be shape [..., 3], got {list(vectors.shape)}")
    terms = monomials(vectors.reshape(-1, 3).T, lmax)
    values = terms.T @ constant(to_monomials(lmax), vectors).T
    return values.reshape(*vectors.shape[:-1], (lmax + 1) ** 2)


def e3nn_to_pyscf(
    l: int, dtype: torch.dtype = torch.float64, device: torch.device | str | None = None
) -> Tensor:
    """The orthogonal matrix U that takes e3nn's components of degree l to PySCF's: p = U e.

    It applies to both harmonics and coefficients, and its transpose is the inverse. It is not just
    a permutation, because e3nn's polar axis is y.
    """
    points = torch.as_tensor(np.random.default_rng(0).normal(size=(20 * l + 20, 3)), device="cpu")
    points = points / points.norm(dim=1, keepdim=True)
    ours = solid_harmonics(points, l)[:, l * l :]
    theirs = points * sqrt(3 / (4 * pi)) if l == 1 else solid_harmonics(points[:, [2, 0, 1]], l)
    matrix = np.linalg.lstsq(theirs[:, -2 * l - 1 :].numpy(), ours.numpy())[0].T
    return torch.tensor(matrix, dtype=dtype, device=device)


def constant(values: np.ndarray, like: Tensor) -> Tensor:
    """The same as ``like.new_tensor(values)``. A GPU gets one copy, which graphs can record."""
    if like.is_cpu:
        return like.new_tensor(values)
    flat = tuple(np.ravel(values).tolist())
    return _on_device(flat, like.dtype, like.device).view(np.shape(values))


@cache
def _on_device(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device="cpu").to(device, non_blocking=True)


def monomials(offsets: Tensor, lmax: int) -> Tensor:
    """x^a y^b z^c of ``offsets`` [..., 3, n], in the order of `powers`: [..., terms, n]."""
    x, y, z = offsets.split(1, dim=-2)
    degrees = [torch.ones_like(x), offsets]
    for l in range(2, lmax + 1):
        last = degrees[-1]
        degrees.append(torch.cat([x * last, y * last[..., -l:, :], z * last[..., -1:, :]], dim=-2))
    return torch.cat(degrees[: lmax + 1], dim=-2)


@cache
def degrees(lmax: int) -> np.ndarray:
    """The l of each harmonic up to ``lmax``."""
    return np.repeat(np.arange(lmax + 1), 2 * np.arange(lmax + 1) + 1)


@cache
def to_monomials(lmax: int) -> np.ndarray:
    """The matrix T [harmonics, terms] that gives the solid harmonics as T @ monomials."""
    column = {power: index for index, power in enumerate(powers(lmax))}
    orders = [(l, m) for l in range(lmax + 1) for m in ((1, -1, 0) if l == 1 else range(-l, l + 1))]
    matrix = np.zeros((len(orders), len(column)))
    for row, (l, signed) in enumerate(orders):
        m, odd = abs(signed), int(signed < 0)
        norm = factorial(l + m) * factorial(l - m) * (2 if m else 1) * (2 * l + 1) / (4 * pi)
        norm = sqrt(norm) / (2**m * factorial(l))
        for t in range((l - m) // 2 + 1):
            for u in range(t + 1):
                for v in range(odd, m + 1, 2):
                    size = comb(l, t) * comb(l - t, m + t) * comb(t, u) * comb(m, v) / 4**t
                    power = (2 * t + m - 2 * u - v, 2 * u + v, l - 2 * t - m)
                    matrix[row, column[power]] += (-1) ** (t + v // 2) * size * norm
    return matrix


@cache
def derivatives(lmax: int) -> np.ndarray:
    """The matrices D [3, terms, terms] that differentiate monomials along x, y and z."""
    column = {power: index for index, power in enumerate(powers(lmax))}
    matrix = np.zeros((3, len(column), len(column)))
    for power, row in column.items():
        for axis in np.flatnonzero(power):
            lower = tuple(n - (k == axis) for k, n in enumerate(power))
            matrix[axis, row, column[lower]] = power[axis]
    return matrix


def powers(lmax: int) -> list[tuple[int, ...]]:
    """The exponents of x, y and z in each monomial up to degree ``lmax``."""
    return [
        (a, b, l - a - b)
        for l in range(lmax + 1)
        for a in range(l, -1, -1)
        for b in range(l - a, -1, -1)
    ]
