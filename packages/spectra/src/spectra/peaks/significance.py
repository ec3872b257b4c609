"""Which maxima of a spectrum from dynamics are bands, and which are its statistical noise.

That noise is proportional to the spectrum, and is smooth over one line width, so it looks like a
set of sharp lines. A maximum is a band only if the spectrum falls on both sides by a factor that
the scatter between its "parts", the spectra of its replicas or blocks, does not explain.
"""

from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks
from scipy.special import fdtri, stdtrit

from ..spectrum import resample
from ..trajectories.scatter import PRIOR_FREEDOM, blurred, independent_values
from . import voigt

# Bounds on the probability that noise is taken for a band, at each smoothing. The paired test,
# which compares values within each part, stays far below its bound. The unpaired test has a less
# certain variance, and so a stricter bound.
_FALSE_ALARM_PAIRED, _FALSE_ALARM = 0.15, 0.01
_FALSE_SHOULDER = 0.004  # the same probability, for each shoulder that is tried
_BROADEST = 150.0  # cm^-1, the widest smoothing
_DEEP = 5.0  # a fall by this factor counts as deep
_DOMINANT = 30.0  # the tallest maximum is a band if it is this many times the median
_SHARP_LINE = 1000.0  # a maximum is an undamped line if it is this many times its surroundings


def significant_maxima(
    x: np.ndarray,
    y: np.ndarray,
    error: np.ndarray,
    parts: np.ndarray | None,
    blur: float,
    resolution: float,
    threshold: float,
) -> np.ndarray:
    """Bands at the maxima of ``y`` (which spans 0 to 1), the most prominent first.

    The search is repeated with more and more smoothing, under which broad bands stand out.
    Without ``parts``, the spectra of replicas or blocks, the test uses only the standard ``error``.
    """
    resolution = resolution or 4 * float(np.median(np.diff(x)))
    grid, curves, width = x, np.vstack([y, error if parts is None else parts]), 0.0
    found: dict[float, float] = {}  # the prominence at each position
    while True:
        sharpest = np.hypot(resolution, width)
        if (count := int(6 * np.ptp(x) / sharpest)) < len(grid) // 2 and width and count > 16:
            edges = np.linspace(x[0], x[-1], count + 1)
            curves = np.array([resample(grid, curve, edges) for curve in curves])
            grid = (edges[1:] + edges[:-1]) / 2
        smooth = blurred(grid, curves, width)
        at, prominence = _maxima_passing_t_test(grid, smooth, blur, resolution, sharpest, threshold)
        borders = grid[_valleys(smooth[0], at)]
        for i, position in enumerate(grid[at]):
            if not any(borders[i] <= known <= borders[i + 1] for known in found):
                found[position] = prominence[i]
        width = 2 * width or max(resolution, 4.0)
        if width > _BROADEST:
            break
    positions = np.array(sorted(found))
    order = np.argsort([-found[position] for position in positions], kind="stable")
    return _initial_bands(x, y, np.searchsorted(x, positions).clip(max=len(x) - 1), resolution)[
        order
    ]


def _maxima_passing_t_test(
    x: np.ndarray,
    curves: np.ndarray,
    blur: float,
    resolution: float,
    sharpest: float,
    threshold: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The indices and prominences of the maxima of ``curves[0]`` that pass a t test.

    The other curves are the parts, or the standard error. Each variance is shrunk towards the
    typical variance of the whole spectrum, since a few parts often agree by chance.
    """
    y, floor = curves[0], threshold / 200
    at, shape = find_peaks(y, prominence=threshold)
    logs = np.log(curves.clip(min=0) + floor)
    level, parts, count = logs[0], logs[1:], len(curves) - 1
    paired = count > 1 and not blur
    chance = _FALSE_ALARM_PAIRED if paired else _FALSE_ALARM
    if count == 1:
        variance, freedom = (curves[1] / (y.clip(min=0) + floor)) ** 2, 30
    else:
        variance = parts.var(axis=0, ddof=1) / independent_values(count, blur, sharpest)
        freedom = count - 1 + PRIOR_FREEDOM
    typical = 2 * variance[y > threshold].mean() if len(at) else 0.0

    def falls(peak: int, side: slice) -> bool:
        """Whether the spectrum falls significantly below ``peak`` anywhere on this ``side``."""
        drop, spread = level[peak] - level[side], variance[peak] + variance[side]
        if paired:  # a line that occurs in only one replica is not a band
            drops = parts[:, [peak]] - parts[:, side]
            drop, spread = np.minimum(drop, drops.mean(axis=0)), drops.var(axis=0, ddof=1) / count
        if count > 1:
            spread = ((count - 1) * spread + PRIOR_FREEDOM * typical) / freedom
        lines = np.ceil(np.abs(x[side] - x[peak]) / sharpest).clip(min=1)
        lines, index = np.unique(lines, return_inverse=True)
        each = chance / (len(at) * lines)
        # A long stretch of flat noise has many shallow falls, so those need a stricter test.
        deep, shallow = (
            -stdtrit(freedom, p)[index] * np.sqrt(spread) for p in (each, each / lines**2)
        )
        critical = np.clip(np.log(_DEEP), deep, shallow)
        if count > 1:
            # A few parts say little of the variance, but thermal noise has a known worst case:
            # an exponential distribution of each value, and so an F distribution of their ratio.
            values = 2 * independent_values(count, blur, sharpest)
            worst = np.log(fdtri(values, values, 1 - each))[index]
            everywhere = (parts[:, [peak]] > parts[:, side]).all(axis=0)
            critical = np.where(everywhere, np.minimum(critical, worst), critical)
        return bool((drop > critical).any())

    def is_sharp_line(peak: int) -> bool:
        """Whether this is an undamped line, which varies between blocks only by beating."""
        if not blur or sharpest > resolution:
            return False
        return bool(y[peak] > _SHARP_LINE * np.median(y[np.abs(x - x[peak]) < 5 * blur]))

    passed = np.array(
        [
            (falls(peak, slice(left, peak)) and falls(peak, slice(peak + 1, right + 1)))
            or is_sharp_line(peak)
            or (y[peak] == y[at].max() and y[peak] > _DOMINANT * np.median(y))
            for peak, left, right in zip(at, shape["left_bases"], shape["right_bases"], strict=True)
        ],
        bool,
    )
    return at[passed], shape["prominences"][passed]


def is_reproducible(feature: np.ndarray, parts: np.ndarray) -> bool:
    """Whether a ``feature`` of the mean of ``parts`` (part, x) passes a t test over them."""
    error = (parts @ feature).std(ddof=1) / np.sqrt(len(parts))
    return bool(feature @ feature > -stdtrit(len(parts) - 1, _FALSE_SHOULDER) * error)


def _valleys(y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The indices of the two ends, and of the lowest point between each two maxima."""
    lowest = [a + y[a : b + 1].argmin() for a, b in pairwise(at)]
    return np.array([0, *lowest, len(y) - 1])


def _initial_bands(x: np.ndarray, y: np.ndarray, at: np.ndarray, resolution: float) -> np.ndarray:
    """An initial band for each maximum, from the area and spread between the valleys beside it."""
    rows = []
    for peak, (left, right) in zip(at, pairwise(_valleys(y, at)), strict=False):
        near, values = x[left : right + 1], y[left : right + 1]
        tall = values >= min(0.2 * values.max(), y[peak])
        area = np.cumsum(values * tall * np.gradient(x)[left : right + 1])
        low, centre, high = np.interp([0.25, 0.5, 0.75], area / area[-1], near)
        width = max(2 * (high - low), resolution)
        rows.append([centre, area[-1] / width, width])
    return voigt.guess(*np.reshape(rows, (-1, 3)).T)
