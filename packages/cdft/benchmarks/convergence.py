"""Solve random fields with default settings, and count the outcomes.

python packages/cdft/benchmarks/convergence.py [COUNT]
"""

import collections
import sys

import numpy as np

import cdft
import sim_data


def main(count):
    fluid, outcomes, iterations = cdft.load(), collections.Counter(), []
    families = ("none", 0.5, 0.4), ("none", 0.25, 0.1), ("axial", 0.25, 0.2), ("planar", 0.25, 0.3)
    for seed, (symmetry, spacing, share) in enumerate(families, 1000):
        for canonical in (False, True):
            systems = sim_data.random_systems(
                round(count * share / 2),
                seed=2 * seed + canonical,
                symmetry=symmetry,
                canonical=canonical,
                temperatures=(0.7, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0),
                spacing=0.25,
            )
            for system in systems:
                box = np.where(np.greater(system.shape, 1), system.potential.lengths, spacing)
                grid = cdft.Grid(tuple(box), spacing)
                if canonical:
                    loading = {"particles": system.particles * grid.volume / system.volume}
                else:
                    loading = {"chemical_potential": system.chemical_potential}
                try:
                    state = cdft.solve(fluid, grid, system.potential, system.temperature, **loading)
                    iterations.append(state.iterations)
                    outcome = "converged"
                except (cdft.OutOfRangeError, cdft.ConvergenceError) as error:
                    outcome = type(error).__name__
                outcomes[outcome, spacing, *loading] += 1
    for key, number in sorted(outcomes.items()):
        print(number, *key)
    print("iterations: median, 90%, most:", np.percentile(iterations, [50, 90, 100]))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
