"""Ideal adsorbed solution theory (IAST): a mixture's loadings from the pure gases' isotherms.

A. L. Myers and J. M. Prausnitz, AIChE J. 11, 121 (1965). A level here is the logarithm of a gas's
activity per cell, so that real gases enter by their fugacities.
"""

from collections.abc import Callable, Sequence

import numpy as np

_STEP, _MORE, _MOST = 0.6, 3, 90  # between levels; and how many are added at a time, and at most
_FINE = 0.01


class PureIsotherm:
    """One gas's isotherm, which is computed only as far as it is needed.

    ``loadings`` gives the particles in a cell at rising levels. Below the level ``first`` they are
    taken from Henry's law, as ``henry`` times the activity.
    """

    def __init__(
        self, loadings: Callable[[np.ndarray], np.ndarray], henry: float, first: float
    ) -> None:
        self._loadings = loadings
        self.levels = first - np.array([200.0, 100.0, 6.0, 3.0])
        self._logarithms, self._next = np.log(henry) + self.levels, first
        self.is_complete = False

    def extend(self, level: float = -np.inf) -> None:
        """Add points up to ``level``, and a few at least. A point with no result is the end."""
        count = int(np.clip((level - self._next) / _STEP + 2, _MORE, _MOST))
        levels = self._next + _STEP * np.arange(count)
        logarithms = np.log(self._loadings(levels))
        good = np.isfinite(logarithms).cumprod().astype(bool)
        self.levels = np.append(self.levels, levels[good])
        self._logarithms = np.append(self._logarithms, logarithms[good])
        self._next = levels[-1] + _STEP
        self.is_complete = not good.all() or len(self.levels) > _MOST

    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The logarithm of the spreading pressure, the level, and the logarithm of the loading."""
        from scipy.interpolate import PchipInterpolator

        levels = np.arange(self.levels[0], self.levels[-1], _FINE)
        logarithms = PchipInterpolator(self.levels, self._logarithms)(levels)
        loadings = np.exp(logarithms)
        spreading = loadings[0] + _FINE * (loadings.cumsum() - (loadings + loadings[0]) / 2)
        return np.log(spreading), levels, logarithms


def ideal_solution(isotherms: Sequence[PureIsotherm], levels: np.ndarray) -> np.ndarray:
    """The particles in a cell, for ``levels`` (points, gases). NaN if an isotherm ends early."""
    for isotherm, level in zip(isotherms, np.nanmax(levels, axis=0), strict=True):
        isotherm.extend(level)
    while True:
        tables = [isotherm.table() for isotherm in isotherms]
        ends = [table[0][-1] for table in tables]
        spreading = np.arange(max(table[0][0] for table in tables), min(ends), _FINE)
        pure, loadings = (
            np.array([np.interp(spreading, t[0], t[n]) for t in tables]) for n in (1, 2)
        )
        # Raoult's law: the mole fractions in the pore, each activity over its pure one, sum to 1.
        with np.errstate(invalid="ignore"):  # a point that has no levels stays NaN
            sums = np.array([np.logaddexp.reduce(point[:, None] - pure) for point in levels])
        shortest = isotherms[int(np.argmin(ends))]
        if shortest.is_complete or not (sums[:, -1] > 0).any():
            break
        shortest.extend()
    found = np.full(levels.shape, np.nan)
    for row in np.flatnonzero(sums[:, -1] <= 0):
        own, logarithms = (
            np.array([np.interp(0, -sums[row], each) for each in rows]) for rows in (pure, loadings)
        )
        fractions = np.exp(levels[row] - own)
        found[row] = fractions / (fractions @ np.exp(-logarithms))
    return found
