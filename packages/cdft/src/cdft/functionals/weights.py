"""The fixed kernels of the hybrid functional, built in real space so that they cannot ring."""

import functools
import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sim_data.fields import pairs

REACH = 2.5  # like all lengths here, in sizes of the particle
SHELL_RADII = [n / 6 for n in range(14)]
_CORE_RADIUS = 0.5
_SMOOTHING = 0.5

Array = TypeVar("Array")


class FixedKernels(NamedTuple, Generic[Array]):
    """Arrays over n offsets."""

    scalars: Array  # (5, n): voxel, attraction, Gaussian, ball and sphere; each sums to 1
    normal: Array  # (3, n): the sphere times its normal vector
    angular: Array  # (8, n): harmonics of degree 1 and 2, which are zero at the centre
    bumps: Array  # (radii, n), of height 1
    shells: Array  # (radii, n): the same, each summing to 1


@functools.lru_cache(maxsize=32)
def fixed_kernels(
    steps: tuple[float, ...], pair: pairs.Pair, extent: float
) -> tuple[np.ndarray, FixedKernels[np.ndarray]]:
    """Integer offsets (n, 3) within ``extent`` and their kernels, for voxels with these sides."""
    sides, size = np.array(steps), relative_size(pair)
    reach = np.ceil(extent / sides).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    offsets = offsets[np.linalg.norm(offsets * sides, axis=1) < extent + 0.1]
    sides = sides / size
    centres = (offsets * sides).T
    radius = np.linalg.norm(centres, axis=0)

    near = radius < _CORE_RADIUS + 0.1 + np.linalg.norm(sides) / 2
    core = np.zeros((5, len(radius)))
    core[:, near] = _voxel_means(_hard_sphere, centres[:, near], sides, 0.025)
    attraction = _voxel_means(lambda _, r: pairs.attraction(pair, size * r), centres, sides, 0.125)
    fade = np.clip(1 - (radius / REACH) ** 4, 0, None) ** 2
    gaussian = np.exp(-0.5 * (radius / _SMOOTHING) ** 2) * fade
    if abs(attraction.sum()) < 1e-9:  # any kernel will do, since it counts for nothing
        attraction = gaussian
    scalars = np.stack([radius == 0, attraction, gaussian, *core[:2]])
    width = 0.09 + 0.25 * sides.mean()
    bumps = np.exp(-0.5 * ((radius - np.c_[SHELL_RADII]) / width) ** 2) * fade
    x, y, z = centres / np.maximum(radius, 1e-9)
    diagonal = (x * x - y * y) / 2, (2 * z * z - x * x - y * y) / 12**0.5
    angular = np.stack([x, y, z, *(2 * part for part in (*diagonal, x * y, y * z, z * x))])
    unit, shells = (rows / rows.sum(1, keepdims=True) for rows in (scalars, bumps))
    return offsets, FixedKernels(unit, core[2:] / core[1].sum(), angular, bumps, shells)


def relative_size(pair: pairs.Pair) -> float:
    """The diameter over that of Lennard-Jones."""
    return float(pairs.diameter(pair, 1.0) / pairs.diameter(pairs.Mie(), 1.0))


def coldness(temperature: Any) -> Any:
    """1 / sqrt(T), scaled to about [-1, 1]."""
    return 3 / temperature**0.5 - 3


def _hard_sphere(points: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Ball, sphere and the sphere's normals, with an edge just wide enough to integrate."""
    edge = np.tanh((_CORE_RADIUS - radius) / 0.025)
    sphere = 1 - edge**2
    return np.stack([1 + edge, sphere, *sphere * points / np.maximum(radius, 1e-9)])


def _voxel_means(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    centres: np.ndarray,
    sides: np.ndarray,
    resolution: float,
) -> np.ndarray:
    count = math.ceil(sides.max() / resolution - 1e-6)
    inside = ((np.indices((count,) * 3).reshape(3, -1) + 0.5) / count - 0.5) * sides[:, None]
    points = centres[:, :, None] + inside[:, None]
    return function(points, np.linalg.norm(points, axis=0)).mean(axis=-1)
