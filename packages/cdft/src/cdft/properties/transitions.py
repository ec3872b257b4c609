"""The stable states along an isotherm, and every first-order transition between them."""

import logging
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter

from ..functionals.on_grid import GridFunctional
from ..solver.equilibrium import Equilibrium
from ..solver.response import smoothed
from ..solver.splicing import DISTINCT, contrast
from .failures import Failure, attempt

_RESOLUTION = 2e-3  # in mu / T; transitions that lie closer together count as one
_LEAST_JUMP = 2 * DISTINCT
_WIDE = 0.5  # in mu / T; a wider step can hide a jump behind the growth of an ideal gas


class Transitions:
    """``solve_from(mu, states)`` must give the lowest state that the ``states`` lead to at mu."""

    def __init__(
        self,
        model: GridFunctional,
        solve_from: Callable[[float, Sequence[Equilibrium]], Equilibrium],
    ) -> None:
        self.model, self.solve_from = model, solve_from

    def stable_states(
        self, pairs: Sequence[tuple[Equilibrium, Equilibrium]]
    ) -> list[Equilibrium | Failure]:
        """The equilibrium for each pair of an adsorption and a desorption state, at rising mu.

        Pores only fill as mu rises. So a run of states without a jump is stable if both its ends
        are, and only the states beside a jump need the search for partly filled solids.
        """
        stable = [min(pair, key=attrgetter("grand_potential")) for pair in pairs]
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

    def along(self, stable: Sequence[Equilibrium | Failure]) -> list[float]:
        """The chemical potentials at which the equilibrium jumps, in rising order."""
        found: list[float] = []
        sound = [row for row in enumerate(stable, 1) if isinstance(row[1], Equilibrium)]
        for (first, below), (second, above) in pairwise(sound):
            if isinstance(crossings := attempt(self._between, below, above), Failure):
                logging.getLogger("cdft").warning(
                    "cdft: a transition between points %d and %d may be missing, since a state "
                    "between them has no result: add points there to see why",
                    *(first, second),
                )
            else:
                found += crossings
        gap = _RESOLUTION * self.model.temperature
        return [mu for before, mu in pairwise([-math.inf, *sorted(found)]) if mu - before > gap]

    def _between(self, below: Equilibrium, above: Equilibrium) -> list[float]:
        """Divide the interval where the two grand potentials would cross, until they do."""
        if not self._may_jump(below, above):
            return []
        low, high = below.chemical_potential, above.chemical_potential
        mu, resolution = _crossing(below, above), _RESOLUTION * self.model.temperature
        if high - low < resolution:
            return [min(max(mu, low), high)]
        mu = min(max(mu, low + resolution / 4), high - resolution / 4)
        emptier, fuller = self.solve_from(mu, [below]), self.solve_from(mu, [above])
        if not self.differ(emptier, fuller):
            return self._between(below, emptier) + self._between(emptier, above)
        best, crossing = self.solve_from(mu, [emptier, fuller]), _crossing(emptier, fuller)
        is_third = self.differ(best, emptier) and self.differ(best, fuller)
        if is_third or abs(crossing - mu) > resolution:
            return self._between(below, best) + self._between(best, above)
        return [*self._between(below, emptier), crossing, *self._between(fuller, above)]

    def differ(self, first: Equilibrium, second: Equilibrium) -> bool:
        densities = first.tensors.density, second.tensors.density
        return float(contrast(*densities, self.model).max()) > DISTINCT

    def _may_jump(self, below: Equilibrium, above: Equilibrium) -> bool:
        """Whether the density rises markedly somewhere, and faster than that of an ideal gas."""
        step = (above.chemical_potential - below.chemical_potential) / self.model.temperature
        before, after = (smoothed(each.tensors.density, self.model) for each in (below, above))
        steep = (after > before * math.exp(min(step, _WIDE))) | (step > _WIDE)
        return above.particles > below.particles and bool(
            (steep & (after > before + _LEAST_JUMP)).any()
        )


def _crossing(first: Equilibrium, second: Equilibrium) -> float:
    """The mu at which two grand potentials meet, by dOmega/dmu = -N."""
    rise = second.grand_potential - first.grand_potential
    rise += second.particles * (second.chemical_potential - first.chemical_potential)
    return float(first.chemical_potential + rise / (second.particles - first.particles or 1e-30))
