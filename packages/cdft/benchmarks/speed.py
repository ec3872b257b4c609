"""Time solves, beside feos's PeTS functional if `feos` and `si-units` are installed.

python packages/cdft/benchmarks/speed.py [--large]
"""

import importlib.util
import resource
import sys
import time

import numpy as np
import torch
from references import OUTSIDE, md_field, rms

import cdft
from sim_data.fields import geometries
from sim_data.fields.voxels import boltzmann_average

TEMPERATURE, BULK_DENSITY = 1.2, 0.6


def timed(function, *arguments, repeats=3, **options):
    """The median time of some calls, and their result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def solve_with_feos(grid, potential):
    """By Anderson mixing, to a like residual."""
    import feos
    import si_units as si

    record = feos.PureRecord(feos.Identifier(name="LJTS"), 1.0, sigma=1.0, epsilon_k=1.0)
    functional = feos.HelmholtzEnergyFunctional.pets(feos.Parameters.new_pure(record))
    density = BULK_DENSITY / si.ANGSTROM**3 / si.NAV
    bulk = feos.State(functional, TEMPERATURE * si.KELVIN, density=density)
    lengths = [side * si.ANGSTROM for side in grid.lengths]
    box = feos.Grid.periodical_3d(list(grid.shape), lengths, [90 * si.DEGREES] * 3)
    profile = feos.PoreProfile(box, bulk, potential[None] * si.KELVIN * si.KB)
    solver = feos.DFTSolver().anderson_mixing(log=True, tol=1e-4, mmax=10, max_iter=500)
    return profile.solve(solver).density / density * BULK_DENSITY


def main():
    fluid = cdft.load()
    print(f"{torch.get_num_threads()} threads")
    if OUTSIDE.is_dir():
        grid, potential, density = md_field()
        first, _ = timed(cdft.solve, fluid, grid, potential, 1.5, particles=208, repeats=1)
        seconds, state = timed(cdft.solve, fluid, grid, potential, 1.5, particles=208, repeats=15)
        error = rms(state.density - density)
        print(f"held-out field: {seconds:.3f} s (first call {first:.3f} s), RMSE {error:.4f}")
    mu = cdft.chemical_potential(fluid, BULK_DENSITY, TEMPERATURE)
    cases = [(count, spacing) for spacing in (0.5, 0.25) for count in (16, 32, 40)]
    for count, spacing in [(64, 0.5), (128, 0.5)] if "--large" in sys.argv else cases:
        grid = cdft.Grid((count * spacing,) * 3, spacing)
        gyroid = geometries.gyroid(count * spacing)
        potential = boltzmann_average(gyroid, grid.lengths, grid.shape, TEMPERATURE)
        request = fluid, grid, potential, TEMPERATURE
        seconds, state = timed(
            cdft.solve, *request, chemical_potential=mu, repeats=3 if count < 64 else 1
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        line = f"gyroid {count}^3 at {spacing}: {seconds:.2f} s, {peak:.1f} GB"
        if count < 64 and importlib.util.find_spec("feos"):
            seconds, density = timed(solve_with_feos, grid, potential)
            line += (
                f"; feos {seconds:.2f} s, differing by {rms(density[0] - state.density.values):.3f}"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
