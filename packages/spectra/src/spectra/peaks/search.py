"""Initial bands for a fit: first the maxima that stand above the noise, then the shoulders."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import find_peaks, peak_widths

from . import voigt
from .significance import is_reproducible

_SIGNIFICANT = 6.0  # standard deviations of the noise
_SHOULDER = 0.04  # the residual, as a fraction of the local height, that suggests another band


def point_noise(y: np.ndarray) -> float:
    """The standard deviation of uncorrelated noise, from the median third difference."""
    return float(np.median(np.abs(np.diff(y, 3))) / (0.6745 * np.sqrt(20)))


def correlated_noise(y: np.ndarray) -> tuple[float, int]:
    """The standard deviation of the noise, and about how many points it is correlated over.

    Instruments interpolate and smooth, which hides noise from the differences between neighbouring
    points. As the distance between the points grows, the differences due to noise level off at its
    true size, whereas those due to bands keep growing.
    """
    white = previous = point_noise(y)
    for lag in (2, 4, 8, 16, 32, 64):
        if len(y) < 25 * lag:
            break
        first = y[lag:] - y[:-lag]
        second = first[lag:] - first[:-lag]
        chunks = np.array_split(np.abs(second[lag:] - second[:-lag]), 6)
        levels = np.sort([np.median(chunk) for chunk in chunks]) / (0.6745 * np.sqrt(20))
        if levels[1] < 1.25 * previous:
            if lag == 2:
                break
            # Crowded lines level off too. Unlike noise, they fill only some stretches of the
            # spectrum, and all point in the same direction.
            ripple = y - median_filter(y, 8 * lag + 1)
            low, high = np.quantile(ripple.clip(-3 * levels[1], 3 * levels[1]), [0.05, 0.95])
            lopsided = abs(high + low) > 0.3 * (high - low)
            if lopsided or levels[3] > 2 * levels[0]:
                break
            return 1.15 * max(levels[1], previous), lag // 2
        previous = levels[1]
    return white, 1


def _smoothed(y: np.ndarray, points: float) -> tuple[np.ndarray, float]:
    """``y`` smoothed over this many ``points``, and the factor by which that lowers white noise."""
    if points < 0.5:
        return y, 1.0
    return gaussian_filter1d(y, points, mode="nearest"), (2 * np.sqrt(np.pi) * points) ** -0.5


def maxima(
    x: np.ndarray, y: np.ndarray, noise: float, noise_points: float, threshold: float
) -> np.ndarray:
    """Bands at the maxima of ``y`` (which spans 0 to 1), the most prominent first.

    Noisy data are searched again at coarser scales, where broad, weak bands stand out.
    ``noise`` and ``noise_points`` are the results of ``correlated_noise``.
    """
    index = np.arange(len(x))
    found = np.empty((0, 4))  # position, height, width, prominence
    for points in (0, 2, 6, 18):
        smooth, damping = _smoothed(y, points)
        floor = (_SIGNIFICANT + 2) * noise * min(1.0, damping * np.sqrt(noise_points))
        at, shape = find_peaks(smooth, prominence=max(threshold, floor))
        sides = np.interp(peak_widths(smooth, at)[2:], index, x)
        # A neighbouring band widens only one side, so the narrower side limits the width.
        width = np.minimum(sides[1] - sides[0], 3 * np.abs(sides - x[at]).min(axis=0))
        new = np.column_stack([x[at], smooth[at], width, shape["prominences"]])
        apart = np.abs(new[:, :1] - found[:, 0]) > np.maximum(new[:, 2:3], found[:, 2]) / 2
        found = np.vstack([found, new[apart.all(axis=1)]])
        if floor <= threshold:
            break
    position, height, width, prominence = found[np.argsort(-found[:, 3], kind="stable")].T
    return voigt.guess(position, np.minimum(height, 2 * prominence), width)


def add_shoulders(
    x: np.ndarray,
    start: voigt.Fit,
    noise: float,
    floor: np.ndarray,
    narrowest: float,
    most: int,
    parts: np.ndarray | None = None,
) -> np.ndarray:
    """Add bands where the residual exceeds ``floor`` and the noise, while they improve the fit.

    Each trial refits only the neighbouring bands, in their range of the spectrum. If the spectra
    ``parts`` of replicas or blocks are given, the feature that a new band explains must recur among
    them.
    """
    bands, residual = start.bands, start.residual.copy()
    y = residual + voigt.total(x, bands)
    points = float(np.median(voigt.widths(bands)) / np.median(np.diff(x)) / 10)
    untried = np.ones(len(x), bool)
    for _ in range(most):
        smooth, damping = _smoothed(residual, points)
        # A band that hides another is distorted to cover it, and leaves only a small residual.
        enough = np.maximum(floor, (_SIGNIFICANT - 2) * noise * damping)
        excess = np.where(untried & (smooth > enough), smooth, 0)
        if len(bands) >= most or not excess.any():
            break
        i, width = int(excess.argmax()), voigt.widths(bands)
        distance = np.abs(bands[:, 1] - x[i]) / width
        host = int(distance.argmin())
        near = distance <= max(2.5, distance[host])
        part = np.abs(x - x[i]) <= (np.abs(bands[:, 1] - x[i]) + 2 * width)[near].max()
        trial = None
        if distance[host] < 2.5 and part.sum() > 8 * (near.sum() + 1):
            target = residual[part] + voigt.total(x[part], bands[near])
            extra = voigt.guess(x[[i]], 2 * smooth[[i]], 0.7 * width[[host]])
            trial = voigt.fit(
                x[part], target, np.vstack([bands[near], extra]), 0, narrowest, tolerance=1e-3
            )
        misfit = smooth[i] / (abs(y[i]) + 1e-12)
        if (
            trial
            and _have_distinct_centres(trial.bands)
            and _improves_enough(residual[part], trial.residual, noise, misfit)
            and (parts is None or is_reproducible(residual[part] - trial.residual, parts[:, part]))
        ):
            bands = np.vstack([bands[~near], trial.bands])
            residual = y - voigt.total(x, bands)
        else:
            untried &= np.abs(x - x[i]) > width[host] / 2
    return bands


def _have_distinct_centres(bands: np.ndarray) -> bool:
    """Whether the bands have distinct centres. Two with one centre only reshape a single band."""
    bands = bands[np.argsort(bands[:, 1])]
    width = voigt.widths(bands)
    return bool((np.diff(bands[:, 1]) > 0.25 * np.minimum(width[1:], width[:-1])).all())


def _improves_enough(before: np.ndarray, after: np.ndarray, noise: float, misfit: float) -> bool:
    """Whether one more band explains enough of the residual.

    A small residual usually means that a band is not quite a Voigt profile. A new band is then
    accepted only if it removes nearly all of that residual.
    """
    gain = before @ before - after @ after
    unexplained = before @ before - len(before) * noise**2
    share = 0.5 if misfit > _SHOULDER else 0.85
    return bool(gain > max(share * unexplained, (_SIGNIFICANT * noise) ** 2))
