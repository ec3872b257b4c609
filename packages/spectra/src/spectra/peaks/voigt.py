"""Least-squares fits of a sum of Voigt profiles on a polynomial baseline.

A band is a row (area, position, sigma^2, gamma): the Gaussian's variance and the Lorentzian's
half width. With the variance as the parameter, no derivative vanishes for a pure Lorentzian.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares
from scipy.special import wofz

from ..units import GAUSSIAN_FWHM


def profiles(x: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Each band's derivatives with respect to its parameters: (band, 4, x).

    The first derivative, with respect to the area, is the band's normalised shape.
    """
    area, position, variance, gamma = bands.T[:, :, None]
    s = np.sqrt(2 * variance)
    z = (x - position + 1j * gamma) / s
    w = wofz(z)
    slope = 2j / np.sqrt(np.pi) - 2 * z * w
    curvature = -2 * (w + z * slope)
    if (far := np.abs(z) > 300).any():  # the recurrence loses its digits there, by cancellation
        curvature[far] = 2j / np.sqrt(np.pi) / z[far] ** 3
    parts = [w.real, -area * slope.real / s, area * curvature.real / (2 * s**2)]
    parts.append(-area * slope.imag / s)
    return np.stack(parts, axis=1) / (s * np.sqrt(np.pi))[:, None]


def total(x: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The sum of the bands at ``x``."""
    return bands[:, 0] @ profiles(x, bands)[:, 0]


def widths(bands: np.ndarray) -> np.ndarray:
    """Full widths at half maximum, by Olivero and Longbothum's formula (good to 0.02%)."""
    lorentzian = 2 * bands[:, 3]
    return 0.5346 * lorentzian + np.sqrt(0.2166 * lorentzian**2 + GAUSSIAN_FWHM**2 * bands[:, 2])


def heights(bands: np.ndarray) -> np.ndarray:
    """The value of each band at its own centre."""
    s = np.sqrt(2 * bands[:, 2])
    return bands[:, 0] * wofz(1j * bands[:, 3] / s).real / (s * np.sqrt(np.pi))


def guess(position: np.ndarray, height: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Mostly Gaussian bands of about these sizes."""
    return np.column_stack(
        [1.2 * height * width, position, (0.85 * width / GAUSSIAN_FWHM) ** 2, 0.12 * width]
    )


@dataclass(frozen=True)
class Fit:
    bands: np.ndarray  # (band, 4)
    baseline: np.ndarray  # (x,)
    residual: np.ndarray  # (x,): data minus model
    jacobian: np.ndarray  # (x, 4 * band + baseline terms)


def fit(
    x: np.ndarray,
    y: np.ndarray,
    bands: np.ndarray,
    terms: int,
    narrowest: float = 0.0,
    tolerance: float = 1e-4,
) -> Fit:
    """Refine ``bands``, with a baseline of ``terms`` coefficients. ``y`` should be of order 1.

    A band may move by at most two widths and widen at most fivefold, so that it cannot turn into a
    baseline. The Gaussian part of a band cannot get narrower than ``narrowest``.
    """
    basis = np.vander((x - x.mean()) / np.ptp(x), terms)
    size, width, zero = bands.size, widths(bands), np.zeros(len(bands))
    least = (np.maximum(0.01 * width, narrowest) / GAUSSIAN_FWHM) ** 2
    left, right = (np.clip(bands[:, 1] + side * width, x[0], x[-1]) for side in (-2, 2))
    most = np.maximum((5 * width / GAUSSIAN_FWHM) ** 2, 2 * least)
    low = np.append(np.column_stack([zero, left - 1e-9, least, zero]), [-np.inf] * terms)
    high = np.append(np.column_stack([zero + np.inf, right, most, 2.5 * width]), [np.inf] * terms)
    scale = np.append(np.column_stack([width, width, width**2 / 4, width]), [1.0] * terms)

    @lru_cache(maxsize=1)
    def evaluate(key: bytes) -> tuple[np.ndarray, np.ndarray]:
        p = np.frombuffer(key)
        parts = profiles(x, p[:size].reshape(-1, 4))
        model = p[:size:4] @ parts[:, 0] + basis @ p[size:]
        return model - y, np.hstack([parts.reshape(size, len(x)).T, basis])

    start = np.append(bands, np.linalg.lstsq(basis, y - total(x, bands))[0]).clip(low, high)
    if start.size:
        start = least_squares(
            lambda p: evaluate(p.tobytes())[0],
            start,
            lambda p: evaluate(p.tobytes())[1],
            (low, high),
            x_scale=scale,
            ftol=tolerance,
            xtol=1e-7,
            gtol=1e-10,
            max_nfev=60,
        ).x
    misfit, jacobian = evaluate(start.tobytes())
    return Fit(start[:size].reshape(-1, 4), basis @ start[size:], -misfit, jacobian)
