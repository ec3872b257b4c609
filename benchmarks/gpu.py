"""All that concerns a GPU, in one command: every package's CUDA tests, then the benchmarks.

python benchmarks/gpu.py [tests] [headlines] [features] [--device cuda]

With --device cpu the headlines run at a small size, which checks this script.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch

import cdft
import densnet
import sim_data
from sim_data.fields import geometries
from sim_data.fields.potentials import Distance, Gaussian, Potential, Term
from sim_data.fields.voxels import boltzmann_average
from sim_data.tensors.devices import checked_device

ROOT = Path(__file__).parents[1]
PARTS = "tests", "headlines", "features"


def seconds(function, *arguments, **options):
    """Of a second call. Every result here is on the host, so the device has finished."""
    function(*arguments, **options)
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def dynamics(device, small):
    model = densnet.load("ethanol", device=device)
    if not small:
        model.compile()
    for replicas, steps in ((1, 20), (8, 20)) if small else ((1, 5000), (4096, 500)):
        request = model, model.example(), 300, steps, 0.5, replicas
        each = seconds(densnet.simulate, *request, warm_up=0, frame_every=500) / steps
        rate = f"{replicas / each:,.0f} replica-steps/s"
        yield f"ethanol MD of {replicas}: {1e3 * each:.2f} ms a step, {rate}"


def solving(device, small):
    fluid, side = cdft.load(device=device), 8 if small else 64
    grid = cdft.Grid((side,) * 3, 0.5)
    if not small:
        cdft.compile_functional(fluid)
    energy = boltzmann_average(geometries.gyroid(side), grid.lengths, grid.shape, 1.2)
    mu = cdft.chemical_potential(fluid, 0.6, 1.2)
    elapsed = seconds(cdft.solve, fluid, grid, energy, 1.2, chemical_potential=mu)
    yield f"a solve on {grid.shape[0]}^3 voxels: {elapsed:.2f} s"


def sampling(device, small):
    bump = Term(Distance((1.3, 2.1, 6.2)), Gaussian(2.0, 1.0))
    system = sim_data.FluidSystem(
        Potential((8, 8, 8), (bump,)), (16,) * 3, 1.2, 30 if small else 320
    )
    here, there = (4000, 4000) if small else (100_000, 20_000_000)
    one_core = here / seconds(sim_data.sample_field, system, here)
    rate = there / seconds(sim_data.sample_field, system, there, engine="torch", device=device)
    yield f"sampling: {rate:,.0f} steps/s, {rate / one_core:.3g} times one core"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS)
    parser.add_argument("--device", default="cuda")
    arguments, failed = parser.parse_args(), False
    try:
        kind = checked_device(arguments.device).type
    except ValueError as error:
        sys.exit(f"error: {error}")
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    print(torch.cuda.get_device_name(arguments.device) if kind == "cuda" else kind, flush=True)
    if "tests" in arguments.parts:
        failed |= subprocess.call([sys.executable, "-m", "pytest", "-q", "-k", kind], cwd=ROOT) != 0
    for headline in (dynamics, solving, sampling) if "headlines" in arguments.parts else ():
        for line in headline(arguments.device, small=kind == "cpu"):
            print(line, flush=True)
    if "features" in arguments.parts:
        script = Path(__file__).with_name("run.py")
        failed |= subprocess.call([sys.executable, script, "--device", arguments.device]) != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
