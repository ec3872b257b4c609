"""One headline timing on a device, for `gpu.py`. On the CPU the sizes are small.

python benchmarks/headlines.py DEVICE machine|dynamics|solving|sampling
"""

import os
import platform
import sys
import time
from functools import partial

import torch

import cdft
import densnet
import sim_data
from sim_data.compute.devices import checked_device


def seconds(function, *arguments, **options):
    """Of a second call. Every result here is on the host, so the device has finished."""
    function(*arguments, **options)
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def routes(compile_, small):
    """Name the eager route, and then the compiled one, if it can be built here."""
    os.environ.update(DENSNET_COMPILE="0", CDFT_COMPILE="0")
    yield "eager"
    os.environ.update(DENSNET_COMPILE="1", CDFT_COMPILE="1")
    if not small:
        try:
            compile_()
        except RuntimeError as error:
            print(f"- Compiled code is skipped: {error}")
        else:
            yield "compiled"


def machine(device, small):
    chip = platform.machine() if small else torch.cuda.get_device_name(device)
    print(f"{chip}, torch {torch.__version__}, Python {platform.python_version()}")


def dynamics(device, small):
    model = densnet.load("ethanol", device=device)
    for route in routes(model.compile, small):
        for replicas, steps in ((1, 20), (8, 20)) if small else ((1, 1000), (4096, 100)):
            request = model, model.example(), 300, steps, 0.5, replicas
            each = seconds(densnet.simulate, *request, warm_up=0, frame_every=steps) / steps
            rate = f"{replicas / each:,.0f} replica-steps/s"
            print(f"- Ethanol MD of {replicas}, {route}: {1e3 * each:.2f} ms a step, {rate}")


def solving(device, small):
    from sim_data.fields import geometries
    from sim_data.fields.voxels import boltzmann_average

    fluid, side = cdft.load(device=device), 8 if small else 64
    grid = cdft.Grid((side,) * 3, 0.5)
    energy = boltzmann_average(geometries.gyroid(side), grid.lengths, grid.shape, 1.2)
    mu = cdft.chemical_potential(fluid, 0.6, 1.2)
    for route in routes(partial(cdft.compile_functional, fluid), small):
        elapsed = seconds(cdft.solve, fluid, grid, energy, 1.2, chemical_potential=mu)
        print(f"- A solve on {grid.shape[0]}^3 voxels, {route}: {elapsed:.2f} s")


def sampling(device, small):
    from sim_data.fields.potentials import Distance, Gaussian, Potential, Term

    bump = Term(Distance((1.3, 2.1, 6.2)), Gaussian(2.0, 1.0))
    system = sim_data.FluidSystem(
        Potential((8, 8, 8), (bump,)), (16,) * 3, 1.2, 30 if small else 320
    )
    here, there = (4000, 4000) if small else (20_000, 20_000_000)
    one_core = here / seconds(sim_data.sample_field, system, here)
    rate = there / seconds(sim_data.sample_field, system, there, engine="torch", device=device)
    print(f"- Field sampling: {rate:,.0f} steps/s, {rate / one_core:.3g} times one core")


if __name__ == "__main__":
    name, row = sys.argv[1:]
    try:
        on_cpu = checked_device(name).type == "cpu"
    except ValueError as error:
        sys.exit(f"error: {error}")
    try:
        globals()[row](name, on_cpu)
    except ImportError as error:
        print(f"- The {row} row is skipped: {error}")
