"""The kernels of the two-grid functional, before training reshapes them."""

import math
from collections.abc import Sequence

import numpy as np

from cace_grid import RadialBasis, SphericalMoments
from sim_data.fields import Fluid, pairs

from .weights import Scalars

BAND = 4 * math.pi  # the highest wavenumber, which a spacing of 0.25 just holds
_CORE_RADIUS = 0.5  # like all lengths here, in units of the particle's size
_SMOOTHING = 0.5
_SHELL_WIDTH = 0.12
# The radii of the shells from which the learned channels start, by degree.
_FIRST_RADII = (
    (1.0, 1.4, 0.75, 1.9, 0.3, 1.2, 1.65),
    (1.1, 0.8, 1.6, 0.3, 1.35),
    (0.5, 1.0, 1.5, 0.75),
    (0.6, 1.1),
)


def own_kernels(pair: pairs.Pair, size: float, channels: Sequence[int]) -> SphericalMoments:
    """One species' kernels: the `Scalars` and further scalars, the normal and further vectors..."""
    fixed = [len(Scalars._fields), 1, 0, 0]
    limits = [(least, least + len(radii)) for least, radii in zip(fixed, _FIRST_RADII, strict=True)]
    if not 2 <= len(channels) <= 4 or any(
        not low <= n <= high for n, (low, high) in zip(channels, limits, strict=False)
    ):
        raise ValueError(f"the channels of each degree must lie within {limits}, got {channels}")
    basis = _basis(size)
    blur = np.exp(-0.5 * (_SHELL_WIDTH * size * basis.wavenumbers) ** 2)
    core, inside = [_CORE_RADIUS * size], _CORE_RADIUS * size * (np.arange(64) + 0.5) / 64
    scalars = Scalars(
        voxel=basis.shells(0, [0.0])[0],
        attraction=_attraction(pair, basis),
        smooth=np.exp(-0.5 * (_SMOOTHING * size * basis.wavenumbers) ** 2),
        ball=np.average(basis.shells(0, inside), 0, inside**2),
        surface=basis.shells(0, core)[0],
    )
    starts = [np.array(scalars), basis.shells(1, core), *[np.zeros((0, len(blur)))] * 2]
    for degree, count in enumerate(channels):
        radii = size * np.array(_FIRST_RADII[degree][: count - fixed[degree]])
        starts[degree] = np.concatenate([starts[degree], blur * basis.shells(degree, radii)])
    return SphericalMoments(channels, basis, starts[: len(channels)])


def other_attractions(fluid: Fluid, species: int, size: float) -> SphericalMoments:
    """The kernels of one species' attraction to each of the others."""
    basis = _basis(size)
    others = np.delete(fluid.pair_index[species], species)
    tables = np.array([_attraction(fluid.pairs[index], basis) for index in others])
    return SphericalMoments([len(tables)], basis, [tables])


def _basis(size: float) -> RadialBasis:
    return RadialBasis(tuple(size * radius for radius in RadialBasis.radii), BAND / max(size, 1))


def _attraction(pair: pairs.Pair, basis: RadialBasis) -> np.ndarray:
    """The attractive part of the pair potential, normalised. With none, its prefactor is zero."""
    radii = pair.reach * (np.arange(100) + 0.5) / 100
    return np.average(basis.shells(0, radii), 0, radii**2 * (pairs.attraction(pair, radii) - 1e-9))
