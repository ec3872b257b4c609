"""The basis functions' values and derivatives on blocks of points.

A function is a radial sum of Gaussians R(r^2) times a solid harmonic S. With R' = 2 dR/d(r^2), its
gradient is R grad S + R' S r. The harmonics are computed once for each atom.
"""

from functools import cache
from itertools import product
from math import factorial

import numba
import numpy as np
from pyscf import gto

from .hermite import powers

_NEGLIGIBLE = 1e-7  # a Gaussian that stays below this on a block is skipped there
_SMALLEST = 1e-12  # products of smaller values would be denormal in single precision, and slow
_FAR = 40.0  # exp(-x) counts as zero past this argument
_SERIES = tuple((-1 / 64) ** n / factorial(n) for n in range(9, -1, -1))  # of exp(-x / 64)
_SECOND = ((4, 5, 6), (5, 7, 8), (6, 8, 9))  # the place of each second derivative in `powers`


class BasisValues:
    """Evaluates the spherical basis of ``mol``, in PySCF's order and normalisation."""

    def __init__(self, mol: gto.Mole) -> None:
        shells = range(mol.nbas)
        most = max(map(mol.bas_nprim, shells)), max(map(mol.bas_nctr, shells))
        exponents, weights = np.ones((mol.nbas, most[0])), np.zeros((mol.nbas, *most))
        degrees = np.array([mol.bas_angular(shell) for shell in shells])
        for shell, l in enumerate(degrees):
            own, contraction = mol.bas_exp(shell), mol.bas_ctr_coeff(shell)
            exponents[shell, : len(own)] = own
            weights[shell, : len(own), : contraction.shape[1]] = (
                contraction * gto.gto_norm(l, own)[:, None]
            )
        # The squared radius at which each Gaussian, with its r^l and its slope, becomes negligible.
        logs = np.log(abs(weights).max(axis=2).clip(1e-99) * (1 + exponents) / _NEGLIGIBLE)
        reach = (logs + degrees[:, None] * np.log1p(logs.clip(0) / exponents) / 2) / exponents
        layout = np.c_[[*map(mol.bas_atom, shells)], degrees, [*map(mol.bas_nctr, shells)]]
        self._shells = mol.atom_coords(), layout, exponents, weights, reach
        self._harmonics, self._size = _harmonic_terms(int(degrees.max())), mol.nao

    def __call__(
        self, points: np.ndarray, dtype: type, along: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The functions that reach ``points`` [n, 3], and their values and gradients [4, k, n].

        With vectors ``along`` [3, n], three more rows hold each Hessian times the point's vector.
        """
        values = np.empty((4 if along is None else 7, self._size, len(points)), dtype)
        vectors = np.empty((3, 0), dtype) if along is None else np.array(along, dtype, order="C")
        rows = _evaluate(points.T.copy(), *self._shells, *self._harmonics, vectors, values)
        return rows, values[:, : len(rows)]


@cache
def _harmonic_terms(lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """The monomials of the solid harmonics and of their first and second derivatives.

    Each has a row of its derivative, its harmonic and its three powers; and a coefficient.
    """
    terms, coefficients = [], []
    for l, (kind, taken) in product(range(lmax + 1), enumerate(powers(0, 2))):
        for (monomial, m), weight in np.ndenumerate(gto.cart2sph(l)):
            own = powers(l, l)[monomial]
            if weight and (own >= taken).all():
                terms.append([kind, l * l + m, *(own - taken)])
                falling = [factorial(a) / factorial(a - b) for a, b in zip(own, taken, strict=True)]
                coefficients.append(weight * np.prod(falling))
    return np.array(terms), np.array(coefficients)


@numba.njit(cache=True, fastmath=True)
def _evaluate(
    points: np.ndarray,
    centres: np.ndarray,
    layout: np.ndarray,
    exponents: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
    terms: np.ndarray,
    coefficients: np.ndarray,
    along: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Fill the leading functions of ``values``, and return their indices in the basis."""
    n, lmax, bending = points.shape[1], layout[:, 1].max(), len(values) > 4
    offsets, squares = np.empty((3, n), values.dtype), np.empty(n)
    harmonics = np.empty((10 if bending else 4, (lmax + 1) ** 2, n), values.dtype)
    sums, radial = np.empty((weights.shape[2], 3, n)), np.empty((3, n), values.dtype)
    rows, count, start, located, prepared, nearest = (
        np.empty(values.shape[1], np.intp),
        0,
        0,
        -1,
        -1,
        0.0,
    )
    for shell, (atom, l, contractions) in enumerate(layout):
        first, start = start, start + contractions * (2 * l + 1)
        if atom != located:
            squares[:] = 0.0
            for axis in range(3):
                for p in range(n):
                    offset = points[axis, p] - centres[atom, axis]
                    offsets[axis, p] = offset
                    squares[p] += offset * offset
            located, nearest = atom, squares.min()
        if nearest > reach[shell].max():
            continue
        if atom != prepared:
            _fill_harmonics(harmonics, offsets, terms, coefficients, lmax)
            prepared = atom
        own = sums[:contractions]
        _fill_radial(own, squares, exponents[shell], weights[shell], reach[shell] >= nearest)
        for contraction in range(contractions):
            for order in range(3):
                for p in range(n):
                    value = sums[contraction, order, p]
                    radial[order, p] = value if abs(value) > _SMALLEST else 0.0
            for lm in range(l * l, (l + 1) ** 2):
                _fill_function(values, count, radial, harmonics, lm, offsets, along)
                rows[count], count, first = first, count + 1, first + 1
    return rows[:count]


@numba.njit(cache=True, fastmath=True)
def _fill_harmonics(
    harmonics: np.ndarray, offsets: np.ndarray, terms: np.ndarray, factors: np.ndarray, lmax: int
) -> None:
    n = offsets.shape[1]
    raised = np.ones((3, lmax + 1, n), offsets.dtype)
    for axis in range(3):
        for power in range(lmax):
            lower, higher, offset = raised[axis, power], raised[axis, power + 1], offsets[axis]
            for p in range(n):
                higher[p] = lower[p] * offset[p]
    harmonics[:] = 0
    for (kind, lm, i, j, k), factor in zip(terms, factors.astype(offsets.dtype)):  # noqa: B905
        if kind < len(harmonics):
            total, x, y, z = harmonics[kind, lm], raised[0, i], raised[1, j], raised[2, k]
            for p in range(n):
                total[p] += factor * x[p] * y[p] * z[p]


@numba.njit(cache=True, fastmath=True)
def _fill_radial(
    sums: np.ndarray,
    squares: np.ndarray,
    exponents: np.ndarray,
    weights: np.ndarray,
    used: np.ndarray,
) -> None:
    """R, R' and R'' of each contraction. The exponential is a series, since that vectorises."""
    sums[:] = 0.0
    gaussian = np.empty(len(squares))
    for index in np.flatnonzero(used):
        exponent = exponents[index]
        for p in range(len(squares)):
            x, value = min(exponent * squares[p], _FAR), 0.0
            for term in _SERIES:
                value = value * x + term
            gaussian[p] = value**64 if x < _FAR else 0.0
        for contraction in range(len(sums)):
            weight = weights[index, contraction]
            for order in range(3 if weight else 0):
                total = sums[contraction, order]
                for p in range(len(squares)):
                    total[p] += weight * gaussian[p]
                weight *= -2 * exponent


@numba.njit(cache=True, fastmath=True, inline="always")
def _fill_function(
    values: np.ndarray,
    row: int,
    radial: np.ndarray,
    harmonics: np.ndarray,
    lm: int,
    offsets: np.ndarray,
    along: np.ndarray,
) -> None:
    n, plain, slope, curve, s = offsets.shape[1], radial[0], radial[1], radial[2], harmonics[0, lm]
    out = values[0, row]
    for p in range(n):
        out[p] = plain[p] * s[p]
    for axis in range(3):
        out, ds, x = values[1 + axis, row], harmonics[1 + axis, lm], offsets[axis]
        for p in range(n):
            out[p] = plain[p] * ds[p] + slope[p] * x[p] * s[p]
    if len(values) == 4:
        return
    u, v, w = along[0], along[1], along[2]
    outward, turning = np.empty_like(u), np.empty_like(u)
    for p in range(n):
        outward[p] = u[p] * offsets[0, p] + v[p] * offsets[1, p] + w[p] * offsets[2, p]
    sx, sy, sz = harmonics[1, lm], harmonics[2, lm], harmonics[3, lm]
    for p in range(n):
        turning[p] = slope[p] * (u[p] * sx[p] + v[p] * sy[p] + w[p] * sz[p])
        turning[p] += curve[p] * outward[p] * s[p]
    for axis in range(3):
        out, ds, x, own = values[4 + axis, row], harmonics[1 + axis, lm], offsets[axis], along[axis]
        a, b, c = _SECOND[axis]
        sx, sy, sz = harmonics[a, lm], harmonics[b, lm], harmonics[c, lm]
        for p in range(n):
            out[p] = plain[p] * (u[p] * sx[p] + v[p] * sy[p] + w[p] * sz[p])
        for p in range(n):
            out[p] += slope[p] * (outward[p] * ds[p] + own[p] * s[p]) + x[p] * turning[p]
