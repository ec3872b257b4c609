"""Grand-canonical Monte Carlo (GCMC) in a model pore, for where the functional has no result."""

import numpy as np

from sim_data import Tabulated
from sim_data.fields import MonteCarlo

from .walls import Pore

_TABLE_SPACING = 0.04
_GAP = (
    1.2  # between the walls of periodic images, which keeps their fluids out of each other's range
)
_LEAST_SIDE = 5.0  # the sampler would repeat a narrower cell
_SLIT_SIDE = 9.0
_LEAST_VOLUME, _LEAST_LENGTH = 60.0, 8.0  # of a cylinder
_WALL = 1e4
_FEWEST_PARTICLES = 50  # a box with fewer is run as long as if it had these


def periodic_solid(pore: Pore) -> tuple[Tabulated, float]:
    """The ``pore`` in a periodic cell, and the area or length of pore that the cell holds."""
    side = max(2 * pore.radius + _GAP, _LEAST_SIDE)
    count = int(side / _TABLE_SPACING)
    x, radii = side * ((np.arange(count) + 0.5) / count - 0.5), np.linspace(0, pore.radius, 4000)
    if pore.dimensions == 1:
        cell, extent, r = [_SLIT_SIDE, _SLIT_SIDE, side], _SLIT_SIDE**2, abs(x)[None, None]
    else:
        extent = max(_LEAST_LENGTH, _LEAST_VOLUME / pore.volume)
        cell, r = [side, side, extent], np.hypot(x[:, None], x)[..., None]
    energy = np.interp(r, radii, pore.potential(radii).clip(max=_WALL))
    return Tabulated(np.diag(cell), energy), extent


def sampled(chain: MonteCarlo, mu: float, moves: int) -> float:
    """The mean number of particles at ``mu``, after settling for ``moves`` per particle."""
    for _ in range(2):  # the second half allows for the particles that have come in
        chain.settle(mu, moves * max(chain.count, _FEWEST_PARTICLES) // 2)
    return float(chain.run(moves * max(chain.count, _FEWEST_PARTICLES)).particles[0])
