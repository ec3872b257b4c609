"""Newton's method for the equilibrium on a `RadialGrid`, for many pores at a time.

Evaluating the functional costs about as much for one pore as for ten. So each calculation is a
generator, which yields the weighted densities that it needs evaluated, and `run_together` evaluates
those of all pores in one call.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import linalg

from ..functionals.base import Functional
from .radial import RadialGrid

Result = TypeVar("Result")
# It yields weighted densities (points, rows), and is sent phi and its slopes at those points.
Calculation = Generator[np.ndarray, tuple[np.ndarray, np.ndarray], Result]

_TOLERANCE = 4e-4  # of the density-weighted RMS imbalance of mu / T
_STALE = 0.03  # the change of a point's weighted densities after which its Hessian is renewed
_NUDGE = 1e-6
_WILD = 1e6  # only an overfilled trial has a larger second derivative of phi
_LONGEST_STEP = 1.0  # in the level u, where there is fluid
_FULLEST = 12.0  # the highest ln(rho) of a trial


def run_together(
    fluid: Functional, temperature: float, calculations: Sequence[Calculation[Result]]
) -> list[Result]:
    """Run the ``calculations`` to their ends, and return their results."""
    state = fluid.tensor([temperature]), fluid.spacing(fluid.spacings[0])
    results: dict[int, Result] = {}
    answers: dict = dict.fromkeys(range(len(calculations)))
    while True:
        requests = {}
        for index, answer in answers.items():
            try:
                requests[index] = calculations[index].send(answer)
            except StopIteration as end:
                results[index] = end.value
        if not requests:
            return [results[index] for index in range(len(calculations))]
        weighted = fluid.tensor(np.concatenate(list(requests.values())).T.copy())
        phi, slopes = (each.numpy(force=True).T for each in fluid.local_slopes(weighted, *state))
        cuts = np.cumsum([len(each) for each in requests.values()])[:-1]
        parts = zip(np.split(phi, cuts), np.split(slopes, cuts), strict=True)
        answers = dict(zip(requests, parts, strict=True))


@dataclass(frozen=True)
class Profile:
    """A trial density. The chemical and grand potentials are in units of T."""

    mu: float
    level: np.ndarray  # the coefficients of u
    amounts: np.ndarray  # the particles at each fine point
    weighted: np.ndarray  # (points, rows)
    slopes: np.ndarray  # d phi / d n
    imbalance: np.ndarray  # the coefficients of u - mu - c1
    grand_potential: float
    particles: float
    residual: float


class Newton:
    """Minimises the grand potential in one pore. The Hessian carries over between solves."""

    def __init__(self, grid: RadialGrid) -> None:
        self.grid = grid
        points, rows, modes = grid.weighting.shape
        self._flat = grid.weighting.reshape(-1, modes)
        self._known_at = np.full((points, rows), np.inf)
        self._hessians = np.zeros((points, rows, rows))
        self._coupling = np.zeros((modes, modes))  # -c2, between the modes

    def minimise(
        self, mu: float, level: np.ndarray, iterations: int, most: float = np.inf
    ) -> Calculation[Profile | None]:
        """The nearest minimum; or None, if that takes more ``iterations`` or ``most`` particles."""
        state, staleness = (yield from self._profile(mu, level)), _STALE
        for _ in range(iterations if state.particles < 2 * most else 0):
            if state.residual < _TOLERANCE:
                return state
            yield from self._renew_hessian(state, staleness)
            step = -self.response(state, state.imbalance)
            change = self.grid.modes @ step
            # An empty region may change freely, until it holds a share of the particles.
            room = _LONGEST_STEP + np.log1p(1e-3 * state.amounts.max() / state.amounts)
            step /= max((abs(change) / room).max(), 1)
            for attempt in range(8):
                trial = yield from self._profile(mu, state.level + step / 3**attempt)
                if trial.grand_potential <= state.grand_potential + 1e-12 * state.particles:
                    break
            else:
                if not staleness:
                    return None
                staleness = 0.0
                continue
            if trial.particles > most:
                return None
            progress = trial.residual / state.residual
            staleness = _STALE if progress < 0.4 else staleness / 10
            state = trial
        return None

    def response(self, state: Profile, push: np.ndarray) -> np.ndarray:
        """The change of u for this ``push`` on the local mu / T. It leads downhill off a saddle."""
        overlap = (self.grid.modes.T * state.amounts) @ self.grid.modes
        identity = np.eye(len(overlap))
        root = np.linalg.cholesky(overlap + 1e-11 * overlap.trace() * identity)
        coupled = self._coupling @ root
        hessian, source = identity + root.T @ coupled, root.T @ push
        try:
            factor = np.linalg.cholesky(hessian), True
            inner = linalg.cho_solve(factor, source, check_finite=False)
        except np.linalg.LinAlgError:  # treat each negative curvature as if it were positive
            values, vectors = np.linalg.eigh(hessian)
            negative = values.clip(max=-1e-6)
            gains = np.where(values > 0, 1 / values, (1 + 1 / negative) / (negative - 1))
            inner = vectors @ (gains * (source @ vectors))
        return np.asarray(push - coupled @ inner)

    def all_rows(self, weighted: np.ndarray) -> np.ndarray:
        """The weighted densities with the rows that symmetry cancels."""
        full = np.zeros((len(weighted), self.grid.row_count))
        full[:, self.grid.rows] = weighted
        return full

    def _profile(self, mu: float, level: np.ndarray) -> Calculation[Profile]:
        grid, u = self.grid, self.grid.modes @ level
        amounts = grid.fine_weights * np.exp((u - grid.external).clip(-200, _FULLEST))
        weighted = grid.weighting @ (amounts @ grid.modes)
        phi, slopes = yield self.all_rows(weighted)
        slopes, particles = slopes[:, grid.rows], amounts.sum()
        imbalance = level - mu * grid.constant
        imbalance += (grid.weights[:, None] * slopes).ravel() @ self._flat
        energy = amounts @ (u - 1 - mu) + grid.weights @ phi
        local = grid.modes @ imbalance
        heading = amounts * np.exp((-local).clip(0, 40))  # an empty region may be about to fill
        residual = np.sqrt(heading @ local**2 / heading.sum())
        return Profile(mu, level, amounts, weighted, slopes, imbalance, energy, particles, residual)

    def _renew_hessian(self, state: Profile, staleness: float) -> Calculation[None]:
        """Differentiate the slopes of phi, at the points that have changed since last time."""
        grid, rows = self.grid, len(self.grid.rows)
        stale = np.flatnonzero(abs(state.weighted - self._known_at).max(1) > staleness)
        if not len(stale):
            return
        nudged = state.weighted[stale, None] + _NUDGE * np.eye(rows)
        _, slopes = yield self.all_rows(nudged.reshape(-1, rows))
        hessians = (slopes[:, grid.rows].reshape(nudged.shape) - state.slopes[stale, None]) / _NUDGE
        hessians = (hessians + hessians.transpose(0, 2, 1)) / 2
        change = hessians - self._hessians[stale]
        is_wild = abs(self._hessians[stale]).max() > _WILD
        self._hessians[stale], self._known_at[stale] = hessians, state.weighted[stale]
        if is_wild:  # subtracting such a term would leave its rounding error behind
            stale, change, self._coupling = (
                np.arange(len(grid.weights)),
                self._hessians,
                0 * self._coupling,
            )
        weighting = grid.weighting[stale]
        weighted_change = change * grid.weights[stale, None, None]
        self._coupling += np.tensordot(weighting, weighted_change @ weighting, ((0, 1), (0, 1)))
