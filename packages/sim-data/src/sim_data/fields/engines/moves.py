"""Compiled Langevin steps, insertions and deletions.

A coordinate is a 32-bit integer, 2^32 to a box side: overflow applies the periodic boundary and
the minimum image for free, and distances become plain vector arithmetic.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import float32, int32, uint64

from ..pairs import LENNARD_JONES, Fluid, cohesion
from ..potentials import Distance, Hard
from ..system import FluidSystem

TURN = 2.0**32
LANES = 8
FRICTION = 0.2
THERMOSTAT_EVERY = 10
_HISTOGRAM_EVERY = 2
KNOTS = 4096
_WALL = 1e30
_CIRCLE_BITS = 12
_ANGLES = 2 * np.pi * np.arange(2**_CIRCLE_BITS) / 2**_CIRCLE_BITS
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# A pair rarely crosses the skin between two updates of the neighbour list, and then feels almost
# no force. A short potential is steep at its cutoff, so its list is built as for a longer one.
_SKIN, _SHORTEST = 0.35, 2.4
_LIST_EVERY = 20
_MAX_PAIRS = 160  # per particle
_RANGE = float32(LENNARD_JONES.cutoff**2)
_SHIFT = float32(_RANGE**-6 - _RANGE**-3)

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "fastmath": True,
    "error_model": "numpy",
}
_TERM = np.dtype(
    [
        ("species", "i8"),
        ("centre", "i8", 3),
        ("scale", "f8", 3),
        ("first_wave", "i8"),
        ("last_wave", "i8"),
        ("start", "f8"),
        ("per_knot", "f8"),
        ("reach", "f8"),
        ("wall_edge", "f8"),
        ("wall_sign", "f8"),
    ]
)
_WAVE = np.dtype([("order", "i8", 3), ("gradient", "f8", 3), ("amplitude", "f8"), ("phase", "i8")])


class Box(NamedTuple):
    """A system as arrays: the shapes, a table of each term's profile and slope, and the pairs."""

    unit: np.ndarray  # (3,) length of one integer
    terms: np.ndarray
    waves: np.ndarray
    tables: np.ndarray  # (terms, knots + 2, 2)
    # (species, species, knots + 3, 2): energy and force / r, tabulated in r^2. It is empty for
    # Lennard-Jones, whose formula is faster than a table.
    pairs: np.ndarray
    cutoff: float
    deepest: float  # a lower bound on one particle's interaction energy with all others


def pair_tables(fluid: Fluid) -> np.ndarray:
    """Energy and force / r in equal steps of r^2, with the shape (pairs, knots + 3, 2)."""
    r = fluid.cutoff * np.sqrt(np.arange(KNOTS + 3).clip(1) / KNOTS)
    pairs = np.array([[u(r), (u(r - 2e-6) - u(r - 1e-6)) / 1e-6 / r] for u in fluid.pairs])
    return pairs.swapaxes(1, 2).clip(max=1e6).astype(np.float32, order="C")


def tabulate(system: FluidSystem) -> Box:
    lengths, fluid = np.array(system.lengths, dtype=float), system.fluid
    given = [(n, term) for n, each in enumerate(system.potentials) for term in each.terms]
    terms = np.zeros(len(given), _TERM)
    tables = np.zeros((len(terms), KNOTS + 2, 2), float32)
    waves: list[tuple[Any, ...]] = []
    for row, table, (species, term) in zip(terms, tables, given, strict=True):
        shape, row["species"] = term.shape, species
        row["first_wave"] = len(waves)
        if isinstance(shape, Distance):
            row["centre"] = np.divide(shape.centre, lengths) * TURN
            row["scale"] = lengths / TURN * [axis in shape.axes for axis in "xyz"]
        else:
            for order, size, phase in zip(
                shape.orders, shape.amplitudes, shape.phases, strict=True
            ):
                gradient = 2 * np.pi * size * np.divide(order, lengths)
                waves.append((order, gradient, size, round(phase / (2 * np.pi) * TURN)))
        row["last_wave"] = len(waves)
        start, stop = shape.extent(system.lengths)
        row["start"], row["per_knot"], row["reach"] = start, KNOTS / (stop - start), stop**2
        if isinstance(term.profile, Hard):
            row["wall_edge"], row["wall_sign"] = term.edge, term.sign
            continue
        levels = start + np.arange(KNOTS + 2) / row["per_knot"]
        table[:, 0] = term.at_level(levels)
        table[:, 1] = (term.at_level(levels + 1e-6) - term.at_level(levels - 1e-6)) / 2e-6
        row["reach"] = levels[np.abs(table[:, 0]) > 1e-4].max(initial=0) ** 2
    pairs = pair_tables(fluid)[fluid.pair_index]
    deepest = min(1.2 * min(map(cohesion, fluid.pairs)), 14.0 * float(pairs[..., 0].min()))
    if fluid == LENNARD_JONES:
        pairs = pairs[:0]
    else:  # small particles pack more densely
        deepest *= 1.5
    return Box(lengths / TURN, terms, np.array(waves, _WAVE), tables, pairs, fluid.cutoff, deepest)


@numba.njit(inline="always", **_OPTIONS)
def _external(
    terms: Any, waves: Any, tables: Any, species: int, x: int, y: int, z: int
) -> tuple[float, float, float, float]:
    """The external energy and force of one particle."""
    energy = fx = fy = fz = 0.0
    for index in range(len(terms)):
        term = terms[index]
        if term.species != species:
            continue
        if term.first_wave == term.last_wave:
            gx = int32(x - term.centre[0]) * term.scale[0]
            gy = int32(y - term.centre[1]) * term.scale[1]
            gz = int32(z - term.centre[2]) * term.scale[2]
            square = gx * gx + gy * gy + gz * gz + 1e-18
            if square > term.reach:
                continue
            level = math.sqrt(square)
            norm = 1 / level
        else:
            level = gx = gy = gz = 0.0
            norm = 1.0
            for row in range(term.first_wave, term.last_wave):
                wave = waves[uint64(row)]
                turn = wave.order[0] * x + wave.order[1] * y + wave.order[2] * z + wave.phase
                knot = uint64((turn >> (32 - _CIRCLE_BITS)) & (2**_CIRCLE_BITS - 1))
                rest = (turn & (2 ** (32 - _CIRCLE_BITS) - 1)) * (2 * np.pi / TURN)
                cosine, sine = _CIRCLE[knot, 0], _CIRCLE[knot, 1]
                level += wave.amplitude * (cosine - rest * sine)
                sine += rest * cosine
                gx -= wave.gradient[0] * sine
                gy -= wave.gradient[1] * sine
                gz -= wave.gradient[2] * sine
        if term.wall_sign * (level - term.wall_edge) < 0:
            return _WALL, 0.0, 0.0, 0.0
        place = (level - term.start) * term.per_knot
        left = int(place)
        a, b, share = uint64(left), uint64(left + 1), place - left
        energy += tables[index, a, 0] + share * (tables[index, b, 0] - tables[index, a, 0])
        slope = norm * (tables[index, a, 1] + share * (tables[index, b, 1] - tables[index, a, 1]))
        fx, fy, fz = fx - slope * gx, fy - slope * gy, fz - slope * gz
    return energy, fx, fy, fz


@numba.njit(inline="always", **_OPTIONS)
def _separation(position: Any, j: Any, point: Any, unit: Any) -> tuple[Any, Any, Any, Any]:
    dx = float32(int32(point[0] - position[0, j])) * unit[0]
    dy = float32(int32(point[1] - position[1, j])) * unit[1]
    dz = float32(int32(point[2] - position[2, j])) * unit[2]
    return dx, dy, dz, dx * dx + dy * dy + dz * dz


@numba.njit(inline="always", **_OPTIONS)
def _looked_up(pairs: Any, first: int, second: int, place: float, column: int) -> float:
    """Interpolate in the table for the species ``first`` and ``second``."""
    a, b, knot = uint64(first), uint64(second), uint64(place)
    left, right = pairs[a, b, knot, column], pairs[a, b, knot + uint64(1), column]
    return left + (place - float32(knot)) * (right - left)


@numba.njit(**_OPTIONS)
def _tabulated_interaction_energy(
    pairs: Any,
    cutoff: float,
    position: Any,
    species: Any,
    count: int,
    unit: Any,
    itself: int,
    limit: float,
    work: Any,
) -> float:
    """The interaction energy of particle ``itself`` with all others, for any fluid.

    Most trial insertions overlap another particle, and are rejected from the nearest distance
    alone.
    """
    point = position[0, itself], position[1, itself], position[2, itself]
    scale = KNOTS / cutoff**2
    nearest = np.uint32(KNOTS)
    for j in range(uint64(count)):
        work[j] = _separation(position, j, point, unit)[3] * float32(scale)
        knot = np.uint32(KNOTS if int32(j) == int32(itself) else int32(work[j]))
        nearest = min(nearest, knot)
    closest = _WALL
    for other in range(len(pairs)):
        closest = min(closest, pairs[species[itself], other, nearest + 1, 0])
    if closest > limit:
        return _WALL
    total = 0.0
    for j in range(count):
        if work[j] < KNOTS and j != itself:
            total += _looked_up(pairs, species[itself], species[j], work[j], 0)
    return total


@numba.njit(inline="always", **_OPTIONS)
def _interaction_energy(
    position: Any, count: int, point: Any, unit: Any, itself: int, limit: float
) -> Any:
    """Lennard-Jones energy of a particle at ``point``; abandoned once a part exceeds ``limit``."""
    total = float32(0)
    end = -(-count // LANES) * LANES  # whole vectors, masked, leave no scalar remainder
    for start in range(0, end, 64):
        if 4.0 * total > limit:
            return _WALL
        for j in range(uint64(start), uint64(min(start + 64, end))):
            square = _separation(position, j, point, unit)[3]
            inverse = float32(1) / max(square, float32(0.01))
            sixth = inverse * inverse * inverse
            counts = (square < _RANGE) & (int32(j) < int32(count)) & (int32(j) != int32(itself))
            total += sixth * sixth - sixth - _SHIFT if counts else float32(0)
    return 4.0 * total


@numba.njit(**_OPTIONS)
def _list_pairs(
    position: Any, count: int, unit: Any, cutoff: float, partners: Any, ends: Any
) -> None:
    """Build the neighbour list: i has the nearby j > i in ``partners[ends[i] : ends[i + 1]]``."""
    near, reach = (
        np.zeros(position.shape[1], np.uint32),
        float32((max(cutoff, _SHORTEST) + _SKIN) ** 2),
    )
    end, used = uint64(-(-count // LANES) * LANES), uint64(0)
    for i in range(count):
        point = position[0, i], position[1, i], position[2, i]
        for j in range(uint64((i + 1) // LANES * LANES), end):
            near[j] = _separation(position, j, point, unit)[3] < reach
        if used + uint64(count) < len(partners):  # false only after a blow-up
            for j in range(uint64(i + 1), uint64(count)):
                partners[used] = j
                used += uint64(near[j])
        ends[i + 1] = used


@numba.njit(**_OPTIONS)
def _add_pair_forces(
    pairs: Any,
    cutoff: float,
    position: Any,
    species: Any,
    count: int,
    unit: Any,
    partners: Any,
    ends: Any,
    force: Any,
    work: Any,
) -> None:
    """Add the pair forces. Gather, compute and scatter are separate, so the middle vectorises."""
    px, py, pz, fx, fy, fz = position[0], position[1], position[2], force[0], force[1], force[2]
    wx, wy, wz = work[0], work[1], work[2]
    ix, iy, iz = wx.view(np.int32), wy.view(np.int32), wz.view(np.int32)
    for i in range(count):
        x, y, z = px[i], py[i], pz[i]
        for pair in range(ends[i], ends[i + 1]):
            j = partners[pair]
            ix[pair], iy[pair], iz[pair] = x - px[j], y - py[j], z - pz[j]
    gx, gy, gz, places = work[3], work[4], work[5], work[6]
    tabulated, scale = len(pairs) > 0, float32(KNOTS / cutoff**2)
    for pair in range(ends[count]):
        dx, dy = float32(ix[pair]) * unit[0], float32(iy[pair]) * unit[1]
        dz = float32(iz[pair]) * unit[2]
        square = dx * dx + dy * dy + dz * dz
        inverse = float32(1) / max(square, float32(0.01)) if square < _RANGE else float32(0)
        sixth = inverse * inverse * inverse
        push = float32(1) if tabulated else inverse * sixth * (float32(48) * sixth - float32(24))
        places[pair] = square * scale if square * scale < float32(KNOTS) else float32(KNOTS + 1)
        gx[pair], gy[pair], gz[pair] = push * dx, push * dy, push * dz
    for i in range(count if len(pairs) else 0):
        for pair in range(ends[i], ends[i + 1]):
            push = _looked_up(pairs, species[i], species[partners[pair]], places[pair], 1)
            gx[pair], gy[pair], gz[pair] = push * gx[pair], push * gy[pair], push * gz[pair]
    for i in range(count):
        sx, sy, sz = fx[i], fy[i], fz[i]
        for pair in range(ends[i], ends[i + 1]):
            j, dx, dy, dz = partners[pair], gx[pair], gy[pair], gz[pair]
            sx, sy, sz = sx + dx, sy + dy, sz + dz
            fx[j], fy[j], fz[j] = fx[j] - dx, fy[j] - dy, fz[j] - dz
        fx[i], fy[i], fz[i] = sx, sy, sz


@numba.njit(**_OPTIONS)
def count_pairs(box: Box, position: Any, count: int, histogram: Any) -> None:
    """Count every pair within the cutoff, in equal bins of the squared distance."""
    unit = float32(box.unit[0]), float32(box.unit[1]), float32(box.unit[2])
    scale = len(histogram) / box.cutoff**2
    for i in range(count):
        point = position[0, i], position[1, i], position[2, i]
        for j in range(i):
            place = int(_separation(position, j, point, unit)[3] * scale)
            if place < len(histogram):
                histogram[place] += 1


@numba.njit(**_OPTIONS)
def deposit(position: Any, species: Any, count: int, histogram: Any) -> None:
    """Count every particle in its voxel."""
    _, nx, ny, nz = histogram.shape
    for i in range(count):
        x, y, z = position[0, i] % 2**32, position[1, i] % 2**32, position[2, i] % 2**32
        histogram[species[i], x * nx >> 32, y * ny >> 32, z * nz >> 32] += 1


@numba.njit(**_OPTIONS)
def langevin(
    box: Box,
    position: Any,
    velocity: Any,
    species: Any,
    count: int,
    temperature: float,
    timestep: float,
    steps: int,
    histogram: Any,
    rng: np.random.Generator,
) -> int:
    """BAOAB steps, with the thermostat in every tenth. Returns how many frames were counted.

    A particle that would enter a hard wall stays and turns back, which preserves the ensemble.
    """
    _, terms, waves, tables, pairs, cutoff, _ = box
    unit = float32(box.unit[0]), float32(box.unit[1]), float32(box.unit[2])
    stride = 0.5 * timestep / box.unit
    keep = math.exp(-FRICTION * THERMOSTAT_EVERY * timestep)
    noise = math.sqrt(temperature * (1 - keep**2))
    force = np.zeros((3, position.shape[1]), float32)
    partners, ends = np.empty(_MAX_PAIRS * count + 1, np.uint32), np.zeros(count + 1, np.uint64)
    work = np.empty((7, len(partners)), float32)
    for step in range(steps + 1):
        heat = step % THERMOSTAT_EVERY == 1
        for i in range(count):
            x, y, z = position[0, i], position[1, i], position[2, i]
            vx, vy, vz = velocity[0, i], velocity[1, i], velocity[2, i]
            if heat:
                vx = keep * vx + noise * rng.standard_normal()
                vy = keep * vy + noise * rng.standard_normal()
                vz = keep * vz + noise * rng.standard_normal()
            if step:
                x = int32(x + int(stride[0] * (vx + velocity[0, i])))
                y = int32(y + int(stride[1] * (vy + velocity[1, i])))
                z = int32(z + int(stride[2] * (vz + velocity[2, i])))
            energy, fx, fy, fz = _external(terms, waves, tables, species[i], x, y, z)
            if energy >= _WALL:
                x, y, z = position[0, i], position[1, i], position[2, i]
                vx, vy, vz = -velocity[0, i], -velocity[1, i], -velocity[2, i]
                energy, fx, fy, fz = _external(terms, waves, tables, species[i], x, y, z)
            position[0, i], position[1, i], position[2, i] = x, y, z
            velocity[0, i], velocity[1, i], velocity[2, i] = vx, vy, vz
            force[0, i], force[1, i], force[2, i] = fx, fy, fz
        if step % _LIST_EVERY == 0 and step < steps:
            _list_pairs(position, count, unit, cutoff, partners, ends)
        _add_pair_forces(pairs, cutoff, position, species, count, unit, partners, ends, force, work)
        kick = timestep if 0 < step < steps else timestep / 2
        for axis in range(3):
            for i in range(count):
                velocity[axis, i] += kick * force[axis, i]
        if step and step % _HISTOGRAM_EVERY == 0:
            deposit(position, species, count, histogram)
    return steps // _HISTOGRAM_EVERY


@numba.njit(**_OPTIONS)
def exchange(
    box: Box,
    position: Any,
    velocity: Any,
    species: Any,
    count: int,
    temperature: float,
    chemical_potentials: Any,
    attempts: int,
    most: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Metropolis insertions and deletions, up to ``most`` particles.

    Returns the new count, and how many moves were accepted.
    """
    _, terms, waves, tables, pairs, cutoff, deepest = box
    unit = float32(box.unit[0]), float32(box.unit[1]), float32(box.unit[2])
    species_count, work = len(chemical_potentials), np.empty(position.shape[1], float32)
    reservoirs = chemical_potentials + temperature * math.log(
        species_count * np.prod(box.unit * TURN)
    )
    known = np.full(position.shape[1], _WALL)  # cached energies, valid until a move is accepted
    accepted, filled = 0, -1
    ideal = ideal_next = 0.0
    for _ in range(attempts):
        if filled != count:
            filled = count
            known[: count + 1] = _WALL
            ideal = temperature * math.log(max(count, 1))
            ideal_next = temperature * math.log(count + 1)
        choice, allowance = 2 * rng.random(), temperature * rng.standard_exponential()
        inserting = choice >= 1
        i = count if inserting else int(choice * count)
        if count == (most if inserting else 0):
            continue
        if inserting:
            species[i] = int((choice - 1) * species_count)
            for axis in range(3):
                position[axis, i] = int32(int(rng.random() * TURN))
        reservoir = reservoirs[species[i]]
        if inserting or known[i] == _WALL:
            point = position[0, i], position[1, i], position[2, i]
            known[i] = _external(terms, waves, tables, species[i], point[0], point[1], point[2])[0]
            limit = allowance + reservoir - ideal_next - known[i] if inserting else _WALL
            limit -= deepest
            if not len(pairs):
                known[i] += _interaction_energy(position, count, point, unit, i, limit)
            elif limit > 0:
                known[i] += _tabulated_interaction_energy(
                    pairs, cutoff, position, species, count, unit, i, limit, work
                )
            else:
                known[i] = _WALL
        if inserting and known[i] + ideal_next - reservoir < allowance:
            for axis in range(3):
                velocity[axis, i] = math.sqrt(temperature) * rng.standard_normal()
            count, accepted = count + 1, accepted + 1
        elif not inserting and reservoir - ideal - known[i] < allowance:
            count, accepted = count - 1, accepted + 1
            species[i] = species[count]
            for axis in range(3):
                position[axis, i], velocity[axis, i] = position[axis, count], velocity[axis, count]
    return count, accepted
