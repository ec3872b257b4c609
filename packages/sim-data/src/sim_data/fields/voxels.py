"""The effective potential of a voxel: V_eff = -T ln <exp(-V / T)>, averaged over the voxel."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

PointFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]

_BLOCK_POINTS = 2**16
_OUT_OF_REACH = 30.0  # voxels this many T above the lowest point need no fine quadrature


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
    potential: PointFunction, lengths: Sequence[float], shape: Sequence[int], temperature: float
) -> np.ndarray:
    """V_eff of ``potential(x, y, z)`` on a cell-centred grid; inf where a voxel is all wall."""
    average = np.empty(tuple(shape))
    for block in voxel_quadrature(potential, lengths, shape, temperature):
        energies = _evaluate(potential, block.points)
        average.flat[block.voxels] = boltzmann_mean(energies, temperature, block.mean, 1).potential
    return average


def voxel_quadrature(
    potential: PointFunction, lengths: Sequence[float], shape: Sequence[int], temperature: float
) -> Iterator[Block]:
    """Cover the grid with quadrature rules that are finer where the potential is steeper.

    Steepness is judged from each voxel's corners and centre, so a feature much thinner than half
    a voxel can go unseen.
    """
    spacing = np.divide(lengths, shape)
    nx, ny, nz = shape
    centres = _on_lattice(potential, spacing, shape, 0.5)
    corners = _on_lattice(potential, spacing, np.add(shape, 1), 0.0)
    low, high = centres, centres
    for i, j, k in itertools.product((0, 1), repeat=3):
        corner = corners[i : i + nx, j : j + ny, k : k + nz]
        low, high = np.minimum(low, corner), np.maximum(high, corner)
    with np.errstate(invalid="ignore"):
        reachable = low - low.min() < _OUT_OF_REACH * temperature
        grade = np.digitize(np.where(reachable, high - low, 0) / temperature, (0.5, 2.0, 5.0))
    for level, (nodes, weights) in enumerate((_gauss(2), _gauss(3), _gauss(4), _lattice_rule())):
        chosen, size = np.flatnonzero(grade == level), _BLOCK_POINTS // len(weights)
        for start in range(0, len(chosen), size):
            voxels = chosen[start : start + size]
            origins = np.stack(np.unravel_index(voxels, tuple(shape)))
            points = (origins[:, :, None] + nodes[:, None]) * spacing[:, None, None]
            yield Block(voxels, points, weights)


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


def _gauss(order: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    index = np.indices((order,) * 3).reshape(3, -1)
    return (nodes[index] + 1) / 2, weights[index].prod(axis=0) / 8


def _lattice_rule() -> tuple[np.ndarray, np.ndarray]:
    """A rank-1 lattice: no two nodes share a coordinate, so a flat wall is placed to 1/256."""
    count = 256
    nodes = (np.outer((1, 37, 87), 2 * np.arange(count) + 1) % (2 * count)) / (2 * count)
    return nodes, np.full(count, 1 / count)
