"""The fit of a kernel to an isotherm, repeated to show how uncertain it is."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from .inversion import chosen_smoothing, fitted, rms
from .measurement import Measurement

_REPLICATES = 40
_FLOOR = 0.01  # a misfit is relative to the loading, or to this share of the highest if it is more
_DENSITY_ERROR = 0.04  # of a full pore in the kernel: about its difference from Monte Carlo


class Fits(NamedTuple):
    """In each array, the first row is the fit itself and the others are its replicates."""

    solutions: np.ndarray  # each bin's volume, followed by the external area
    unmoved: np.ndarray  # the same with the noise alone
    factors: np.ndarray  # by which the error of the kernel's density would change a solution
    loadings: np.ndarray
    smoothing: float
    misfit: float


def replicated_fits(pores: xr.Dataset, points: Measurement) -> Fits:
    """Fit one branch of a kernel to the ``points``.

    Each replicate fits that result again, with the signs of its residuals drawn at random, and with
    the kernel moved in pressure by a random multiple of the functional's expected error.
    """
    rng, highest = np.random.default_rng(0), points.loadings.max()
    scales, depths = np.maximum(points.loadings, _FLOOR * highest), -np.log(points.pressures)
    table, shifts = np.vstack([pores.loading, pores.film]), np.append(pores["shift"], 0)
    axis = np.log(pores.pressure.values)
    # In these units, unknowns that add up to about 1 give the highest loading.
    sizes = highest / np.append(np.full(len(table) - 1, table[:-1, -1].mean()), table[-1, -1])

    def design(deviation: float) -> np.ndarray:
        # Near saturation, the bulk liquid shares the pore's error, and the two cancel.
        moved = -depths * np.exp(deviation * shifts[:, None] / np.maximum(depths, 1))
        columns = [np.interp(places, axis, row) for places, row in zip(moved, table, strict=True)]
        return np.asarray(np.transpose(columns) * sizes / scales[:, None])

    plain, target = design(0), points.loadings / scales
    smoothing = chosen_smoothing(plain, target)
    best = fitted(plain, target, smoothing)
    model = plain @ best
    rows = [(best, best, 1.0, model)]
    for _ in range(_REPLICATES):
        moved = design(rng.normal())
        drawn = model + rng.choice([-1, 1], len(model)) * (target - model)
        found, unmoved = (fitted(matrix, drawn, smoothing) for matrix in (moved, plain))
        rows.append((found, unmoved, rng.normal(1, _DENSITY_ERROR), moved @ found))
    solutions, steady, factors, loadings = map(np.array, zip(*rows, strict=True))
    arrays = solutions * sizes, steady * sizes, factors[:, None], loadings * scales
    return Fits(*arrays, smoothing, rms(model - target))
