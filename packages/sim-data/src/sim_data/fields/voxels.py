"""The effective potential of a voxel: V_eff = -T ln <exp(-V / T)>, averaged over the voxel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .rules import CENTRE_WEIGHT, CORNER_WEIGHT, Rule, gauss, lattice, simpson

PointFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]

_BLOCK_POINTS = 2**16
_OUT_OF_REACH = 30.0  # voxels this many T above the lowest point need no fine quadrature
# The range of V / T within a voxel at which each rule begins.
_RULES = (0.0, gauss(2)), (0.5, gauss(3)), (2.0, gauss(4)), (5.0, lattice())
_THRIFTY_RULES = (1.2, gauss(2)), (3.0, gauss(3)), (8.0, gauss(4)), (100.0, lattice())


class Block(NamedTuple):
    """Voxels that share a quadrature rule."""

    voxels: np.ndarray  # (n,) flat indices
    points: np.ndarray  # (3, n, nodes)
    weights: np.ndarray  # (nodes,), summing to 1

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average ``values`` (n, nodes) over each voxel."""
        return values @ self.weights


def grid_shape(lengths: Sequence[float], spacing: float) -> tuple[int, int, int]:
    """The fewest voxels along each side that are no wider than ``spacing``."""
    if not 0 < spacing < math.inf:
        raise ValueError(f"the spacing must be positive and finite, got {spacing}")
    nx, ny, nz = (max(1, math.ceil(length / spacing - 1e-6)) for length in lengths)
    return nx, ny, nz


class BoltzmannMean(NamedTuple):
    """The result of `boltzmann_mean`."""

    potential: Any  # -T ln <exp(-V / T)>, which is inf where every sample lies in a wall
    factors: Any  # each sample's Boltzmann factor, divided by the largest one of its group


def boltzmann_mean(
    energies: Any,
    temperature: float,
    average: Callable[[Any], Any],
    axis: int | tuple[int, ...] | None = None,
    xp: Any = np,
) -> BoltzmannMean:
    """Compute -T ln <exp(-V / T)> from samples of V, without overflow.

    ``average`` takes the mean <...> of an array like ``energies``. If it works along some axes
    only, they are named in ``axis``. With ``xp=torch`` the result is differentiable.
    """
    lowest = xp.amin(energies, axis=axis, keepdims=True)
    lowest = xp.where(lowest < math.inf, lowest, 0)
    factors = xp.exp((lowest - energies) / temperature)
    mean = average(factors)
    wall = mean == 0  # kept out of the logarithm, whose gradient would be NaN
    potential = lowest.squeeze(axis) - temperature * xp.log(xp.where(wall, 1, mean))
    return BoltzmannMean(xp.where(wall, math.inf, potential), factors)


def boltzmann_average(
    potential: PointFunction,
    lengths: Sequence[float],
    shape: Sequence[int],
    temperature: float,
    *,
    thrifty: bool = False,
) -> np.ndarray:
    """V_eff of ``potential(x, y, z)`` on a cell-centred grid; inf where a voxel is all wall.

    ``thrifty`` suits small voxels. It takes fewer points, and where the potential is gentle it
    takes only the corners and the centre.
    """
    survey = _Survey(potential, lengths, shape, temperature)
    average = survey.simpson() if thrifty else np.empty(tuple(shape))
    for block in survey.blocks(_THRIFTY_RULES if thrifty else _RULES):
        energies = _evaluate(potential, block.points)
        average.flat[block.voxels] = boltzmann_mean(energies, temperature, block.mean, 1).potential
    return average


def voxel_quadrature(
    potential: PointFunction,
    lengths: Sequence[float],
    shape: Sequence[int],
    temperature: float,
    thrifty: bool = False,
) -> Iterator[Block]:
    """Cover the grid with quadrature rules that are finer where the potential is steeper.

    Steepness is judged from each voxel's corners and centre, so a feature much thinner than half
    a voxel can go unseen.
    """
    return _Survey(potential, lengths, shape, temperature).blocks(
        ((0.0, simpson()), *_THRIFTY_RULES) if thrifty else _RULES
    )


class _Survey:
    """A potential at the corners and centres of the voxels."""

    def __init__(
        self,
        potential: PointFunction,
        lengths: Sequence[float],
        shape: Sequence[int],
        temperature: float,
    ) -> None:
        self.spacing, self.temperature = np.divide(lengths, shape), temperature
        self.centres = _on_lattice(potential, self.spacing, shape, 0.5)
        self.corners = _on_lattice(potential, self.spacing, np.add(shape, 1), 0.0)
        self.low = np.minimum(self.centres, _over_corners(np.minimum, self.corners))
        high = np.maximum(self.centres, _over_corners(np.maximum, self.corners))
        with np.errstate(invalid="ignore"):
            self.reachable = self.low - self.low.min() < _OUT_OF_REACH * temperature
            self.ranges = np.where(self.reachable, high - self.low, 0) / temperature

    def simpson(self) -> np.ndarray:
        """V_eff by the rule `simpson`, from the values that neighbouring voxels share."""
        lowest, temperature = self.low.min(), self.temperature
        if lowest == math.inf:
            return self.centres.copy()
        centres, corners = (
            np.exp((lowest - v) / temperature) for v in (self.centres, self.corners)
        )
        with np.errstate(divide="ignore"):
            return lowest - temperature * np.log(
                CENTRE_WEIGHT * centres + CORNER_WEIGHT * _over_corners(np.add, corners)
            )

    def blocks(self, rules: Sequence[tuple[float, Rule]]) -> Iterator[Block]:
        """Apply each rule from its range of V / T within a voxel, up to that of the next rule."""
        grade = np.digitize(self.ranges, [start for start, _ in rules])
        for level, (_, (nodes, weights)) in enumerate(rules, 1):
            chosen, size = np.flatnonzero(grade == level), _BLOCK_POINTS // len(weights)
            for start in range(0, len(chosen), size):
                voxels = chosen[start : start + size]
                origins = np.stack(np.unravel_index(voxels, grade.shape))
                points = (origins[:, :, None] + nodes[:, None]) * self.spacing[:, None, None]
                yield Block(voxels, points, weights)


def _over_corners(combine: np.ufunc, corners: np.ndarray) -> np.ndarray:
    along_x = combine(corners[1:], corners[:-1])
    along_y = combine(along_x[:, 1:], along_x[:, :-1])
    return np.asarray(combine(along_y[:, :, 1:], along_y[:, :, :-1]))


def _evaluate(potential: PointFunction, points: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):  # walls may diverge
        energy = np.asarray(potential(*points), dtype=float)
    if energy.shape not in ((), points.shape[1:]):
        raise ValueError(f"the potential must return shape {points.shape[1:]}, got {energy.shape}")
    energy = np.broadcast_to(energy, points.shape[1:])
    if not (energy > -np.inf).all():
        where = points[:, ~(energy > -np.inf)][:, 0]
        raise ValueError(f"the potential is NaN or -inf at {np.round(where, 3).tolist()}")
    return energy


def _on_lattice(
    potential: PointFunction, spacing: np.ndarray, shape: Any, offset: float
) -> np.ndarray:
    # Tiny offsets avoid singularities that users place exactly on grid points.
    axes = [(np.arange(n) + offset) * h for n, h in zip(shape, spacing, strict=True)]
    axes = [axis * (1 - 2e-9) + 1e-9 * h for axis, h in zip(axes, spacing, strict=True)]
    slabs = np.array_split(axes[0], min(shape[0], 1 + np.prod(shape) // _BLOCK_POINTS))
    grids = (np.stack(np.meshgrid(slab, *axes[1:], indexing="ij")) for slab in slabs)
    return np.concatenate([_evaluate(potential, points) for points in grids])
