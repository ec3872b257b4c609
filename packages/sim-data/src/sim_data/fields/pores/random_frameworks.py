"""Random frameworks that resemble real adsorbents: cages, channels, struts and sheets."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ..random_systems import random_streams
from .sampler import PoreSystem
from .solids import Framework

_SPACING = 0.25
_STATES = 3  # for each framework
_DEPTHS = 5.0, 17.0  # of the deepest well, in units of a gas's epsilon, as in zeolites and MOFs
_CANDIDATES = 400  # trial positions for atoms, per unit volume
_NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_DIRECTIONS = _NEIGHBOURS[14:]
_SPECIAL = [(0, 0, 0), (0.5, 0.5, 0.5), (0.5, 0, 0), (0.5, 0.5, 0), (0, 0, 0.5), (0.25, 0.25, 0.25)]
_SPECIAL += [(1 / 3, 2 / 3, 0), (1 / 3, 2 / 3, 0.5)]
# From points to their depth inside the solid, which is negative in the pores.
Depth = Callable[[np.ndarray], np.ndarray]


def random_pores(
    count: int, *, seed: int = 0, side: int = 16, temperatures: Sequence[float] | None = None
) -> list[PoreSystem]:
    """Draw the Lennard-Jones fluid in random frameworks, from nearly empty to full.

    The cells are of all crystal systems, with ``side`` voxels of 0.2 to 0.25 along each edge.
    Three successive systems share a framework. Temperatures are drawn from ``temperatures``, or
    else from 0.55 to 10, favouring those below 2.6.
    """
    if not 8 <= side <= 40:
        raise ValueError(f"a cell's side must have 8 to 40 voxels, got {side}")
    systems = []
    for rng in random_streams(count, seed, temperatures)[::_STATES]:
        framework, energies = _porous_framework(rng, side * _SPACING)
        for _ in range(_STATES):
            low, high = [(0.55, 0.9), (0.9, 2.6), (2.6, 10)][rng.choice(3, p=[0.25, 0.58, 0.17])]
            t = round(low * (high / low) ** rng.random(), 3)
            t = float(rng.choice(temperatures)) if temperatures else t
            mu = _chemical_potential(rng, energies, t)
            systems.append(PoreSystem(framework, (side,) * 3, t, mu))
    return systems[:count]


def _chemical_potential(
    rng: np.random.Generator, energies: np.ndarray, temperature: float
) -> float:
    """From a tenth of the pores' capacity, to past the bulk's condensation or about 1,000 bar."""
    room = np.mean(energies < energies.min() / 2)
    henry = np.exp((energies.min() - energies) / temperature).mean()
    lowest = energies.min() + temperature * math.log(0.15 * room / henry)
    highest = max(-3.0, 2.6 * temperature - 4.6) if temperature < 2.5 else 0.8 * temperature
    highest = max(highest, lowest + 4 * temperature)
    return round(float(lowest + (highest - lowest) * rng.random()), 3)


def _porous_framework(rng: np.random.Generator, edge: float) -> tuple[Framework, np.ndarray]:
    """A framework with room for fluid, and a coarse table of its potential."""
    while True:
        cell = _random_cell(rng, edge)
        group = _random_point_group(rng, cell)
        kind = [_cages, _cages, _channels, _struts, _sheets][rng.integers(5)]
        fractions, orbits = _atoms(rng, cell, group, kind(rng, cell, group))
        if not len(fractions):
            continue
        elements = (rng.random(orbits.max() + 1) < rng.uniform(0, 0.6)).astype(int)[orbits]
        sigmas = np.round([rng.uniform(0.85, 1.03), rng.uniform(0.72, 1.05)], 2)[elements]
        epsilons = np.round([rng.uniform(0.3, 0.9), rng.uniform(0.2, 0.8)], 2)[elements]
        cutoff = round(rng.uniform(2.7, 3.6), 1)
        framework = Framework(cell, fractions.round(4), sigmas, epsilons, cutoff, group)
        energies = framework.energies([round(edge / 0.12)] * 3).astype(float)
        if energies.min() < -2 and 0.018 < np.mean(energies < 0) < 0.8:
            scale = min(2, rng.uniform(*_DEPTHS) / -energies.min())
            return replace(framework, epsilons=(scale * epsilons).round(3)), scale * energies


def _random_cell(rng: np.random.Generator, edge: float) -> np.ndarray:
    from ase.geometry import cellpar_to_cell

    a, b, c = edge * rng.uniform(0.82, 1, 3)
    alpha, beta, gamma = rng.uniform(65, 115, 3)
    angle = rng.choice([60, 90, math.degrees(math.acos(-1 / 3)), alpha.clip(max=105)])
    systems = [
        [a, b, c, min(alpha, 105), min(beta, 105), gamma],
        [a, b, c, 90, beta, 90],
        [a, b, c, 90, 90, 90],
        [a, a, c, 90, 90, 90],
        [a, a, c, 90, 90, 120],
        *[[a, a, a, angle, angle, angle]] * 3,
    ]
    return cellpar_to_cell(systems[rng.integers(len(systems))]).round(6)


def _random_point_group(rng: np.random.Generator, cell: np.ndarray) -> np.ndarray:
    """The group that up to three of the lattice's rotations and reflections generate."""
    matrices = _NEIGHBOURS[np.indices((27,) * 3).reshape(3, -1).T]
    metric = cell @ cell.T
    misfits = abs(matrices @ metric @ matrices.swapaxes(1, 2) - metric).max(axis=(1, 2))
    generators = rng.choice(matrices[misfits < 1e-4], rng.choice([0, 1, 1, 2, 2, 3]))
    group = np.eye(3, dtype=int)[None]
    while True:
        products = (group[:, None] @ generators).reshape(-1, 3, 3)
        size, group = len(group), np.unique(np.concatenate([group, products]), axis=0)
        if len(group) == size:
            return group


def _site(rng: np.random.Generator, group: np.ndarray) -> np.ndarray:
    """A position that has few images under the ``group``."""
    special = _SPECIAL[rng.integers(len(_SPECIAL))]
    site = np.array(special) if len(group) > 2 else rng.random(3)
    few = len(np.unique((site @ group).round(6) % 1, axis=0)) <= 4
    return site if few else np.zeros(3)


def _distance(cell: np.ndarray, group: np.ndarray, skeleton: np.ndarray) -> Depth:
    """The distance to the nearest image of the fractional coordinates ``skeleton``."""
    images = np.unique((skeleton @ group).reshape(-1, 3).round(6) % 1, axis=0)
    tree = KDTree((images[:, None] + _NEIGHBOURS).reshape(-1, 3) @ cell)
    return lambda points: tree.query(points @ cell)[0]


def _line(rng: np.random.Generator, cell: np.ndarray, group: np.ndarray) -> Depth:
    """The distance to a straight or winding line along a short lattice vector."""
    lengths = np.linalg.norm(_DIRECTIONS @ cell, axis=1)
    direction = rng.choice(_DIRECTIONS, p=lengths**-4 / (lengths**-4).sum())
    along = np.arange(20)[:, None] / 20
    winding = rng.normal(0, 0.08, 3) * (len(group) <= 4 and rng.random() < 0.6)
    points = _site(rng, group) + along * direction + np.sin(2 * np.pi * along) * winding
    return _distance(cell, group, points)


def _cages(rng: np.random.Generator, cell: np.ndarray, group: np.ndarray) -> Depth:
    """Round or elongated cages, which form windows where they overlap."""
    widest, pores = 0.62 * abs(np.linalg.det(cell)) ** (1 / 3), []
    for index in range(rng.integers(1, 4)):
        stretch = rng.choice(_DIRECTIONS) * rng.uniform(0, 0.2) * (rng.random() < 0.5)
        skeleton = _site(rng, group) + np.linspace(-1, 1, 5)[:, None] * stretch
        radius = 1 + max(widest * (0.7 if index else 1) - 1, 0.3) * rng.random() ** 1.3
        pores.append((_distance(cell, group, skeleton), radius))
    if rng.random() < 0.3:
        pores.append((_line(rng, cell, group), rng.uniform(0.85, 1.2)))
    return lambda points: np.min([distance(points) - radius for distance, radius in pores], axis=0)


def _channels(rng: np.random.Generator, cell: np.ndarray, group: np.ndarray) -> Depth:
    """Channels from single file upwards, which may cross."""
    widest = 0.5 * abs(np.linalg.det(cell)) ** (1 / 3)
    radii = 0.92 + max(widest - 0.92, 0.3) * rng.random(rng.integers(1, 3)) ** 1.5
    pores = [(_line(rng, cell, group), radius) for radius in radii]
    return lambda points: np.min([distance(points) - radius for distance, radius in pores], axis=0)


def _struts(rng: np.random.Generator, cell: np.ndarray, group: np.ndarray) -> Depth:
    """Rods and clusters in open space, as in a metal-organic framework."""
    count = rng.integers(1, 3) if len(group) > 4 else rng.integers(2, 6)
    parts = [(_line(rng, cell, group), rng.uniform(0.15, 0.5)) for _ in range(count)]
    parts.append((_distance(cell, group, _site(rng, group)[None]), rng.uniform(0.2, 1.0)))
    return lambda points: np.max([radius - distance(points) for distance, radius in parts], axis=0)


def _sheets(rng: np.random.Generator, cell: np.ndarray, group: np.ndarray) -> Depth:
    """A flat or curved sheet, where a sum of long waves has a given level."""
    orders = rng.choice(_DIRECTIONS, rng.integers(1, 4), replace=False)
    orders[0] = np.eye(3)[rng.integers(3)]
    amplitudes, phases = rng.uniform(0.1, 1, len(orders)), rng.uniform(0, 2 * np.pi, len(orders))
    level = rng.uniform(0, 0.95)

    def depth(points: np.ndarray) -> np.ndarray:
        waves = np.mean([np.cos(2 * np.pi * points @ r @ orders.T + phases) for r in group], axis=0)
        values = waves @ amplitudes
        return 0.7 * (values - np.quantile(values, 0.4 + 0.5 * level)) / (values.std() + 1e-9)

    return depth


def _atoms(
    rng: np.random.Generator, cell: np.ndarray, group: np.ndarray, depth: Depth
) -> tuple[np.ndarray, np.ndarray]:
    """Line the pores with atoms, shallowest first. Returns their fractions and their orbits."""
    spacing, thickness = rng.uniform(0.38, 0.68), rng.choice([0.3, 0.7, 1.5])
    points = rng.random((round(_CANDIDATES * abs(np.linalg.det(cell)) / len(group) ** 0.5), 3))
    depths = depth(points)
    inside = (depths > 0) & (depths < thickness)
    order = depths[inside] + rng.uniform(0, 0.2) * rng.random(inside.sum())
    points = points[inside][order.argsort()]
    orbits: list[np.ndarray] = []

    def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.linalg.norm(((first[:, None] - second + 0.5) % 1 - 0.5) @ cell, axis=-1)

    while len(points):
        # A point near a mirror or an axis moves onto it, to the mean of its nearby images.
        point, points = points[0], points[1:]
        offsets = (point @ group - point + 0.5) % 1 - 0.5
        point = point + offsets[np.linalg.norm(offsets @ cell, axis=1) < 0.8 * spacing].mean(0)
        images = point @ group % 1
        images = images[(apart(images, images) < 1e-6).argmax(axis=1) == np.arange(len(images))]
        others = np.concatenate([images[1:], *orbits])
        if apart(images[:1], others).min(initial=9) > 0.75 * spacing:
            orbits.append(images)
            points = points[apart(points, images).min(axis=1) > spacing]
    sizes = list(map(len, orbits))
    return np.concatenate([np.zeros((0, 3)), *orbits]), np.repeat(np.arange(len(sizes)), sizes)
