"""The smoothest non-negative pore volumes that reproduce an isotherm, and their peaks."""

from itertools import pairwise

import numpy as np
from scipy.optimize import nnls

_SMOOTHINGS = np.geomspace(1e-3, 3, 20)
_SLACK = 1.1  # smoothing may raise the misfit by this factor
_LEAST_MISFIT = 0.002  # neither a measurement nor the kernel is better than this
_DEEP = 0.5  # a valley parts two peaks if it is below this share of the lower one
_LEAST_PEAK = 0.05  # of the volume


def fitted(design: np.ndarray, target: np.ndarray, smoothing: float) -> np.ndarray:
    """Minimise mean((design @ x - target)^2) + smoothing^2 sum(diff(x)^2), for x >= 0.

    The last unknown is the external surface, which is not smoothed.
    """
    count = design.shape[1]
    slopes = smoothing * len(target) ** 0.5 * np.diff(np.eye(count)[:-1], axis=0)
    padded = np.append(target, np.zeros(len(slopes)))
    return np.asarray(nnls(np.vstack([design, slopes]), padded, maxiter=50 * count)[0])


def chosen_smoothing(design: np.ndarray, target: np.ndarray) -> float:
    """The strongest smoothing that fits nearly as well as the weakest."""
    misfits = np.array([rms(design @ fitted(design, target, s) - target) for s in _SMOOTHINGS])
    return float(_SMOOTHINGS[misfits <= _SLACK * np.hypot(misfits[0], _LEAST_MISFIT)].max())


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def peaks(volumes: np.ndarray) -> list[slice]:
    """The bins of each peak, from one deep valley to the next."""
    cuts, top, valley = [0], 0, 0
    for index, volume in enumerate(volumes):
        if volumes[valley] < _DEEP * min(volumes[top], volume):
            cuts.append(valley)
            top = valley = index
        elif volume > volumes[top]:
            top = valley = index
        elif volume < volumes[valley]:
            valley = index
    parts = (slice(*ends) for ends in pairwise([*cuts, len(volumes)]))
    return [part for part in parts if volumes[part].sum() > _LEAST_PEAK * volumes.sum()]
