"""Solve random fields with default settings, and count the outcomes.

python packages/cdft/benchmarks/convergence.py [COUNT]
"""

import collections
import dataclasses
import sys

import numpy as np

import cdft
import sim_data


def open_volume(potential, temperature):
    energy = potential(*np.random.default_rng(0).random((3, 2000)) * np.c_[list(potential.lengths)])
    low = min(np.quantile(energy, 0.1, method="lower"), 3)  # a narrow pore's walls are not open
    return np.mean(energy < low + 3 * temperature) * np.prod(potential.lengths)


def main(count):
    fluid, outcomes, iterations = cdft.load(), collections.Counter(), []
    families = [  # symmetry, the box's side, the spacing, and the share of all fields
        ("none", 8, 0.5, 0.3),
        ("none", 8, 0.25, 0.08),
        ("none", 20, 0.5, 0.04),
        ("axial", 8, 0.25, 0.16),
        ("axial", 20, 0.25, 0.12),
        ("planar", 12, 0.25, 0.18),
        ("planar", 20, 0.25, 0.12),
    ]
    for seed, (symmetry, side, spacing, share) in enumerate(families, 2000):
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
                box = np.where(np.greater(system.shape, 1), side, spacing)
                potential = dataclasses.replace(system.potential, lengths=(side,) * 3)
                grid = cdft.Grid(tuple(box), spacing)
                if canonical:
                    density = system.particles / open_volume(system.potential, system.temperature)
                    share_open = open_volume(potential, system.temperature) / side**3
                    loading = {"particles": density * share_open * grid.volume}
                else:
                    loading = {"chemical_potential": system.chemical_potential}
                try:
                    state = cdft.solve(fluid, grid, potential, system.temperature, **loading)
                    iterations.append(state.iterations)
                    outcome = "converged"
                except (cdft.OutOfRangeError, cdft.ConvergenceError) as error:
                    outcome = type(error).__name__
                outcomes[outcome, side, spacing, *loading] += 1
    for key, number in sorted(outcomes.items()):
        print(number, *key)
    print("iterations: median, 90%, most:", np.percentile(iterations, [50, 90, 100]))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
