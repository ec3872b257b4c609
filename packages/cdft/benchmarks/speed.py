"""Time solves, beside feos's PeTS functional if `feos` and `si-units` are installed.

python packages/cdft/benchmarks/speed.py [--large] [--eager]
"""

import importlib.util
import os
import resource
import sys
import time

import numpy as np
import torch
from peer import solve_with_feos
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


def main():
    fluid = cdft.load()
    if "--eager" in sys.argv:
        os.environ["CDFT_COMPILE"] = "0"
    else:
        cdft.compile_functional(fluid)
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
            seconds, density = timed(solve_with_feos, *request[1:], mu)
            line += (
                f"; feos {seconds:.2f} s, differing by {rms(density - state.density.values):.3f}"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
