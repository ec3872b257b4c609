"""The isotherm of one pore, by following each of its stable states through the chemical potential.

The adsorption branch stays in a state until that state becomes unstable, and then falls into the
next. Each new state is also followed back, to the point at which it has the same grand potential as
the earlier ones. The equilibrium branch takes the state of the lowest grand potential.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from ..functionals.base import Functional
from ..properties.bulk import Coexistence
from ..solver.minimiser import ConvergenceError
from .newton import Calculation, Newton, Profile
from .radial import RadialGrid
from .walls import Pore

_LONGEST_STEP = 1.5  # in mu / T
_MISS = 0.02  # the relative error of the predicted loading that a step aims at
_JUMP = 0.06  # a larger error than this means another state
_SHORTEST_STEP = 0.01  # as a fraction of the distance from saturation
_LAYER = 0.8  # the thickness of an adsorbed layer
_DILUTE = 1e-3  # the peak density up to which Henry's law holds
_HOLLOW = 0.2  # a pore whose middle is less dense than this holds only a film
_MOST_STATES = 500


@dataclass(frozen=True)
class Step:
    """A converged state, with the derivatives of its level and of ln N with respect to mu / T."""

    profile: Profile
    tangent: np.ndarray
    growth: float


@dataclass
class Stretch:
    """States that pass smoothly into one another, in the order of rising mu."""

    steps: list[Step] = field(default_factory=list)

    @property
    def mus(self) -> np.ndarray:
        return np.array([step.profile.mu for step in self.steps])

    def at(self, mus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loading and the grand potential, which is inf where this state does not exist."""
        known = self.mus
        if len(known) < 2:
            return np.full(len(mus), self.steps[0].profile.particles), np.full(len(mus), np.inf)
        counts, energies, growths = np.array(
            [(s.profile.particles, s.profile.grand_potential, s.growth) for s in self.steps]
        ).T
        # Limiting the slopes keeps the curve monotonic, where they diverge at a spinodal.
        secants = np.pad(np.diff(np.log(counts)) / np.diff(known), 1, "edge").clip(0)
        growths = growths.clip(0, 3 * np.minimum(secants[1:], secants[:-1]))
        within = mus.clip(known[0], known[-1])
        loading = np.exp(CubicHermiteSpline(known, np.log(counts), growths)(within))
        energy = CubicHermiteSpline(known, energies, -counts)(within)
        return loading, np.where(abs(within - mus) < 1e-9, energy, np.inf)


class Tracer:
    """Follows the states of one ``pore`` from an ideal gas up to the ``highest`` p / p0."""

    def __init__(self, fluid: Functional, pore: Pore, phases: Coexistence, highest: float) -> None:
        self.grid, self.phases = RadialGrid(fluid, pore, phases.temperature), phases
        self.newton = Newton(self.grid)
        self.saturation = phases.chemical_potential / phases.temperature
        self.top = self.saturation + math.log(highest)
        self.stretches: list[Stretch] = []
        self.ends: list[float] = []  # the mu / T at which adsorption leaves each stretch

    def trace(self) -> Calculation["Tracer"]:
        mu = min(math.log(_DILUTE) + self.grid.external.min(), self.saturation - 5)
        step = yield from self._solved(mu, mu * self.grid.constant, 100)
        while step is not None and sum(len(each.steps) for each in self.stretches) < _MOST_STATES:
            self.stretches.append(stretch := Stretch([step]))
            if self.ends:
                yield from self._follow(stretch, -1)
            yield from self._follow(stretch, 1)
            last = stretch.steps[-1].profile
            self.ends.append(last.mu)
            if last.mu < self.top:
                step = yield from self._fallen(last)
                continue
            core = self.grid.fine < 1
            if last.amounts[core].sum() < _HOLLOW * self.grid.fine_weights[core].sum():
                step = yield from self._filled(last.mu, last)
                if step is None:
                    break
                if step.profile.particles > (1 + _JUMP) * last.particles:
                    self.stretches.append(Stretch([step]))
                    yield from self._follow(self.stretches[-1], -1)
            return self
        raise ConvergenceError("the functional found no equilibrium")

    def loadings(self, mus: np.ndarray) -> np.ndarray:
        """The particles on the adsorption and the equilibrium branch, as (2, ``mus``)."""
        lowest = self.stretches[0].mus[0]
        within = mus.clip(lowest, self.top)
        counts, energies = np.stack([each.at(within) for each in self.stretches], axis=1)
        rising = np.searchsorted(self.ends, within - 1e-9)
        # In the short step that follows the end of a stretch, the next one is the only state.
        stable = np.where(np.isfinite(energies).any(0), energies.argmin(0), rising)
        chosen = np.take_along_axis(counts, np.stack([rising, stable]), 0)
        return np.asarray(chosen * np.exp(np.minimum(mus - lowest, 0)))

    def _solved(
        self, mu: float, level: np.ndarray, iterations: int, most: float = np.inf
    ) -> Calculation[Step | None]:
        profile = yield from self.newton.minimise(mu, level, iterations, most)
        if profile is None:
            return None
        tangent = self.newton.response(profile, self.grid.constant)
        growth = profile.amounts @ self.grid.modes @ tangent / profile.particles
        return Step(profile, tangent, growth)

    def _shortest(self, mu: float) -> float:
        return _SHORTEST_STEP * (self.saturation - mu + 0.05)

    def _follow(self, stretch: Stretch, direction: int) -> Calculation[None]:
        """Extend the ``stretch`` until it ends, or on the way down is no longer the most stable."""
        length, barrier = _LONGEST_STEP, direction * np.inf
        while True:
            step = stretch.steps[-(direction > 0)]
            last, shortest = step.profile, self._shortest(step.profile.mu)
            if last.mu >= self.top if direction > 0 else self._is_metastable(last):
                return
            if abs(barrier - last.mu) < 1.01 * shortest:  # try again from close by
                barrier, length = direction * np.inf, shortest
            reach = 0.4 * (self.saturation - last.mu) + (0.01 if direction > 0 else 0.1)
            # Henry's law holds while d ln N / d(mu / T) is 1, and then a long step is safe.
            gentle = 1.0 if 1 <= step.growth < 1.15 else 0.3 / max(step.growth, 1e-3)
            length = max(min(length, reach, gentle, abs(barrier - last.mu) / 2), shortest)
            mu = min(last.mu + direction * length, self.top)
            expected = last.particles * math.exp(min(step.growth * (mu - last.mu), 3))
            guess = last.level + (mu - last.mu) * step.tangent
            found = yield from self._solved(mu, guess, 12, (1 + 2 * _JUMP) * expected)
            miss = abs(math.log(found.profile.particles / expected)) if found else np.inf
            if found and miss < _JUMP:
                stretch.steps.insert(len(stretch.steps) * (direction > 0), found)
                if miss < _MISS / 2 and step.growth > found.growth / 1.3:  # no spinodal is near
                    barrier = direction * np.inf
                length = min(length * min(math.sqrt(_MISS / (miss + 1e-9)), 2), _LONGEST_STEP)
            elif length <= shortest:
                return
            else:
                barrier = mu

    def _is_metastable(self, state: Profile) -> bool:
        """Whether an earlier stretch has a lower grand potential at this state's mu."""
        energies = [each.at(np.array([state.mu]))[1][0] for each in self.stretches[:-1]]
        return min(energies) < state.grand_potential or state.mu < self.stretches[0].mus[0]

    def _fallen(self, last: Profile) -> Calculation[Step | None]:
        """The state just past the end of a stretch: with one more layer, or else a full pore."""
        mu = min(last.mu + self._shortest(last.mu), self.top)
        pore = self.grid.pore
        layer = _LAYER * pore.dimensions * pore.volume / pore.inner_radius
        most = last.particles + 1.5 * layer * self.phases.liquid_density
        found = yield from self._solved(mu, last.level, 200, most)
        return found or (yield from self._filled(mu, last))

    def _filled(self, mu: float, film: Profile) -> Calculation[Step | None]:
        """The state that is reached when liquid is poured into the empty core of a ``film``."""
        grid, liquid = self.grid, self.phases.liquid_density
        density = film.amounts / grid.fine_weights
        core = grid.fine < grid.fine[density > min(liquid, density.max() / 2)].min() - 0.3
        wanted = np.where(core, math.log(liquid) + grid.external, grid.modes @ film.level)
        change = (grid.fine_weights * (wanted - grid.modes @ film.level)) @ grid.modes
        return (yield from self._solved(mu, film.level + change, 300))
