"""Random points at which densities are compared, in atomic units.

A density's error grows roughly as its 0.6th power. So points are drawn in proportion to the sum of
that power of each free atom's density, which needs no partition of space.
"""

from collections.abc import Sequence
from math import pi

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.distance import cdist

import gto_basis

_POINTS = 12_288  # that are kept for each molecule
_RADII = np.geomspace(1e-3, 15, 800)


def radial_importance(atom: gto_basis.FreeAtom) -> np.ndarray:
    """The density of points about a free atom, at some fixed radii."""
    origin = torch.zeros(1, 3, dtype=torch.float64, device="cpu")
    return gto_basis.Promolecule({1: atom}, [1], origin)(np.outer(_RADII, [0, 0, 1])).numpy() ** 0.6


def draw_points(
    importances: Sequence[np.ndarray], centres: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points and volumes, such that the mean of a function times the volume is its integral.

    The points are evenly spread over the atoms and their radii, in random directions.
    """
    within = cumulative_trapezoid(4 * pi * _RADII**2 * importances, _RADII, initial=0)
    ends = np.cumsum(within[:, -1])
    running = (within + (ends - within[:, -1])[:, None]).ravel()
    even = (np.arange(_POINTS) + 0.5) / _POINTS * ends[-1]
    radii = np.interp(even, running, np.tile(_RADII, len(centres)))
    directions = np.random.default_rng(seed).normal(size=(_POINTS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = centres[np.searchsorted(ends, even)] + radii[:, None] * directions
    rows = zip(cdist(centres, points), importances, strict=True)
    return points, ends[-1] / sum(np.interp(apart, _RADII, own) for apart, own in rows)


def spread_shares(count: int, random: np.random.Generator) -> np.ndarray:
    """A random number in each of ``count`` equal parts of [0, 1), to pick points of all atoms."""
    return (np.arange(count) + random.random(count, np.float32)) / count
