"""Compiled Monte Carlo moves: displacements, and insertions that aim at the pores.

As in the dynamics, a coordinate is a 32-bit fraction of the box, so overflow applies the periodic
boundary. Multiplying it by the number of cells along that side gives the fraction of a cell.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import float32, int32, uint64

from ..engines.moves import KNOTS, LANES, TURN
from ..pairs import LENNARD_JONES
from .tables import LEAST_ROOT

WALL = 1e30
PADDING = 2  # points added on each side of a table, so that interpolation needs no wrapping
_HOPELESS = 1e3  # no pair energy makes up for a move that misses acceptance by this much
_RANGE = float32(LENNARD_JONES.cutoff**2)
_SHIFT = float32(_RANGE**-6 - _RANGE**-3)
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": True, "error_model": "numpy", "nogil": True}


class Box(NamedTuple):
    """A box of whole cells, as arrays."""

    metric: np.ndarray  # (6,): the lower triangle of the box's vectors, per integer
    repeats: np.ndarray  # (3,): the cells along each side
    roots: np.ndarray  # (species, x, y, z): `tables.spline_coefficients`, padded
    shapes: np.ndarray  # (species, 3): the shape of each table, without its padding
    floors: np.ndarray  # (species,)
    # (species, species, knots + 3): the energy in equal steps of r^2; empty for Lennard-Jones
    pairs: np.ndarray
    cutoff: float
    temperature: float
    rotations: np.ndarray  # (operations, 3, 3)


class Reservoir(NamedTuple):
    """Where insertions are tried, on a coarse grid of sites in one cell."""

    sites: np.ndarray  # (species, draws): site numbers, each repeated by its probability
    # (species, x, y, z): T ln(activity / probability density of a trial), and WALL if never tried
    levels: np.ndarray


@numba.njit(inline="always", **_OPTIONS)
def _in_cell(coordinate: int, repeats: int) -> int:
    return (coordinate * repeats) & 0xFFFFFFFF


@numba.njit(inline="always", **_OPTIONS)
def _cubic(fraction: int, count: int) -> tuple[Any, tuple[Any, Any, Any, Any]]:
    """The first of the four table points around a coordinate, and their B-spline weights."""
    place = fraction * count + 2**31
    t = float32(place & 0xFFFFFFFF) * float32(1 / TURN)
    s, sixth, half = float32(1) - t, float32(1 / 6), float32(0.5)
    left, right = (
        float32(2 / 3) - t * t * (float32(1) - half * t),
        float32(2 / 3) - s * s * (float32(1) - half * s),
    )
    return uint64(place >> 32), (sixth * s * s * s, left, right, sixth * t * t * t)


@numba.njit(inline="always", **_OPTIONS)
def _external(roots: Any, shapes: Any, floors: Any, repeats: Any, kind: int, point: Any) -> float:
    x, y = _in_cell(point[0], repeats[0]), _in_cell(point[1], repeats[1])
    z, own = _in_cell(point[2], repeats[2]), uint64(kind)
    nx, ny, nz = shapes[own, 0], shapes[own, 1], shapes[own, 2]
    if roots[own, (x * nx >> 32) + PADDING, (y * ny >> 32) + PADDING, (z * nz >> 32) + PADDING] < 0:
        return WALL
    (i, wx), (j, wy), (k, wz) = _cubic(x, nx), _cubic(y, ny), _cubic(z, nz)
    root = float32(0)
    for a in range(4):
        for b in range(4):
            line = float32(0)
            for c in range(4):
                line += wz[c] * abs(roots[own, i + uint64(a), j + uint64(b), k + uint64(c)])
            root += wx[a] * wy[b] * line
    return WALL if root < LEAST_ROOT else float(root) ** -8 + floors[kind]


@numba.njit(inline="always", **_OPTIONS)
def _square(position: Any, j: Any, point: Any, metric: Any) -> Any:
    a = float32(int32(point[0] - position[0, j]))
    b = float32(int32(point[1] - position[1, j]))
    c = float32(int32(point[2] - position[2, j]))
    x = a * metric[0] + b * metric[1] + c * metric[3]
    y, z = b * metric[2] + c * metric[4], c * metric[5]
    return x * x + y * y + z * z


@numba.njit(inline="always", **_OPTIONS)
def _lennard_jones(position: Any, count: int, metric: Any, itself: int, point: Any) -> Any:
    total = float32(0)
    for j in range(uint64(-(-count // LANES) * LANES)):  # whole vectors leave no remainder
        square = _square(position, j, point, metric)
        inverse = float32(1) / max(square, float32(0.01))
        sixth = inverse * inverse * inverse
        counts = (square < _RANGE) & (int32(j) < int32(count)) & (int32(j) != int32(itself))
        total += sixth * sixth - sixth - _SHIFT if counts else float32(0)
    return 4.0 * total


@numba.njit(**_OPTIONS)
def _tabulated(
    pairs: Any,
    cutoff: float,
    position: Any,
    species: Any,
    count: int,
    metric: Any,
    itself: int,
    point: Any,
    work: Any,
) -> float:
    scale, kind, total = float32(KNOTS / cutoff**2), uint64(species[itself]), 0.0
    for j in range(uint64(count)):
        work[j] = min(_square(position, j, point, metric) * scale, float32(KNOTS + 1))
    work[itself] = KNOTS + 1
    for j in range(uint64(count)):
        other, knot = uint64(species[j]), uint64(int32(work[j]))
        left, right = pairs[kind, other, knot], pairs[kind, other, knot + uint64(1)]
        total += left + (work[j] - float32(int32(knot))) * (right - left)
    return total


@numba.njit(inline="always", **_OPTIONS)
def deposit(
    histogram: Any, position: Any, species: Any, count: int, repeats: Any, rotation: Any
) -> None:
    """Count every particle in its voxel of one cell, after a ``rotation``."""
    _, nx, ny, nz = histogram.shape
    for i in range(count):
        a, b = position[0, i] * repeats[0], position[1, i] * repeats[1]
        c = position[2, i] * repeats[2]
        x = _in_cell(a * rotation[0, 0] + b * rotation[1, 0] + c * rotation[2, 0], 1)
        y = _in_cell(a * rotation[0, 1] + b * rotation[1, 1] + c * rotation[2, 1], 1)
        z = _in_cell(a * rotation[0, 2] + b * rotation[1, 2] + c * rotation[2, 2], 1)
        histogram[species[i], x * nx >> 32, y * ny >> 32, z * nz >> 32] += 1


@numba.njit(**_OPTIONS)
def total_energy(box: Box, position: Any, species: Any, external: Any, count: int) -> float:
    """The potential energy, summed afresh. Each particle's ``external`` energy is updated too."""
    sides, repeats, roots, shapes, floors, pairs, cutoff, _, _ = box
    metric = sides[0], sides[1], sides[2], sides[3], sides[4], sides[5]
    work, total = np.empty(len(species), float32), 0.0
    for i in range(count):  # each particle interacts with the i before it
        point = position[0, i], position[1, i], position[2, i]
        external[i] = _external(roots, shapes, floors, repeats, species[i], point)
        if len(pairs):
            total += _tabulated(pairs, cutoff, position, species, i, metric, i, point, work)
        else:
            total += _lennard_jones(position, i, metric, i, point)
        total += external[i]
    return total


@numba.njit(**_OPTIONS)
def walk(
    box: Box,
    reservoir: Reservoir,
    position: Any,
    species: Any,
    external: Any,
    count: int,
    energy: float,
    step: float,
    stride: int,
    capacity: int,
    trace: Any,
    histogram: Any,
    rng: np.random.Generator,
) -> tuple[int, float, int, float]:
    """Make ``stride`` moves for each row of ``trace``, and store the counts and the energy there.

    Half of the moves are displacements of up to ``step`` along each side; with a ``step`` of 0, all
    are insertions and deletions. The walk ends early if the count reaches ``capacity``. Returns the
    count, the energy, the accepted exchanges, and the share of displacements that were accepted.
    """
    sides, repeats, roots, shapes, floors, pairs, cutoff, temperature, rotations = box
    sites, levels = reservoir
    metric = sides[0], sides[1], sides[2], sides[3], sides[4], sides[5]
    kinds, nx, ny, nz = levels.shape
    reach_x = 2 * step / sides[0]
    reach_y = 2 * step / math.sqrt(sides[1] ** 2 + sides[2] ** 2)
    reach_z = 2 * step / math.sqrt(sides[3] ** 2 + sides[4] ** 2 + sides[5] ** 2)
    work, first = np.empty(len(species), float32), 0.0 if step else 2.0
    exchanges = moved = tried = 0
    for frame in range(len(trace)):
        for _ in range(stride):
            if count == capacity:
                return count, energy, exchanges, 0.0
            choice = first + (4 - first) * rng.random()
            allowance = temperature * rng.standard_exponential()
            inserting, deleting = choice >= 3, 2 <= choice < 3
            if not (count or inserting):
                continue
            i = count if inserting else int(choice % 1 * count)
            x, y, z = position[0, i], position[1, i], position[2, i]
            old = x, y, z
            if inserting:
                species[i] = int((choice - 3) * kinds)
                site = sites[species[i], int(rng.random() * sites.shape[1])]
                cell = int(rng.random() * repeats[0] * repeats[1] * repeats[2])
                a = cell // (repeats[1] * repeats[2]) + (site // (ny * nz) + rng.random()) / nx
                b = cell // repeats[2] % repeats[1] + (site // nz % ny + rng.random()) / ny
                c = cell % repeats[2] + (site % nz + rng.random()) / nz
                x, y = int32(int(a * TURN / repeats[0])), int32(int(b * TURN / repeats[1]))
                z = int32(int(c * TURN / repeats[2]))
            elif not deleting:
                tried += 1
                x = int32(x + int(reach_x * (rng.random() - 0.5)))
                y = int32(y + int(reach_y * (rng.random() - 0.5)))
                z = int32(z + int(reach_z * (rng.random() - 0.5)))
            kind, new = species[i], (x, y, z)
            level = outside = 0.0
            if inserting or deleting:
                level = levels[
                    kind,
                    _in_cell(x, repeats[0]) * nx >> 32,
                    _in_cell(y, repeats[1]) * ny >> 32,
                    _in_cell(z, repeats[2]) * nz >> 32,
                ]
                if level >= WALL:
                    continue
                level -= temperature * math.log(count + inserting)
            if not deleting:
                outside = _external(roots, shapes, floors, repeats, kind, new)
                if outside >= WALL:
                    continue
            change = outside - (0.0 if inserting else external[i])
            limit = allowance + (-level if deleting else level)
            hopeless = WALL if deleting else limit + _HOPELESS * max(temperature, 1.0)
            for sign, point in ((1.0, new), (-1.0, old)):
                if (deleting if sign > 0 else inserting) or change > hopeless:
                    continue
                if len(pairs):
                    pair = _tabulated(
                        pairs, cutoff, position, species, count, metric, i, point, work
                    )
                else:
                    pair = _lennard_jones(position, count, metric, i, point)
                change += sign * pair
            if change >= limit:
                continue
            energy += change
            exchanges, moved = exchanges + (choice >= 2), moved + (choice < 2)
            count += int(inserting) - int(deleting)
            if deleting:  # the last particle takes its place
                kind, outside = species[count], external[count]
                x, y, z = position[0, count], position[1, count], position[2, count]
            position[0, i], position[1, i], position[2, i] = x, y, z
            species[i], external[i] = kind, outside
        for i in range(count):
            trace[frame, species[i]] += 1
        trace[frame, kinds] = energy
        deposit(histogram, position, species, count, repeats, rotations[frame % len(rotations)])
    return count, energy, exchanges, moved / max(tried, 1)
