"""How the fluid in a pore responds to its chemical potential, which gives the isosteric heat."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..acceleration.threaded import CORES
from ..functionals.on_grid import GridFunctional
from ..grid import SPACE
from ..properties.adsorption import through_levels
from ..solver.implicit import solve_linear
from ..solver.landscape import Landscape
from ..solver.solution import Reduced, Solution

_STEP = 3e-3  # the relative change of the density and of 1 / T, in the finite differences
_TOLERANCE, _AGREEMENT = 0.03, 0.015
_NEAR = 1.0  # in mu / T


@CORES.confined()
def linear_response(
    model: GridFunctional,
    landscape: Landscape,
    solution: Solution,
    mean_potential: Tensor,
    neighbours: Sequence[Solution],
) -> tuple[np.ndarray, float]:
    """Each species' d ln(N) / d(mu / T), and dU / dN, as all mu rise at fixed temperature.

    ``mean_potential`` is the external energy of a particle at each fine point. The states of the
    same branch, ``neighbours``, only shorten the work.
    """
    reduced, temperature = (
        Reduced(model, landscape, None, solution.chemical_potential),
        model.temperature,
    )
    problem, state = reduced.problem, reduced.state_of(solution)

    def size(change: Tensor) -> Tensor:
        return ((state.fine * change.square()).sum() / state.fine.sum()).sqrt()

    def product(change: Tensor) -> Tensor:  # by differences, since c1 is compiled and c2 is not
        step = _STEP / size(change)
        moved = model.evaluate(state.seen + step * problem.gather(state.fine * change))[1]
        return change - problem.spread(moved - state.c1) / step

    slopes = [problem.spread(each) for each in _level_slopes(solution, neighbours, model)]
    if len(slopes) == 2 and size(slopes[0] - slopes[1]) < _AGREEMENT * size(slopes[0]):
        gain = state.fine * slopes[0]
    else:
        ones, guess = torch.ones_like(state.fine), slopes[0] if slopes else None
        gain = state.fine * solve_linear(problem, state, ones, _TOLERANCE, product, guess)
    colder = model.at(temperature / (1 + _STEP)).evaluate(state.seen)[1]
    energies = model.functional.tensor(mean_potential).flatten(1, 2)
    energies = energies + problem.spread(state.c1 - colder) * (temperature / _STEP)
    susceptibilities = gain.sum(SPACE) / state.fine.sum(SPACE).clamp(min=1e-30)
    return susceptibilities.numpy(force=True), float((gain * energies).sum() / gain.sum())


def _level_slopes(
    solution: Solution, neighbours: Sequence[Solution], model: GridFunctional
) -> list[Tensor]:
    """d(level) / d(mu / T) from a polynomial through near states, and from one of lower order.

    With few such states there is only the first estimate, or none.
    """
    mus = np.mean([each.chemical_potential for each in neighbours], axis=1)
    places = (mus - solution.chemical_potential.mean()) / model.temperature
    near = [index for index in np.argsort(abs(places))[:5] if abs(places[index]) < _NEAR]
    if solution.level is None or len(near) < 2:
        return []
    choices = [near, near[:3]] if len(near) == 5 else [near]
    slopes = (through_levels([neighbours[n] for n in some], places[some])[1] for some in choices)
    return list(map(model.functional.tensor, slopes))
