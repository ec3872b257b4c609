"""Becke-Lebedev integration grids."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .basis import atomic_numbers, checked_positions

# For each level: the radial shells of a second-row atom, and the degree of the Lebedev rule. None
# of these rules has negative weights, so the points can be sampled by weight.
_LEVELS = ((30, 11), (40, 17), (55, 23), (75, 29), (100, 41), (150, 59))
_PERIOD_ENDS = (2, 10, 18)
_RADII = np.array([0.35, 0.65, 1.05, 1.3])  # atomic radii by period; only their ratios matter
_NEIGHBOURS = 20  # the nearest atoms that enter Becke's partition at a point
_SHARING = 10  # the nearest atoms that can get a share of the point
_BLOCK = 2**17  # pairs of atoms times points, processed at a time


class Quadrature(NamedTuple):
    """The integral of f is the sum of ``weights`` [n] times f at ``points`` [n, 3], in bohr."""

    points: Tensor
    weights: Tensor


def becke_quadrature(
    numbers: ArrayLike, positions: Tensor | ArrayLike, level: int = 3, seed: int | None = None
) -> Quadrature:
    """Treutler-Ahlrichs radial shells times Lebedev spheres, with Becke's partition.

    ``level`` runs from 0 (coarse) to 5. With a ``seed``, every sphere is rotated at random. The
    partition at a point includes only its 20 nearest atoms, so the cost is linear in the number of
    atoms. The grid has the device and precision of ``positions`` [atoms, 3], and is not
    differentiable.
    """
    from scipy.spatial import KDTree
    from scipy.spatial.transform import Rotation

    positions = checked_positions(numbers, positions)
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
            spheres = np.split(offsets, np.flatnonzero(np.diff(shell)) + 1)
            offsets = np.vstack([each @ turn.T for each, turn in zip(spheres, turns, strict=True)])
        shares = _partition_weights(atom, offsets, tree, np.sqrt(_RADII[periods]), positions.device)
        kept = shares > 0
        points = positions.new_tensor(centres[atom] + offsets)
        parts.append((points[kept], (positions.new_tensor(weights) * shares)[kept]))
    return Quadrature(*map(torch.cat, zip(*parts, strict=True)))


def _partition_weights(
    atom: int, offsets: np.ndarray, tree: Any, sizes: np.ndarray, device: torch.device
) -> Tensor:
    """The weight of ``atom`` in Becke's partition, at these ``offsets`` from it."""
    if tree.n <= _NEIGHBOURS:  # one list of atoms then serves all points
        near, sharing, chosen = np.arange(tree.n)[:, None], tree.n, np.arange(len(offsets))
    else:
        near, sharing = tree.query(tree.data[atom] + offsets, k=_NEIGHBOURS)[1].T, _SHARING
        chosen = np.flatnonzero((near[:sharing] == atom).any(axis=0))
        near = near[:, chosen]
    arrays = (tree.data[near] - tree.data[atom]).transpose(2, 0, 1), sizes[near], near == atom
    centres, radii, own, points = (
        torch.as_tensor(np.ascontiguousarray(each, np.float32), device=device)
        for each in (*arrays, offsets[chosen].T)
    )
    shares, size = points.new_zeros(len(offsets)), _BLOCK // (sharing * len(near))
    for start in range(0, len(chosen), size):
        block = slice(start, start + size)
        lists = block if near.shape[1] > 1 else slice(None)
        cells = _cell_functions(points[:, block], centres[..., lists], radii[:, lists], sharing)
        shares[chosen[block]] = (cells * own[:sharing, lists]).sum(dim=0) / cells.sum(dim=0)
    return shares


def _cell_functions(points: Tensor, centres: Tensor, sizes: Tensor, sharing: int) -> Tensor:
    """Becke's cell functions [sharing, n] of the first few ``centres`` [3, atoms, n or 1]."""
    distances = (points[:, None] - centres).square_().sum(dim=0).sqrt_()
    x, y, z = ((axis[:sharing, None] - axis).square_() for axis in centres)
    mu = (distances[:sharing, None] - distances).mul_((x + y + z + 1e-18).rsqrt_()).clamp_(-1, 1)
    ratio, one = sizes[:sharing, None] / sizes, mu.new_ones(())
    mu.addcmul_(((1 / ratio - ratio) / 4).clamp_(-0.5, 0.5), torch.addcmul(one, mu, mu, value=-1))
    for _ in range(3):
        mu.mul_(torch.addcmul(1.5 * one, mu, mu, value=-0.5))
    return (1 - mu).clamp_min_(0).prod(dim=1)  # an atom's factor with itself is 1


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
