"""Autocorrelation by fast Fourier transform, of a whole series or of windowed segments."""

import numpy as np
from scipy import fft

from ..units import LIGHT_SPEED

# The coefficients a_k of each window sum_k a_k cos(2 pi k u), for u in (-1/2, 1/2). The default
# window, "gaussian", and "tukey" are not of this form.
_COSINE_WINDOWS = {
    "hann": (0.5, 0.5),
    "hamming": (0.54, 0.46),
    "blackman": (0.42, 0.5, 0.08),
    "rectangular": (1.0,),
}
_TUKEY_RAMP = 0.15  # the share of the length over which each end fades
_BATCH = 2**19  # numbers transformed at once, to stay in the cache


def taper(window: str, length: int) -> np.ndarray:
    """The weights of a window, with squares that sum to one."""
    u = (np.arange(length) + 0.5) / length - 0.5
    if window == "gaussian":
        weights = np.exp(-0.5 * (u / 0.175) ** 2)
    elif window == "tukey":
        weights = np.sin(np.pi / 2 * np.minimum((0.5 - abs(u)) / _TUKEY_RAMP, 1)) ** 2
    elif window in _COSINE_WINDOWS:
        terms = np.array(_COSINE_WINDOWS[window])
        weights = terms @ np.cos(2 * np.pi * np.outer(np.arange(len(terms)), u))
    else:
        names = ", ".join(["gaussian", "tukey", *_COSINE_WINDOWS])
        raise ValueError(f"window must be {names}; got {window!r}")
    return weights / np.linalg.norm(weights)


def line_width(window: str, duration: float) -> float:
    """The full width at half maximum, in cm^-1, of a pure tone seen for ``duration`` fs."""
    padding = 128
    line = np.abs(fft.rfft(taper(window, 128), 128 * padding)[: padding + 1]) ** 2
    half = np.interp(-0.5, -line / line[0], np.arange(padding + 1) / padding)
    return float(2 * half / (LIGHT_SPEED * duration))


def lag_products(rows: np.ndarray, lags: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """sum_t y(t) y(t + lag), with y = weights * row, added up over ``rows`` (n, time)."""
    size = fft.next_fast_len(rows.shape[1] + lags, real=True)
    power = np.zeros(2 * (size // 2 + 1))
    count = max(1, _BATCH // size)
    for first in range(0, len(rows), count):
        batch = np.multiply(rows[first : first + count], weights, order="C")
        parts = fft.rfft(batch, size).view(float)
        power += np.einsum("ij,ij->j", parts, parts)
    return fft.irfft(power[::2] + power[1::2], size)[:lags]


def segment_count(samples: int, length: int) -> int:
    """How many segments of ``length`` cover a series, if they overlap by 60% or more."""
    return 1 + int(np.ceil(2.5 * (samples - length) / length))


def windowed_autocorrelation(
    signal: np.ndarray, weights: np.ndarray, blocks: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The mean autocorrelation of overlapping segments of ``signal`` (time, channel).

    Channels are summed. Windowing the data, not the lags, keeps the spectrum non-negative.
    The second result holds the means of up to ``blocks`` groups of successive segments.
    """
    length = len(weights)
    count = segment_count(len(signal), length)
    starts = np.linspace(0, len(signal) - length, count).round().astype(int)
    segments = np.lib.stride_tricks.sliding_window_view(signal, length, axis=0)
    groups = np.array_split(starts, min(blocks, count))
    sums = np.zeros((len(groups), length))
    for total, group in zip(sums, groups, strict=True):
        batches = min(len(group), 1 + len(group) * segments[0].size // (4 * _BATCH))
        for batch in np.array_split(group, batches):
            total += lag_products(segments[batch].reshape(-1, length), length, weights)
    return sums.sum(axis=0) / count, sums / [[len(group)] for group in groups]


def mean_and_error(each: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean over replicas (the first axis), and its standard error if there are several."""
    error = each.std(axis=0, ddof=1) / np.sqrt(len(each)) if len(each) > 1 else None
    return each.mean(axis=0), error
