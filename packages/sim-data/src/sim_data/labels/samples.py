"""The points at which a label without orbitals keeps its density.

Each atom has 64 points, spread as exp(-r) / r with r in bohr, which is roughly how the error of a
fitted density is spread. They follow a Kronecker sequence, so only the values need to be stored.
This rule is part of the stored format.
"""

from math import pi

import numpy as np
from ase.units import Bohr
from scipy.spatial.distance import cdist
from scipy.special import gammaincinv

_POINTS = 64
_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)  # the base is the root of x^4 = x + 1


def density_points(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points [atoms, 64, 3] in A of a label's ``density``, and their volumes in A^3.

    The sum of a function times the volumes estimates its integral.
    """
    radial, height, turn = (0.5 + np.outer(_STEPS, 1 + np.arange(_POINTS * len(positions)))) % 1
    z, azimuth = 2 * height - 1, 2 * pi * turn
    ring = np.sqrt(1 - z * z)
    directions = np.c_[ring * np.cos(azimuth), ring * np.sin(azimuth), z]
    points = positions.repeat(_POINTS, axis=0) + Bohr * gammaincinv(2, radial)[:, None] * directions
    distances = cdist(points, positions) / Bohr
    volumes = 4 * pi * Bohr**3 / _POINTS / (np.exp(-distances) / distances).sum(axis=1)
    return points.reshape(-1, _POINTS, 3), volumes.reshape(-1, _POINTS)
