"""The search for the lowest of many minima, in a solid whose pores fill one by one."""

from operator import attrgetter

from .minimiser import ConvergenceError, History, minimise
from .problem import Problem, Start, State, Unknown
from .splicing import DISTINCT, Splice, contrast

# The tension of an interface in a pore is known only roughly, so a range of factors is tried.
_FACTORS = 0.4, 1.2, 4.0
TRIAL_TOLERANCE = 1e-3
_TRIAL_ITERATIONS = 300
_MOST_SPLICES = 200


class Search:
    """The minima of one ``problem`` found so far, and the ``iterations`` that they took."""

    def __init__(self, problem: Problem, tolerance: float, max_iterations: int) -> None:
        self.problem, self.tolerance, self.max_iterations = problem, tolerance, max_iterations
        self.minima: list[State] = []
        self.iterations = 0

    @property
    def best(self) -> State:
        return min(self.minima, key=attrgetter("energy"))

    def descend(self, start: Start, trial: bool = False, history: History | None = None) -> State:
        """Find the minimum nearest to ``start``, stopping early if it proves to be a known one.

        A ``trial`` only has to show whether it is lower than the rest, so it may end unconverged.
        """
        steps = iter(range(min(_TRIAL_ITERATIONS, self.max_iterations)))

        def ends(state: State) -> bool:
            return self._known(state) is not None or (trial and next(steps, None) is None)

        tolerance = max(self.tolerance, TRIAL_TOLERANCE * trial)
        state, count = minimise(
            self.problem, start, tolerance, self.max_iterations, until=ends, history=history
        )
        self.iterations += count
        if (known := self._known(state)) is None:
            self.minima.append(state)
        return known or state

    def splice(self) -> None:
        """At fixed mu, combine the pores of the known minima until no combination is lower.

        The first minima must be the extremes, such as empty and full, between which the rest lie.
        """
        extremes, done = len(self.minima), set()
        for _ in range(_MOST_SPLICES):
            best = self.best
            pairs = {i: frozenset([id(best), id(each)]) for i, each in enumerate(self.minima)}
            waiting = [i for i, pair in pairs.items() if len(pair) == 2 and pair not in done]
            if not waiting:
                return
            done.add(pairs[index := waiting[-1]])
            splice = Splice(self.problem, best, self.minima[index])
            for density in splice.proposals(_FACTORS if index < extremes else _FACTORS[1:]):
                self.descend(density, trial=True)
        raise ConvergenceError(
            f"the lowest of {len(self.minima)} competing states was not settled: solve a smaller "
            "part of the solid, or give an initial density"
        )

    def result(self) -> State:
        """The lowest minimum, converged."""
        state = self.best
        if not state.residual < self.tolerance:
            start = Unknown(state.unknown)
            state, count = minimise(self.problem, start, self.tolerance, self.max_iterations)
            self.iterations += count
        return state

    def _known(self, state: State) -> State | None:
        """The known minimum that ``state`` is approaching, if any.

        Comparing N and the energy rules out most candidates without reading from the device.
        """
        model = self.problem.model
        for known in self.minima:
            slack = 0.02 * (known.particles + 0.1 * model.grid.volume)
            if (
                max(abs(state.particles - known.particles), abs(state.energy - known.energy))
                < slack
                and float(contrast(state.density, known.density, model).max()) < DISTINCT
            ):
                return known
        return None
