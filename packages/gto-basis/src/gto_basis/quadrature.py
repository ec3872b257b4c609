"""Becke-Lebedev integration grids."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .basis import atomic_numbers, check_positions

# Radial shells of a second-row atom, and the degree of the Lebedev rule. No rule here has
# negative weights, so that the points can be sampled by weight.
_LEVELS = ((30, 11), (40, 17), (55, 23), (75, 29), (100, 41), (150, 59))
_PERIOD_ENDS = (2, 10, 18)
_RADII = np.array([0.35, 0.65, 1.05, 1.3])  # by period; only their ratios count
_NEIGHBOURS = 20
_BLOCK = 1024


class Quadrature(NamedTuple):
    """The integral of f is the sum of ``weights`` [n] times f at ``points`` [n, 3], in bohr."""

    points: Tensor
    weights: Tensor


def becke_quadrature(
    numbers: ArrayLike, positions: Tensor, level: int = 3, seed: int | None = None
) -> Quadrature:
    """Treutler-Ahlrichs radial shells times Lebedev spheres, with Becke's partition.

    ``level`` runs from 0 (coarse) to 5. With a ``seed``, every sphere is turned at random. The
    partition at a point takes in its 20 nearest atoms, so the cost is linear in their number.
    The grid has the device and precision of ``positions`` [atoms, 3], and carries no derivative.
    """
    from scipy.spatial import KDTree
    from scipy.spatial.transform import Rotation

    check_positions(numbers, positions)
    if level not in range(len(_LEVELS)):
        raise ValueError(f"level must be from 0 to {len(_LEVELS) - 1}, got {level}")
    periods = np.searchsorted(_PERIOD_ENDS, atomic_numbers(numbers))
    centres = positions.numpy(force=True).astype(float)
    tree = KDTree(centres)
    if tree.query_pairs(1e-6):
        raise ValueError("two atoms are at the same place")
    random = np.random.default_rng(seed)
    parts = []
    for atom, period in enumerate(periods):
        offsets, weights, shell = _atomic_grid(level, int(period))
        if seed is not None:
            turns = Rotation.random(shell.max() + 1, random).as_matrix()
            offsets = np.einsum("pij,pj->pi", turns[shell], offsets)
        parts.append((centres[atom] + offsets, weights, np.full(len(weights), atom)))
    points, weights, owners = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    distances, nearest = tree.query(points, k=range(1, min(_NEIGHBOURS, len(centres)) + 1))
    sizes = np.sqrt(_RADII[periods])
    shares = []
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        near = nearest[block]
        cells = _cells(*map(positions.new_tensor, (distances[block], centres[near], sizes[near])))
        own = positions.new_tensor(near == owners[block, None])
        shares.append((cells * own).sum(dim=1) / cells.sum(dim=1))
    final = positions.new_tensor(weights) * torch.cat(shares)
    return Quadrature(positions.new_tensor(points)[final > 0], final[final > 0])


def _cells(distances: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    """Becke's cell function of each of a point's near atoms: [points, atoms]."""
    separations = torch.cdist(centres, centres, compute_mode="donot_use_mm_for_euclid_dist")
    mu = (distances[:, :, None] - distances[:, None]) / separations.clamp_min(1e-9)
    ratio = sizes[:, :, None] / sizes[:, None]
    mu = mu.clamp(-1, 1)
    mu = mu + ((1 / ratio - ratio) / 4).clamp(-0.5, 0.5) * (1 - mu * mu)
    for _ in range(3):
        mu = mu * (1.5 - 0.5 * mu * mu)
    return (0.5 - 0.5 * mu).prod(dim=2)  # an atom's factor with itself is 1/2 for all alike


@cache
def _atomic_grid(level: int, period: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offsets from the nucleus, their weights, and the radial shell of each."""
    from scipy.integrate import lebedev_rule

    shells, degree = _LEVELS[level]
    shells = round(shells * (0.75 + 0.25 * period))
    angle = np.arange(1, shells + 1) * np.pi / (shells + 1)
    x = np.cos(angle)
    radii = (1 + x) ** 0.6 * np.log2(2 / (1 - x))
    slopes = 0.6 * radii / (1 + x) + (1 + x) ** 0.6 / ((1 - x) * np.log(2))
    widths = slopes * np.sin(angle) * np.pi / (shells + 1)
    # Close to a nucleus everything is nearly spherical.
    degrees = np.select([radii < 0.05, radii < 0.3], [5, 11 if level < 4 else 17], degree)
    spheres = [lebedev_rule(int(each)) for each in degrees]
    shell = np.repeat(np.arange(shells), [len(weights) for _, weights in spheres])
    directions, weights = (np.concatenate(part, axis=-1) for part in zip(*spheres, strict=True))
    return directions.T * radii[shell, None], weights * (radii**2 * widths)[shell], shell
