"""The stable states along an isotherm, and every first-order transition between them."""

import logging
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter

import numpy as np

from cace_grid import correlate

from ..functionals.on_grid import GridFunctional
from ..solver.solution import Solution
from ..solver.splicing import DISTINCT, contrast
from .failures import Failure, attempt

_RESOLUTION = 2e-3  # in mu / T; transitions that lie closer together count as one
_LEAST_JUMP = 2 * DISTINCT
_WIDE = 0.5  # in mu / T; a wider step can hide a jump behind the growth of an ideal gas


class Transitions:
    """Finds stable states and transitions along a path on which no species' mu falls.

    ``solve_from(mu, states)`` must return the lowest minimum that is reached from ``states`` at mu,
    and the lowest of all if there are no states. A position on the path is measured by its level,
    the mean of the species' chemical potentials.
    """

    def __init__(
        self,
        model: GridFunctional,
        solve_from: Callable[[np.ndarray, Sequence[Solution]], Solution],
    ) -> None:
        self.model, self.solve_from = model, solve_from

    def stable_states(self, pairs: Sequence[tuple[Solution, Solution]]) -> list[Solution | Failure]:
        """The equilibrium for each pair of an adsorption and a desorption state, at rising mu.

        With a pure fluid, pores only fill as mu rises. So a run of states without a jump is stable
        if both its ends are, and only the states beside a jump need the search for partly filled
        solids. In a mixture one species can displace another, so every state needs the search.
        """
        stable = [min(pair, key=attrgetter("grand_potential")) for pair in pairs]
        if self.model.functional.species > 1:
            return [attempt(self._lowest, state) for state in stable]
        settled = {row for row, (up, down) in enumerate(pairs) if up is down}
        waiting = {0, len(pairs) - 1} if pairs else set()
        steps = set(range(len(pairs) - 1))
        failures: dict[int, Failure] = {}
        while True:
            for step in steps:
                if not {step, step + 1} <= settled and self._may_jump(*stable[step : step + 2]):
                    waiting |= {step, step + 1}
            if not (waiting := waiting - settled):
                return [failures.get(row, state) for row, state in enumerate(stable)]
            for row in waiting:
                found = attempt(self.solve_from, stable[row].chemical_potential, pairs[row])
                if isinstance(found, Failure):
                    failures[row] = found
                elif self.differ(found, stable[row]):
                    stable[row] = found
            settled |= waiting
            steps = {s for row in waiting for s in (row - 1, row) if 0 <= s < len(pairs) - 1}

    def _lowest(self, state: Solution) -> Solution:
        found = self.solve_from(state.chemical_potential, [])
        is_lower = found.grand_potential < state.grand_potential
        return found if is_lower and self.differ(found, state) else state

    def along(self, stable: Sequence[Solution | Failure]) -> list[np.ndarray]:
        """The chemical potentials at which the equilibrium jumps, in rising order."""
        found: list[np.ndarray] = []
        solved = [row for row in enumerate(stable, 1) if isinstance(row[1], Solution)]
        for (first, below), (second, above) in pairwise(solved):
            if isinstance(crossings := attempt(self._between, below, above), Failure):
                logging.getLogger("cdft").warning(
                    "cdft: a transition between points %d and %d may be missing, since a state "
                    "between them has no result: add points there to see why",
                    *(first, second),
                )
            else:
                found += crossings
        gap = _RESOLUTION * self.model.temperature
        found.sort(key=np.mean)
        steps = np.diff([mu.mean() for mu in found], prepend=-np.inf)
        return [mu for mu, step in zip(found, steps, strict=True) if step > gap]

    def _between(self, below: Solution, above: Solution) -> list[np.ndarray]:
        """Find the transitions between two states, by splitting at each predicted crossing."""
        if not self._may_jump(below, above):
            return []
        start, resolution = below.chemical_potential, _RESOLUTION * self.model.temperature
        width = float((above.chemical_potential - start).mean())
        direction = (above.chemical_potential - start) / width
        distance = _distance_to_crossing(below, above, direction)
        if width < resolution:
            return [start + direction * min(max(distance, 0), width)]
        mu = start + direction * min(max(distance, resolution / 4), width - resolution / 4)
        emptier, fuller = self.solve_from(mu, [below]), self.solve_from(mu, [above])
        if not self.differ(emptier, fuller):
            return self._between(below, emptier) + self._between(emptier, above)
        best = self.solve_from(mu, [emptier, fuller])
        remaining = _distance_to_crossing(emptier, fuller, direction)
        is_third = self.differ(best, emptier) and self.differ(best, fuller)
        if is_third or abs(remaining) > resolution:
            return self._between(below, best) + self._between(best, above)
        crossing = mu + direction * remaining
        return [*self._between(below, emptier), crossing, *self._between(fuller, above)]

    def differ(self, first: Solution, second: Solution) -> bool:
        densities = first.density, second.density
        return float(contrast(*densities, self.model).max()) > DISTINCT

    def _may_jump(self, below: Solution, above: Solution) -> bool:
        """Whether some species' density rises markedly, and faster than that of an ideal gas."""
        steps = (above.chemical_potential - below.chemical_potential) / self.model.temperature
        if not (above.particles - below.particles) @ steps > 0:
            return False
        smooth = (correlate(each.density, self.model.blur) for each in (below, above))
        for step, before, after in zip(steps.tolist(), *smooth, strict=True):
            steep = (after > before * np.exp(min(step, _WIDE))) | (step > _WIDE)
            if (steep & (after > before + _LEAST_JUMP)).any():
                return True
        return False


def _distance_to_crossing(first: Solution, second: Solution, direction: np.ndarray) -> float:
    """How far from ``first`` along ``direction`` the grand potentials meet, by dOmega/dmu = -N."""
    rise = second.grand_potential - first.grand_potential
    rise += second.particles @ (second.chemical_potential - first.chemical_potential)
    return float(rise / ((second.particles - first.particles) @ direction or 1e-30))
