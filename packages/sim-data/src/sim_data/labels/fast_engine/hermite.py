"""The Coulomb interaction of Hermite Gaussians, by McMurchie and Davidson's recurrence.

Such a function is d^t/dX^t d^u/dY^u d^v/dZ^v exp(-p |r - (X, Y, Z)|^2). Atomic units throughout.
"""

from functools import cache
from math import gamma, pi
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import hyp1f1

_LANES = 128  # sites processed at a time, in vectorised loops
_FAR = 36.0  # above this argument, the Boys function equals its asymptotic power law
_KNOTS, _TERMS = 16, 6  # the Boys function's table: knots per unit argument, and Taylor terms


class Sites(NamedTuple):
    """The exponents and centres of n Hermite Gaussians, and their highest order t + u + v."""

    exponents: np.ndarray  # [n]
    centres: np.ndarray  # [3, n]
    order: int


@cache
def powers(low: int, high: int) -> np.ndarray:
    """(t, u, v) for each order from ``low`` to ``high``, in PySCF's Cartesian sequence."""
    return np.array(
        [
            (t, u, n - t - u)
            for n in range(low, high + 1)
            for t in range(n, -1, -1)
            for u in range(n - t, -1, -1)
        ]
    )


def place(tuv: np.ndarray) -> np.ndarray:
    """The index of each (t, u, v) in ``powers(0, ...)``."""
    n, rest = tuv.sum(axis=-1), tuv[..., 1:].sum(axis=-1)
    return n * (n + 1) * (n + 2) // 6 + rest * (rest + 1) // 2 + tuv[..., 2]


def interact(
    many: Sites, of_many: np.ndarray, few: Sites, of_few: np.ndarray, onto_many: bool
) -> None:
    """Accumulate the Coulomb integrals between two sets of Hermite Gaussians, in place.

    With ``onto_many``, ``of_few`` holds coefficients, and the integral of their potential with each
    function of ``many`` is added to ``of_many``. Otherwise the two sets swap these roles.

    ``many`` has all orders up to its own, and ``of_many`` is [functions, n]. ``few`` has only its
    own order, and ``of_few`` is [n, functions].
    """
    tables = _tables(many.order, few.order)
    sides = many.exponents, many.centres, of_many, few.exponents, few.centres, of_few
    _interact(*sides, onto_many, (-1.0) ** few.order, *tables)


@cache
def _tables(first: int, second: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """The tables of the recurrence and of the Boys function, for `_interact` at these orders."""
    order = first + second
    every = powers(0, order)
    axis = np.where(every > 0, every, 99).argmin(axis=1)  # the lowest power needs fewest terms
    step, left = np.eye(3, dtype=int)[axis], every[np.arange(len(every)), axis] - 1
    recurrence = [axis, place((every - step).clip(0)), place((every - 2 * step).clip(0)), left]
    x, terms = np.arange(_FAR * _KNOTS + 1)[:, None] / _KNOTS, np.arange(_TERMS)
    boys = hyp1f1(order + terms + 0.5, order + terms + 1.5, -x) / (2 * (order + terms) + 1)
    taylor = np.stack([boys, np.exp(-x).repeat(_TERMS, axis=1)], axis=1) / terms.clip(1).cumprod()
    sums = place(powers(0, first)[:, None] + powers(second, second))
    return np.array(recurrence).T.copy(), sums, taylor, gamma(order + 0.5) / 2, order


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _interact(
    exponents: np.ndarray,
    centres: np.ndarray,
    of_many: np.ndarray,
    few_exponents: np.ndarray,
    few_centres: np.ndarray,
    of_few: np.ndarray,
    onto_many: bool,
    sign: float,
    recurrence: np.ndarray,
    sums: np.ndarray,
    taylor: np.ndarray,
    tail: float,
    order: int,
) -> None:
    """The kernel of `interact`. Each innermost loop is over a block of sites, so it vectorises."""
    p, own, offsets = np.ones(_LANES), np.zeros((3, _LANES)), np.empty((3, _LANES))
    alpha, scale, x = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    inverse, decay = np.empty(_LANES), np.empty(_LANES)
    boys, table = np.empty((order + 1, _LANES)), np.empty((len(recurrence), _LANES))
    values, top = np.empty((len(of_many), _LANES)), boys[order]
    for start in range(0, len(exponents), _LANES):
        count = min(_LANES, len(exponents) - start)
        lanes, values[:] = (count + 15) // 16 * 16, 0.0
        for i in range(count):
            p[i] = exponents[start + i]
            for axis in range(3):
                own[axis, i] = centres[axis, start + i]
            for h in range(0 if onto_many else len(values)):
                values[h, i] = of_many[h, start + i] / p[i]

        for site in range(len(few_exponents)):
            q = few_exponents[site]
            for axis in range(3):
                centre = few_centres[axis, site]
                for i in range(lanes):
                    offsets[axis, i] = own[axis, i] - centre
            factor = sign * 2 * pi**2.5 / q
            for i in range(lanes):
                root = 1 / np.sqrt(p[i] + q)
                alpha[i], scale[i] = p[i] * q * root * root, factor * root
            for i in range(lanes):
                x[i] = alpha[i] * (offsets[0, i] ** 2 + offsets[1, i] ** 2 + offsets[2, i] ** 2)
            for i in range(lanes):
                root = 1 / np.sqrt(max(x[i], 1.0))
                inverse[i], top[i], decay[i] = root * root, tail * root, 0.0
            for _ in range(order):
                for i in range(lanes):
                    top[i] *= inverse[i]
            for i in range(lanes):
                if x[i] < _FAR:
                    knot = np.uint32(x[i] * _KNOTS + 0.5)
                    gap, f, e = knot / _KNOTS - x[i], 0.0, 0.0
                    for term in range(_TERMS - 1, -1, -1):
                        f, e = f * gap + taylor[knot, 0, term], e * gap + taylor[knot, 1, term]
                    top[i], decay[i] = f, e
            for n in range(order - 1, -1, -1):
                share = 1 / (2 * n + 1)
                for i in range(lanes):
                    boys[n, i] = (2 * x[i] * boys[n + 1, i] + decay[i]) * share
            for n in range(order + 1):
                for i in range(lanes):
                    boys[n, i] *= scale[i]
                    scale[i] *= -2 * alpha[i]

            for n in range(order + 1):  # in place, so from the highest order down
                for h in range((n + 1) * (n + 2) * (n + 3) // 6 - 1, 0, -1):
                    axis, one, two, times = recurrence[h]
                    if times:
                        for i in range(lanes):
                            table[h, i] = offsets[axis, i] * table[one, i] + times * table[two, i]
                    else:
                        for i in range(lanes):
                            table[h, i] = offsets[axis, i] * table[one, i]
                for i in range(lanes):
                    table[0, i] = boys[order - n, i]

            for k in range(sums.shape[1]):
                weight = of_few[site, k]
                for h in range(len(sums)):
                    row = sums[h, k]
                    if onto_many:
                        for i in range(lanes):
                            values[h, i] += weight * table[row, i]
                    else:
                        for i in range(lanes):
                            weight += values[h, i] * table[row, i]
                of_few[site, k] = weight

        for h in range(len(values) if onto_many else 0):
            for i in range(count):
                of_many[h, start + i] += values[h, i] / p[i]
