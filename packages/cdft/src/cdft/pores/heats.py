"""How the fluid in a pore responds to its chemical potential, which gives the isosteric heat."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..acceleration.threaded import CORES
from ..functionals.on_grid import GridFunctional
from ..properties.adsorption import through_levels
from ..solver.implicit import solve_linear
from ..solver.landscape import Landscape
from ..solver.solution import Reduced, Solution

_STEP = 3e-3  # the relative change of the density and of 1 / T, in the finite differences
_TOLERANCE = 0.03
_NEAR = 1.0  # in mu / T


@CORES.confined()
def linear_response(
    model: GridFunctional,
    landscape: Landscape,
    solution: Solution,
    mean_potential: Tensor,
    neighbours: Sequence[Solution],
) -> tuple[float, float]:
    """d ln(N) / d(mu / T) and dU / dN at fixed temperature.

    ``mean_potential`` is the external energy of a particle at each fine point. The states of the
    same branch, ``neighbours``, only shorten the work.
    """
    reduced, temperature = (
        Reduced(model, landscape, None, solution.chemical_potential),
        model.temperature,
    )
    problem, state = reduced.problem, reduced.state_of(solution)

    def product(change: Tensor) -> Tensor:  # by differences, since c1 is compiled and c2 is not
        step = _STEP * (state.fine.sum() / (state.fine * change.square()).sum()).sqrt()
        moved = model.evaluate(state.seen + step * problem.gather(state.fine * change))[1]
        return change - problem.spread(moved - state.c1) / step

    places = np.array(
        [each.chemical_potential - solution.chemical_potential for each in neighbours]
    )
    places = places.ravel() / temperature
    near, guess = np.argsort(abs(places))[: min(4, (abs(places) < _NEAR).sum())], None
    if solution.level is not None and len(near) > 1:
        slope = through_levels([neighbours[index] for index in near], places[near])[1]
        guess = problem.spread(model.functional.tensor(slope))
    ones = torch.ones_like(state.fine)
    gain = state.fine * solve_linear(problem, state, ones, _TOLERANCE, product, guess)
    colder = model.at(temperature / (1 + _STEP)).evaluate(state.seen)[1]
    energies = model.functional.tensor(mean_potential).flatten(1, 2)
    energies = energies + problem.spread(state.c1 - colder) * (temperature / _STEP)
    return float(gain.sum() / state.fine.sum()), float((gain * energies).sum() / gain.sum())
