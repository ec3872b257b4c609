"""Burg's maximum-entropy model of a time series, with the order set by final prediction error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from .correlation import lag_products
from .series import as_array

MAX_ORDER = 20_000
# White noise of this relative power keeps the recursion stable on noise-free data.
_NOISE_FLOOR = 1e-11
_PATIENCE = 200


@dataclass(frozen=True)
class Autoregression:
    """The model sum_j coefficients[j] x(t - j) = noise, with coefficients[0] = 1."""

    coefficients: np.ndarray  # (order + 1,)
    noise_variance: float  # summed over channels
    covariance: np.ndarray  # the model's <x(0) . x(lag)> for lag = 0 ... order

    @property
    def order(self) -> int:
        return len(self.coefficients) - 1

    def autocorrelation(self, lags: int) -> np.ndarray:
        """The autocorrelation, continued past the data by the model's own recursion."""
        from scipy.signal import lfilter  # slow to import, and only this method needs it

        a = self.coefficients
        drive = np.zeros(max(lags, len(a)))
        drive[: len(a)] = np.convolve(a, self.covariance)[: len(a)]
        # A constant far below rounding keeps the decaying tail off slow subnormal numbers.
        return lfilter([1.0], a, drive + 1e-100 * self.covariance[0])[:lags]

    def power(self, size: int) -> np.ndarray:
        """The two-sided power per unit frequency, at ``numpy.fft.rfftfreq(size)``."""
        if size <= self.order:
            raise ValueError(f"size must exceed the order, {self.order}; got {size}")
        return self.noise_variance / np.abs(fft.rfft(self.coefficients, size)) ** 2


def thin(signal: np.ndarray, band: float) -> tuple[np.ndarray, int]:
    """Low-pass ``signal`` and keep every n-th sample, leaving ``band`` (cycles a sample) as it is.

    MD samples far faster than anything vibrates. Left so, a model spends its coefficients on
    the empty range, and final prediction error stops it before it has resolved the bands.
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

    Sharing the model makes it independent of how the axes are turned. Without ``order``, it
    minimises Akaike's final prediction error P_m (N + m + 1) / (N - m - 1); the search ends
    once doubling the order, and 200 more, has brought no gain.

    The prediction errors are never formed. Their summed squares are a' R a, where R is the
    matrix of lag products less its end terms, and g = R a is updated from order to order
    (K. Vos's fast form of the recursion): O(N log N + order^2) in place of O(N order).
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
    variance = c[0] / n
    covariance = np.zeros(limit + 1)
    covariance[0] = variance
    best = Autoregression(np.ones(1), variance, covariance[:1])
    if variance == 0:
        return best
    least_error = variance * (n + 1) / (n - 1)

    head, tail = x[: limit + 2].copy(), x[: -limit - 3 : -1].copy()
    head_reversed, tail_reversed = head[::-1].copy(), tail[::-1].copy()
    a, g = np.zeros(limit + 2), np.zeros(limit + 2)
    a[0] = 1
    g[:2] = 2 * c[0] * (1 + _NOISE_FLOOR) - head[0] @ head[0] - tail[0] @ tail[0], 2 * c[1]
    r = np.zeros(limit + 2)  # the last row of R, filled from the right
    r[-1] = 2 * c[1]
    for m in range(1, limit + 1):
        am, gm = a[: m + 1], g[: m + 1]
        energy, cross = am @ gm, am @ gm[::-1]
        if not abs(cross) < energy:  # nothing above rounding is left to predict
            break
        k = -cross / energy
        am += k * am[::-1]
        covariance[m] = -am[1:] @ covariance[m - 1 :: -1]
        variance *= 1 - k * k
        error = variance * (n + m + 1) / (n - m - 1)
        if order or error < least_error:
            least_error, best = error, Autoregression(am.copy(), variance, covariance[: m + 1])
        elif m > 2 * best.order + _PATIENCE:
            break
        r[-m:] -= head[:m] @ head[m] + tail[:m] @ tail[m]
        r[-m - 1] = 2 * c[m + 1]
        first, last = head_reversed[-m - 1 :], tail_reversed[-m - 1 :]
        gm += k * gm[::-1] - first @ (am @ first) - last @ (am @ last)
        g[m + 1] = r[-m - 1 :] @ am
    return best
