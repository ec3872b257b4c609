"""An exact label: a fixed particle of the fluid itself costs the excess chemical potential."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate

from ..functionals.base import Functional
from ..functionals.on_grid import GridFunctional
from ..grid import Grid
from ..properties.bulk import chemical_potential, pressure
from ..properties.failures import attempt
from ..solver.landscape import Landscape
from ..solver.solution import Reduced, Solution, solve_on

_STATES, _VOXELS = 18, 28
_ROUNDING = 0.03  # in T; below this, an error counts as its square


@dataclass(frozen=True)
class _Solute:
    temperature: float
    density: Tensor  # as the functional reads it
    excess: float  # the F_exc / T that gives the exact cost


class Solutes:
    """The fluid around such a particle, as a well trained ``functional`` solves it.

    The grand potential is stationary in the density, so these densities serve all through training.
    """

    def __init__(self, functional: Functional, seed: int) -> None:
        self.grid, rng = Grid((_VOXELS / 4,) * 3), np.random.default_rng(seed)
        low, high = np.take(functional.trained.temperatures, [0, -1])
        ladder = 1.1 * low * (high / low / 1.1) ** np.linspace(0, 1, _STATES) ** 2
        solved = (attempt(self._solve, functional, t, rng) for t in ladder.tolist())
        self.states = [each for each in solved if isinstance(each, _Solute)]
        places = np.sort(abs(np.indices(self.grid.shape) * 2 + 1 - _VOXELS).reshape(3, -1), axis=0)
        _, chosen, sizes = np.unique(places, axis=1, return_index=True, return_counts=True)
        self.chosen, self.sizes = functional.tensor(chosen).long(), functional.tensor(sizes)

    def loss(self, functional: Functional, rng: np.random.Generator) -> Tensor:
        """The error of one state's cost. The network runs on one voxel of each orbit."""
        state = self.states[rng.integers(len(self.states))]
        weighted = correlate(state.density, functional.spectra(self.grid)).flatten(-3)[0]
        conditions = functional.tensor([state.temperature]), functional.spacing(self.grid.spacing)
        phi = functional.energy_density(weighted.index_select(1, self.chosen), *conditions)
        error = self.grid.voxel_volume * self.sizes @ phi - state.excess
        return (error.square() + _ROUNDING**2).sqrt()

    @torch.no_grad()
    def _solve(self, functional: Functional, t: float, rng: np.random.Generator) -> _Solute:
        assert functional.fluid is not None
        grid, (pair,) = self.grid, functional.fluid.pairs
        # Liquid near its coexistence where it is cold, and any density where it is hot.
        densest = functional.trained.densest(t)
        density = densest * rng.uniform(float(np.clip(1.24 - 0.55 * t, 0.3, 0.9)), 0.95)
        mu, middle = float(chemical_potential(functional, density, t)), grid.lengths[0] / 2

        def particle(*axes: np.ndarray) -> np.ndarray:
            return pair(np.sqrt(sum((axis - middle) ** 2 for axis in axes)))

        model, mus = GridFunctional(functional, grid, t), np.array([mu])
        landscape = Landscape.of(functional, particle, grid, t)
        start = density * torch.exp(-landscape.energy.clamp(min=0) / t).mean(1)
        found: Solution = solve_on(model, landscape, None, mus, [start], 2e-3, 60)
        cost = found.grand_potential + grid.volume * float(pressure(functional, density, t))
        seen = Reduced(model, landscape, None, mus).state_of(found).seen
        error = (cost - mu) / t + math.log(density)
        return _Solute(t, seen, float(model.evaluate(seen)[0]) - error)
