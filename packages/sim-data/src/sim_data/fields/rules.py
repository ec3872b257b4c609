"""Quadrature rules on the unit cube."""

from typing import NamedTuple

import numpy as np

CORNER_WEIGHT, CENTRE_WEIGHT = 1 / 24, 2 / 3  # of the rule of third order


class Rule(NamedTuple):
    nodes: np.ndarray  # (3, n)
    weights: np.ndarray  # (n,), summing to 1


def simpson() -> Rule:
    """The centre, and the corners, which lie just inside the cube."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).clip(1e-9, 1 - 1e-9)
    weights = np.array([CORNER_WEIGHT] * 8 + [CENTRE_WEIGHT])
    return Rule(np.column_stack([corners, [0.5] * 3]), weights)


def gauss(order: int) -> Rule:
    """``order`` Gauss points along each side."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    index = np.indices((order,) * 3).reshape(3, -1)
    return Rule((nodes[index] + 1) / 2, weights[index].prod(axis=0) / 8)


def lattice() -> Rule:
    """A rank-1 lattice: no two nodes share a coordinate, so a flat wall is placed to 1/256."""
    count = 256
    nodes = (np.outer((1, 37, 87), 2 * np.arange(count) + 1) % (2 * count)) / (2 * count)
    return Rule(nodes, np.full(count, 1 / count))
