"""The electrostatic potential around a molecule: charges fitted to it, and its map on a surface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ase.data import vdw_radii
from ase.units import Bohr, Hartree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

Function = Callable[[np.ndarray], np.ndarray]

# C. M. Breneman and K. B. Wiberg, J. Comput. Chem. 11, 361 (1990); all in A.
_RADII = {1: 1.45, 6: 1.5, 7: 1.7, 8: 1.7, 9: 1.7, 15: 2.3, 16: 2.3, 17: 2.3}
_SPACING, _OUTERMOST = 0.3, 2.8
_MOST_ATOMS = 1000
_DIRECTIONS, _BISECTIONS, _RAY = 400, 12, (0.6, 3.4)


class Surface(NamedTuple):
    """``points`` [n, 3] in A on an isosurface of the density, and the ``potential`` there in V."""

    points: np.ndarray
    potential: np.ndarray


def chelpg_charges(numbers: np.ndarray, positions: np.ndarray, potential: Function) -> np.ndarray:
    """The point charges of sum zero, in e, that best give this ``potential`` in V."""
    points = _chelpg_points(numbers, positions)
    matrix, target = np.zeros((len(numbers),) * 2), np.zeros(len(numbers))
    for part in np.array_split(points, 1 + len(points) * len(numbers) // 2**23):
        response = Hartree * Bohr / cdist(positions, part)
        matrix, target = matrix + response @ response.T, target + response @ potential(part)
    bordered = np.pad(matrix, (0, 1), constant_values=1)  # a multiplier holds the total charge
    bordered[-1, -1] = 0
    return np.linalg.solve(bordered, np.append(target, 0))[:-1]


def _chelpg_points(numbers: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A lattice along the molecule's own axes, so that turning the molecule changes nothing."""
    if len(numbers) > _MOST_ATOMS:
        raise ValueError(f"charges are fitted for {_MOST_ATOMS} atoms at most: use a part of this")
    centre = np.average(positions, axis=0, weights=numbers)
    axes = np.linalg.eigh((positions - centre).T * numbers @ (positions - centre))[1]
    own, reach = (positions - centre) @ axes, int(_OUTERMOST / _SPACING) + 1
    cube = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
    ball = cube[np.linalg.norm(cube, axis=1) < reach + 1]
    cells = (np.rint(own / _SPACING).astype(int)[:, None] + ball).reshape(-1, 3)
    low, sizes = cells.min(axis=0), np.ptp(cells, axis=0) + 1
    flat = np.unique(np.ravel_multi_index((cells - low).T, sizes))
    points = _SPACING * (np.transpose(np.unravel_index(flat, sizes)) + low)
    points = points[KDTree(own).query(points)[0] <= _OUTERMOST]
    for number in np.unique(numbers):
        radius = _RADII.get(number, np.nan_to_num(vdw_radii[number], nan=2.0))
        points = points[KDTree(own[numbers == number]).query(points)[0] >= radius]
    return np.asarray(points @ axes.T + centre)


def isosurface(positions: np.ndarray, density: Function, level: float) -> np.ndarray:
    """Points where the ``density`` has this ``level``, each on a ray from its nearest atom."""
    heights = np.linspace(-1, 1, 2 * _DIRECTIONS + 1)[1::2]
    turns, rings = np.arange(_DIRECTIONS) * np.pi * (3 - 5**0.5), np.sqrt(1 - heights**2)
    directions = np.transpose([rings * np.cos(turns), rings * np.sin(turns), heights])
    tree, owners = KDTree(positions), np.arange(len(positions)).repeat(_DIRECTIONS)
    rays = np.tile(directions, (len(positions), 1))

    def at(radii: np.ndarray | float) -> np.ndarray:
        return np.asarray(positions[owners] + np.reshape(radii, (-1, 1)) * rays)

    crosses = (density(at(_RAY[0])) > level) & (density(at(_RAY[1])) < level)
    owners, rays = owners[crosses], rays[crosses]
    radii, step = np.full(len(rays), np.mean(_RAY)), np.ptp(_RAY) / 4
    for _ in range(_BISECTIONS):
        radii, step = radii + np.where(density(at(radii)) > level, step, -step), step / 2
    return at(radii)[tree.query(at(radii))[1] == owners]
