"""The fixed kernels of the hybrid functional, built in real space so that they cannot ring."""

import functools
import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sim_data.fields import pairs

REACH = 2.5  # like all lengths here, in units of the particle's size
SHELL_RADII = [n / 6 for n in range(14)]
_CORE_RADIUS = 0.5
_SMOOTHING = 0.5

Array = TypeVar("Array")


class Scalars(NamedTuple, Generic[Array]):
    """The scalar kernels of the analytic functional, or the densities weighted with them."""

    voxel: Array  # the voxel's own density
    attraction: Array  # weighted with the attractive part of the pair potential
    smooth: Array  # weighted with a Gaussian
    ball: Array  # the mean over a hard sphere's volume
    surface: Array  # the mean over its surface


class FixedKernels(NamedTuple, Generic[Array]):
    """The kernels that need no training, as arrays over n offsets."""

    scalars: Array  # (5, n): the rows of `Scalars`, each summing to 1
    normal: Array  # (3, n): the sphere's surface times its normal vector
    vector_harmonics: Array  # (3, n): spherical harmonics of degree 1, zero at the centre
    tensor_harmonics: Array  # (5, n): the same of degree 2
    bumps: Array  # (radii, n): radial Gaussians of height 1
    shells: Array  # (radii, n): the same Gaussians, each summing to 1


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
    ball, surface, normal = core[0], core[1], core[2:]
    attraction = _voxel_means(lambda _, r: pairs.attraction(pair, size * r), centres, sides, 0.125)
    fade = np.clip(1 - (radius / REACH) ** 4, 0, None) ** 2
    gaussian = np.exp(-0.5 * (radius / _SMOOTHING) ** 2) * fade
    if abs(attraction.sum()) < 1e-9:  # with no attraction, this kernel's prefactor is zero
        attraction = gaussian
    scalars = np.stack(Scalars(radius == 0, attraction, gaussian, ball, surface))
    width = 0.09 + 0.25 * sides.mean()
    bumps = np.exp(-0.5 * ((radius - np.c_[SHELL_RADII]) / width) ** 2) * fade
    x, y, z = centres / np.maximum(radius, 1e-9)
    diagonal = (x * x - y * y) / 2, (2 * z * z - x * x - y * y) / 12**0.5
    harmonics = np.stack([x, y, z]), 2 * np.stack([*diagonal, x * y, y * z, z * x])
    unit, shells = (rows / rows.sum(1, keepdims=True) for rows in (scalars, bumps))
    return offsets, FixedKernels(unit, normal / surface.sum(), *harmonics, bumps, shells)


def relative_size(pair: pairs.Pair, temperature: float = 1.0) -> float:
    """The particle's effective diameter, relative to that of Lennard-Jones at T = 1."""
    return float(pairs.diameter(pair, temperature) / pairs.diameter(pairs.Mie(), 1.0))


def scaled_beta(temperature: Any) -> Any:
    """sqrt(beta) = 1 / sqrt(T), shifted and scaled to about [-1, 1]."""
    return 3 / temperature**0.5 - 3


def _hard_sphere(points: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """A hard sphere's volume, surface and normals, with the edge smoothed enough to integrate."""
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
