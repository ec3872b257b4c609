"""A solid's potential V in the form that the engines interpolate.

A cubic spline passes through the roots (V - floor)^(-1/8), which are smooth even where V rises
steeply into an atom. The root of a voxel in a hard wall has a minus sign.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .solids import Solid, Tabulated

TABLE_SPACING = 0.08
LEAST_ROOT = 0.1  # a smaller root, which is an energy above 1e8, counts as a wall
_FLOOR = 8.0  # in T below a table's lowest value
_SITE_SPACING = 0.15
_FALSE_WELLS = 0.01  # the share of an ideal gas that wells created by interpolation may hold
_MARGIN = 4  # in points: the periodic images among which a wall finds its nearest open voxel


def table_shape(solid: Solid) -> tuple[int, ...]:
    """The shape of a solid's `energy_table`, unless its wells are unusually narrow."""
    if isinstance(solid, Tabulated):
        return solid.values.shape
    lengths = np.linalg.norm(solid.cell, axis=1)
    return tuple(2 * math.ceil(length / (2 * TABLE_SPACING)) for length in lengths)


def energy_table(solid: Solid, temperature: float) -> np.ndarray:
    """A solid's potential at voxel centres that are close enough to interpolate between."""
    if isinstance(solid, Tabulated):
        return solid.values
    return solid.resolved_energies(table_shape(solid), temperature)


def roots_and_floor(energies: np.ndarray, temperature: float) -> tuple[np.ndarray, float]:
    """The roots of a table of ``energies``, and their floor.

    A voxel in a hard wall continues the nearest open one, since a spline through a jump would
    overshoot, and line the wall with a false well.
    """
    lowest, walls = energies.min(), np.isinf(energies)
    roots = 1 / np.sqrt(np.sqrt(np.sqrt(energies - lowest + np.float32(_FLOOR * temperature))))
    if walls.any():
        padded = np.pad(roots, _MARGIN, "wrap")
        nearest = ndimage.distance_transform_edt(
            padded == 0, return_distances=False, return_indices=True
        )
        inner = slice(_MARGIN, -_MARGIN)
        roots = np.where(walls, -padded[tuple(nearest[:, inner, inner, inner])], roots)
    return roots, float(lowest) - _FLOOR * temperature


def spline_coefficients(roots: np.ndarray) -> np.ndarray:
    """The coefficients of the periodic cubic B-spline through the roots, with their signs."""
    coefficients = ndimage.spline_filter(abs(roots), output=np.float32, mode="grid-wrap")
    return np.copysign(coefficients.clip(1e-6, out=coefficients), roots, out=coefficients)


def heights(roots: np.ndarray, temperature: float) -> np.ndarray:
    """The energies above the table's lowest value, in T, with the walls continued."""
    return abs(roots).clip(LEAST_ROOT) ** -8 / temperature - _FLOOR


def check_smooth(roots: np.ndarray, temperature: float) -> None:
    """Refuse a table with jumps, beside which cubic interpolation would create false wells."""
    levels = heights(roots, temperature)
    ideal_gas = np.exp(-levels[roots > 0]).sum()
    for axis in range(3):
        spline = ndimage.spline_filter1d(abs(roots), 3, axis, np.float32, "grid-wrap")
        halfway = ndimage.correlate1d(spline, np.array([1, 23, 23, 1]) / 48, axis, mode="wrap")
        middle = heights(halfway, temperature)  # between each point and the one before it
        a, b, c, d = (np.roll(levels, shift, axis) for shift in (2, 1, 0, -1))
        # A true minimum between two points shows as a rise on both sides of them.
        lowest = np.maximum(np.minimum(b, c) - np.minimum(a - b, d - c).clip(0) / 2, middle)
        if (np.exp(-middle) - np.exp(-lowest))[roots > 0].sum() > _FALSE_WELLS * ideal_gas:
            raise ValueError(
                f"the table of energies jumps too abruptly along {'xyz'[axis]} to be interpolated: "
                "tabulate it more finely, or give a hard wall as inf"
            )


def site_energies(tables: Sequence[np.ndarray], cell: np.ndarray) -> np.ndarray:
    """The lowest energy of each table near each insertion site, as (species, x, y, z)."""
    for axis, length in enumerate(np.linalg.norm(cell, axis=1)):
        count = min(math.ceil(length / _SITE_SPACING), max(each.shape[axis] for each in tables))
        tables = [
            np.minimum.reduceat(each, np.arange(count) * each.shape[axis] // count, axis)
            for each in tables
        ]
    return np.array(tables)
