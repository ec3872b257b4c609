"""Densities that follow one state in some pores, and another state in the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..functionals.on_grid import GridFunctional
from .problem import Problem, State
from .regions import Lattice
from .response import smoothed

DISTINCT = 0.04  # densities whose `contrast` stays below this belong to one minimum
# The Lennard-Jones fluid's surface tension is about this many T (rho_liquid - rho_vapour)^4.
_TENSION = 1.7
# A floor on the contrast in the tension, so that a pore's blurred rim stays with that pore.
_LEAST_CONTRAST = 0.2
_GAUSS_POINTS = 3


def contrast(first: Tensor, second: Tensor, model: GridFunctional) -> Tensor:
    """How much two densities differ around each voxel."""
    return smoothed((second - first).abs(), model)


class Splice:
    """The region in which two states at one chemical potential differ, as a `Lattice`.

    ``costs`` is the change in Omega / T, and ``gains`` the change in N, if a node switches from the
    ``first`` state to the ``second``. Their sums over a whole pore are exact.
    """

    def __init__(self, problem: Problem, first: State, second: State) -> None:
        self.model, self.first, self.second = problem.model, first, second
        difference = contrast(first.density, second.density, self.model)
        inside = difference > DISTINCT / 2
        self.lattice = Lattice(self.model.grid, inside.numpy(force=True))
        self._weight = inside * difference.square()
        self._nearby = self._blur(self._weight).clamp(min=1e-5)
        self.costs = self._on_nodes(_local_costs(problem, first, second))
        self.gains = self._on_nodes(second.density - first.density)
        means = self.lattice.mean(difference.numpy(force=True)).clip(_LEAST_CONTRAST)
        self.tensions = _TENSION * means[self.lattice.edges].prod(0) ** 2

    def density(self, shares: np.ndarray) -> Tensor:
        """The density with these ``shares`` of the second state on the nodes."""
        field = self.model.functional.tensor(self.lattice.spread(shares.astype(float)))
        share = (self._blur(self._weight * field) / self._nearby).clamp(0, 1)
        return self.first.density.lerp(self.second.density, share).clamp(min=1e-30)

    def proposals(self, factors: Sequence[float]) -> Iterator[Tensor]:
        """The best splices for a surface tension scaled by each of these rising ``factors``."""
        last = None
        for factor in factors:
            region = self.lattice.cheapest_region(self.costs, factor * self.tensions)
            if region.all() or not region.any():  # a higher tension would give the same
                return
            if last is None or (region != last).any():
                yield self.density(region)
            last = region

    def _blur(self, field: Tensor) -> Tensor:
        return smoothed(field[None], self.model)

    def _on_nodes(self, per_volume: Tensor) -> np.ndarray:
        """Integrate over the nodes, evening out molecular layers without losing any into walls."""
        even = self._weight * smoothed(per_volume / self._nearby, self.model)
        return self.lattice.total(even.double().numpy(force=True)) * self.model.grid.voxel_volume


def _local_costs(problem: Problem, first: State, second: State) -> Tensor:
    """The difference of Omega / T per volume: the imbalance, integrated along a straight path."""
    change, mu = second.fine - first.fine, problem.chemical_potential or 0
    costs = change * (torch.where(problem.external.isfinite(), problem.external, 0) - mu - 1)
    costs += second.fine.xlogy(second.fine) - first.fine.xlogy(first.fine)
    for point, weight in np.transpose(np.polynomial.legendre.leggauss(_GAUSS_POINTS)).tolist():
        between = first.seen.lerp(second.seen, (1 + point) / 2)
        costs -= weight / 2 * change * problem.spread(problem.model.evaluate(between)[1])
    costs, change = problem.means(costs), problem.means(change)
    exact = (second.energy - first.energy) / problem.model.grid.voxel_volume
    return costs + (exact - costs.sum()) * change.abs() / change.abs().sum()
