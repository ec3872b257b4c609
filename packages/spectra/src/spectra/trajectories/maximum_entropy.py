"""Burg's maximum-entropy model of a time series, with the order set by final prediction error."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft
from scipy.linalg.blas import daxpy, ddot

from .correlation import lag_products
from .series import as_array

MAX_ORDER = 20_000
# White noise of this relative power keeps the recursion stable on noise-free data.
_NOISE_FLOOR = 1e-11
_PATIENCE = 100  # orders without improvement, beyond a further fifth, before the search ends


@dataclass(frozen=True)
class Autoregression:
    """The model sum_j coefficients[j] x(t - j) = noise, with coefficients[0] = 1."""

    reflections: np.ndarray  # (order,)
    coefficients: np.ndarray  # (order + 1,)
    noise_variance: float  # summed over channels
    variance: float  # of the series, summed over channels

    @property
    def order(self) -> int:
        return len(self.coefficients) - 1

    def autocorrelation(self, lags: int) -> np.ndarray:
        """The autocorrelation, continued past the data by the model's own recursion."""
        from scipy.signal import lfilter  # slow to import, and only this method needs it

        a, known = np.zeros((2, self.order + 1))
        a[0], known[0] = 1, self.variance
        for m, k in enumerate(self.reflections, 1):  # Levinson's recursion, run backwards
            a[: m + 1] += k * a[m::-1]
            known[m] = -a[m:0:-1] @ known[:m]
        drive = np.zeros(max(lags, len(a)))
        drive[: len(a)] = np.convolve(a, known)[: len(a)]
        # A constant far below rounding keeps the decaying tail off slow subnormal numbers.
        return lfilter([1.0], a, drive + 1e-100 * self.variance)[:lags]

    def power(self, size: int) -> np.ndarray:
        """The two-sided power per unit frequency, at ``numpy.fft.rfftfreq(size)``."""
        if size <= self.order:
            raise ValueError(f"size must exceed the order, {self.order}; got {size}")
        return self.noise_variance / np.abs(fft.rfft(self.coefficients, size)) ** 2


def downsample(signal: np.ndarray, band: float) -> tuple[np.ndarray, int]:
    """Low-pass filter and downsample ``signal``, and return it with the stride that was used.

    Frequencies up to ``band``, in cycles per sample, are unchanged. MD samples far faster than
    anything vibrates. Without downsampling, a model spends its coefficients on the empty range, and
    the final prediction error stops the search before the bands are resolved.
    """
    stride = int(1 / (3 * band))
    if stride < 2:
        return signal, 1
    half = int(2.2 / (1 / stride - 2 * band)) + 1  # Kaiser's length for 70 dB
    if len(signal) < 16 * half:
        return signal, 1
    kernel = np.sinc(np.arange(-half, half + 1) / stride) * np.kaiser(2 * half + 1, 6.8)
    windows = np.lib.stride_tricks.sliding_window_view(signal, len(kernel), axis=0)
    return windows[::stride] @ (kernel / kernel.sum()), stride


def burg(signal: Any, order: int | None = None) -> Autoregression:
    """Fit one autoregressive model to all channels of ``signal``, (time,) or (time, channel).

    This is Burg's method. One shared model makes the result independent of the axes' orientation.
    Without ``order``, the order m minimises Akaike's final prediction error,
    P_m (N + m + 1) / (N - m - 1). The search ends when a fifth more coefficients, plus another 100,
    have brought no improvement.
    """
    x = as_array(signal)
    if x.ndim not in (1, 2) or len(x) < 4 or not np.isfinite(x).all():
        raise ValueError("signal must be 4 or more finite samples, (time,) or (time, channel)")
    n = len(x)
    x = x.reshape(n, -1)
    most = min(n - 2, MAX_ORDER)
    if order is not None and (order != int(order) or not 1 <= order <= most):
        raise ValueError(f"order must be a whole number from 1 to {most} here, got {order}")
    limit = int(order or min(most, 2 * n / np.log(2 * n)))
    c = lag_products(x.T, limit + 2)
    if c[0] == 0:
        return Autoregression(np.zeros(0), np.ones(1), 0.0, 0.0)

    variance = c[0] / n
    least_error, best = variance * (n + 1) / (n - 1), (np.ones(1), variance)
    reflections = []
    for m, (k, a) in enumerate(_recursion(x, c, limit), 1):
        reflections.append(k)
        variance *= 1 - k * k
        error = variance * (n + m + 1) / (n - m - 1)
        if order or error < least_error:
            least_error, best = error, (a.copy(), variance)
        elif m > 1.2 * len(best[0]) + _PATIENCE:
            break
    a, variance = best
    return Autoregression(np.array(reflections[: len(a) - 1]), a, variance, c[0] / n)


def _recursion(x: np.ndarray, c: np.ndarray, limit: int) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the reflection coefficient and the filter of each order, from lag products ``c``.

    The prediction errors are never formed. Their summed squares are a' R a, where R is the
    matrix of lag products minus its end terms, and g = R a is updated from order to order
    (K. Vos's fast form of the recursion): O(N log N + order^2) in place of O(N order).
    BLAS is called directly, since temporary arrays would otherwise take most of the time.
    """
    size = limit + 2
    ends = np.hstack([x[:size], x[: -size - 1 : -1]]).T.copy()  # the first and the last samples
    pairs = [(end, end[::-1].copy()) for end in ends]
    a, g, r = np.zeros((3, size))  # r is the last row of R, filled from the right
    a[0] = 1
    g[0] = 2 * c[0] * (1 + _NOISE_FLOOR) - ends[:, 0] @ ends[:, 0]
    g[1] = r[-1] = 2 * c[1]
    for m in range(1, limit + 1):
        am, gm, mirrored = a[: m + 1], g[: m + 1], g[m::-1].copy()
        energy, cross = ddot(am, gm), ddot(am, mirrored)
        if not abs(cross) < energy:  # nothing above rounding is left to predict
            return
        k = -cross / energy
        daxpy(am[::-1].copy(), am, m + 1, k)
        yield k, am
        daxpy(mirrored, gm, m + 1, k)
        row = r[-m - 1 :]
        row[0] = 2 * c[m + 1]
        for end, reverse in pairs:
            daxpy(end, row[1:], m, -end[m])
            lost = reverse[-m - 1 :]
            daxpy(lost, gm, m + 1, -ddot(lost, am))
        g[m + 1] = ddot(row, am)
