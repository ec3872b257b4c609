"""The largest sphere that fits in a solid's pores, and the largest that can pass through them."""

import bisect
import itertools
from typing import NamedTuple

import numba
import numpy as np

from .channels import in_channels
from .solid import Solid

_SPACING, _BLOCK = 0.3, 4  # of the lattice, in A; and its points along the side of a block
_FIRST_MARGIN = 8.0  # in A
_RIDGE = 0.9  # the clearance has a slope of 1, except where two atoms are equally near
_RESOLUTION = 0.002  # in A


class Diameters(NamedTuple):
    """The largest cavity diameter and the pore-limiting diameter, in A."""

    largest: float
    limiting: float


def pore_diameters(solid: Solid) -> Diameters:
    """The diameters between hard atoms whose own diameters are their sigmas.

    Each voxel on a ridge of the clearance, the distance to the nearest atom's surface, takes the
    highest of 125 points within it. The results are then good to about 0.06 A.
    """
    cell = solid.atoms.cell.minkowski_reduce()[0][:]
    blocks = np.ceil(np.linalg.norm(cell, axis=1) / (_SPACING * _BLOCK)).astype(int)
    steps, margin = cell / (_BLOCK * blocks[:, None]), _FIRST_MARGIN
    while True:
        atoms = _images(solid, cell, margin)
        values = _clearances(
            _lattice(blocks) * _BLOCK @ steps, _lattice([_BLOCK] * 3) @ steps, atoms
        )
        if values.max() + atoms[3].max() + _SPACING < margin:
            break
        margin *= 1.6
    field = values.reshape(*blocks, *[_BLOCK] * 3).transpose(0, 3, 1, 4, 2, 5)
    field = field.reshape(_BLOCK * blocks)
    rough, reach = _limiting(field, 0, field.max()), np.linalg.norm(steps, axis=1).sum() / 2
    changes = [(np.roll(field, -1, axis) - np.roll(field, 1, axis)) / 2 for axis in range(3)]
    slope = np.linalg.norm(np.tensordot(np.linalg.inv(steps), changes, 1), axis=0)
    decisive = (abs(field - rough) < reach) | (field > field.max() - reach)
    chosen = np.nonzero(decisive & (slope < _RIDGE))
    within = (_lattice([5] * 3) - 2) / 5 @ steps
    field[chosen] = _clearances(np.transpose(chosen) @ steps, within, atoms).max(1, initial=-np.inf)
    return Diameters(2 * max(float(field.max()), 0), 2 * _limiting(field, rough, rough + reach))


def _lattice(shape: np.ndarray | list[int]) -> np.ndarray:
    return np.indices(tuple(shape)).reshape(3, -1).T


def _limiting(field: np.ndarray, low: float, high: float) -> float:
    """The highest clearance from ``low`` to ``high`` at which a channel is still open."""
    levels = np.arange(low, max(high, low) + _RESOLUTION, _RESOLUTION).tolist()
    closed = bisect.bisect(levels, False, key=lambda level: not in_channels(field >= level).any())
    return float(levels[max(closed - 1, 0)])


def _images(solid: Solid, cell: np.ndarray, margin: float) -> np.ndarray:
    """The rows x, y, z and radius of all periodic images within ``margin`` of the ``cell``."""
    inverse, radii = np.linalg.inv(cell), solid.sigmas_and_epsilons()[0] / 2
    spans, fractions = margin * np.linalg.norm(inverse, axis=0), solid.atoms.positions @ inverse % 1
    shifts = itertools.product(*(range(-n, n + 1) for n in np.ceil(spans).astype(int)))
    images = fractions + np.array(list(shifts))[:, None]
    kept = (abs(images - 0.5) < 0.5 + spans).all(axis=-1)
    return np.vstack([(images[kept] @ cell).T, radii[kept.nonzero()[1]]]).astype("f4", order="C")


@numba.njit(cache=True, fastmath=True, nogil=True)
def _clearances(origins: np.ndarray, offsets: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """The clearance at each origin plus each offset. One origin's points share their near atoms."""
    centre = offsets.sum(0) / len(offsets)
    spread = np.sqrt(((offsets - centre) ** 2).sum(1).max())
    ox, oy, oz = np.ascontiguousarray((offsets - centre).T.astype(np.float32))
    found = np.full((len(origins), len(offsets)), 1e9, np.float32)
    gaps = np.empty(atoms.shape[1], np.float32)
    for row in range(len(origins)):
        x, y, z = (origins[row] + centre).astype(np.float32)
        for n in range(len(gaps)):
            square = (atoms[0, n] - x) ** 2 + (atoms[1, n] - y) ** 2 + (atoms[2, n] - z) ** 2
            gaps[n] = np.sqrt(square) - atoms[3, n]
        for near in np.flatnonzero(gaps < gaps.min() + 2 * spread):
            dx, dy, dz = atoms[0, near] - x, atoms[1, near] - y, atoms[2, near] - z
            for k in range(len(offsets)):
                distance = np.sqrt((dx - ox[k]) ** 2 + (dy - oy[k]) ** 2 + (dz - oz[k]) ** 2)
                found[row, k] = min(found[row, k], distance - atoms[3, near])
    return found
