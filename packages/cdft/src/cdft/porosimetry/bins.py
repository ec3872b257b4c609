"""From the isotherms of a few pore widths to their means over narrow bins of width."""

import numpy as np

_SAMPLES = 5  # of the width within a bin
_SLANT = 0.3  # see `bin_means`
_POINTS = 4000


def pressure_scale(relative: np.ndarray) -> np.ndarray:
    """-ln(-ln(p / p0)). By Kelvin's equation, pores fill at about ln(width) plus a constant."""
    return np.asarray(-np.log(-np.log(relative)))


def bin_means(
    widths: np.ndarray, scale: np.ndarray, loadings: np.ndarray, full: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """The mean loading (bins, pressures) in ``bins`` whose logarithms are evenly spaced.

    ``loadings`` (widths, pressures) is given on the `pressure_scale`, and ``full`` is that of each
    full pore. A plain mean of two isotherms would have two steps where the pore between them has
    one. So the curves are interpolated along slanted lines: a steep part then moves in pressure,
    and a flat part in loading.
    """
    # A pore that has not filled by the highest pressure does so just beyond it.
    beyond = np.append(scale, scale[-1] + np.array([0.3, 0.31]))
    shares = np.maximum.accumulate(loadings / full[:, None], axis=1)
    shares = np.column_stack([shares, shares[:, -1], shares[:, -1].clip(1)])
    places = shares + _SLANT * beyond
    lines = np.linspace(places.min(), places.max(), _POINTS)
    curves = np.array([np.interp(lines, *curve) for curve in zip(places, shares, strict=True)])
    offsets = np.log(bins[1] / bins[0]) * ((np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5)
    wanted = np.log(bins)[:, None] + offsets
    indices = np.interp(wanted.ravel(), np.log(widths), np.arange(len(widths)))
    found = []
    for index in indices:
        left = min(int(index), len(widths) - 2)
        weights = np.array([left + 1 - index, index - left])
        share = weights @ curves[left : left + 2]
        own = np.interp(scale, (lines - share) / _SLANT, share)
        found.append(own * (weights @ full[left : left + 2]))
    return np.asarray(np.reshape(found, (len(bins), _SAMPLES, -1)).mean(1))
