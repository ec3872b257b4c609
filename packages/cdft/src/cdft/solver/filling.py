"""How a fixed number of particles divides among several pores.

Most pores are then empty or full, and one takes the remainder. The best division is a knapsack
problem, so only the likeliest ones are tried.
"""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from cace_grid import correlate

from ..grid import Grid
from ..properties.bulk import Isotherm
from .guesses import first_guesses
from .problem import Problem
from .regions import Lattice
from .search import TRIAL_TOLERANCE, Search
from .splicing import Splice

_HIGHEST = 16.0  # in V / T above the lowest voxel; higher walls are capped at this
_BARRIER = 1.0  # in V / T; the lowest barrier that separates two pores
_ROUNDS = 3
_MOVED = 4  # pores on each side of the partly filled one that may change places with it
_TRIALS = 4  # in each round


def has_several_pores(problem: Problem) -> bool:
    """Whether any species' potential, smoothed over a particle's size, has several basins."""
    return any(_has_several_basins(each, problem.model.grid) for each in problem.outline)


def _has_several_basins(external: Tensor, grid: Grid) -> bool:
    capped = external.clamp(max=_HIGHEST)
    heights = correlate(capped, grid.blur(1.0, capped))[0].numpy(force=True)
    if np.ptp(heights) < _BARRIER:
        return False
    lattice = Lattice(grid, np.ones(grid.shape, bool))
    heights = lattice.mean(heights)
    for level in np.arange(heights.min() + _BARRIER, heights.max(), _BARRIER) + 1e-3:
        basins = lattice.pieces(heights < level)[heights < level - _BARRIER]
        if (basins != basins[0]).any():
            return True
    return False


def redistribute(search: Search, curve: Isotherm) -> None:
    """Add to a ``search`` at fixed N the minima in which other pores are full."""
    problem = search.problem
    for _ in range(_ROUNDS):
        best = search.best
        level = float(best.chemical_potential.max())
        offsets = curve.fluid.tensor(level - best.chemical_potential).view(-1, 1, 1, 1)
        opened = problem.opened(offsets, level)
        extremes = Search(opened, TRIAL_TOLERANCE, search.max_iterations)
        guesses = first_guesses(opened, curve)[:2]
        dilute, dense = (opened.density_of(opened.from_guess(each)) for each in guesses)
        empty, full = (
            extremes.descend(start, trial=True)
            for start in (dilute.minimum(best.density), dense.maximum(best.density))
        )
        search.iterations += extremes.iterations
        if empty is full:
            return
        splice = Splice(opened, empty, full)
        divisions = list(_divisions(splice, best.particles - empty.particles))
        energies = [problem.begin(splice.density(shares)).energy for shares in divisions]
        for index in np.argsort(energies)[:_TRIALS]:
            search.descend(splice.density(divisions[index]), trial=True)
        if search.best is best:
            return


def _divisions(splice: Splice, amount: float) -> Iterator[np.ndarray]:
    """Yield masks of the nodes that ``amount`` particles fill, taking pores in several orders."""
    lattice, costs, gains = splice.lattice, splice.costs, splice.gains
    # At the chemical potential of the mean transition, pores joined by windows separate.
    tilted = costs - gains * costs.sum() / gains.sum()
    labels = lattice.pieces(lattice.cheapest_region(tilted, splice.tensions))
    capacities = np.bincount(labels, gains).clip(1e-12)
    order = np.argsort(np.bincount(labels, costs) / capacities)
    order = order[capacities[order] > 1e-3 * capacities.max()]
    last = int(np.searchsorted(capacities[order].cumsum(), amount))
    nearby = order[max(last - _MOVED, 0) : last + _MOVED + 1]
    orders = [order]
    for pore in nearby:
        others = order[order != pore]
        orders += [
            np.insert(others, place, pore) for place in (0, min(last, len(others)), len(others))
        ]
    seen = set()
    for each in orders:
        fills = np.zeros(len(capacities))
        fills[each] = ((amount - capacities[each].cumsum()) / capacities[each] + 1).clip(0, 1)
        for shares in (fills.round(), fills):
            if (key := shares.round(3).tobytes()) in seen:
                continue
            seen.add(key)
            nodes = shares[labels] == 1
            for pore in np.flatnonzero(shares % 1):
                nodes[_droplet(splice, np.flatnonzero(labels == pore), shares[pore])] = True
            yield nodes


def _droplet(splice: Splice, nodes: np.ndarray, share: float) -> np.ndarray:
    """The fraction ``share`` of a pore's ``nodes`` nearest to where liquid costs least."""
    grid = splice.lattice.grid
    centres = np.transpose(
        [splice.lattice.mean(axis)[nodes] for axis in np.meshgrid(*grid.axes, indexing="ij")]
    )
    offsets = abs(centres - centres[splice.costs[nodes].argmin()])
    nodes = nodes[np.linalg.norm(np.minimum(offsets, grid.lengths - offsets), axis=1).argsort()]
    return nodes[splice.gains[nodes].cumsum() <= share * splice.gains[nodes].sum()]
