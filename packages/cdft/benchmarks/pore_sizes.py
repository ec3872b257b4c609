"""Pore-size distributions against Monte Carlo and of measured solids: docs/pore-sizes.md.

python packages/cdft/benchmarks/pore_sizes.py [--simulate [KERNEL ...]] [--pygaps PYTHON]

The simulated isotherms are kept in pore_sizes.json. They do not depend on the functional, and
need repeating only if a wall or a gas changes.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
from pore_simulations import simulate
from references import OUTSIDE, ROOT, rms

import cdft
from cdft.porosimetry.figure import distribution_figure

SIMULATED = Path(__file__).with_suffix(".json")
MEASURED = {"MCM-41": "silica-cylinder", "Takeda_5A": "carbon-slit"}
# The two widths in nm, which were chosen before any kernel was made.
CASES = {
    "carbon-slit-nitrogen": (0.65, 1.3),
    "carbon-slit-argon": (0.5, 1.0),
    "silica-cylinder-nitrogen": (1.4, 3.2),
    "silica-cylinder-argon": (1.0, 2.4),
}
VOLUMES = np.array([0.2, 0.3])  # in cm^3/g
DRAWS = 10
PYGAPS = """
import sys, numpy, pygaps.parsing, pygaps.characterisation
isotherm = pygaps.parsing.isotherm_from_json(sys.argv[1])
found = pygaps.characterisation.psd_dft(isotherm, kernel="DFT-N2-77K-carbon-slit")
low, high = found["limits"]
measured = isotherm.loading(branch="ads")[low : high + 1]
widths, volumes = found["pore_widths"], found["pore_volume_cumulative"]
error = numpy.sqrt(numpy.mean((found["kernel_loading"] / measured - 1) ** 2))
print(f"{error:.1%} RMS, {volumes[-1]:.3f} cm^3/g,", end=" ")
print(f"below 2 nm {numpy.interp(2, widths, volumes):.3f},", end=" ")
print(f"highest at {widths[found['pore_distribution'].argmax()]:.2f} nm")
"""


def recovered(case, simulated, seed):
    """The relative errors of both widths and both volumes, and the result's own estimates."""
    name, _, gas = case.rpartition("-")
    widths = np.array(list(simulated["loading"]), float)
    clean = VOLUMES @ list(simulated["loading"].values())
    noisy = clean * (1 + 0.01 * np.random.default_rng(seed).normal(size=len(clean)))
    result = cdft.pore_sizes(
        xr.DataArray(noisy, {"pressure": simulated["pressure"]}), name, gas=gas
    )
    middle, rows = widths.prod() ** 0.5, []
    for side, width, volume in zip((np.less, np.greater), widths, VOLUMES, strict=True):
        main = result.isel(
            peak=(result.peak_volume * side(result.peak_width, middle)).argmax("peak")
        )
        total = result.volume[side(result.width, middle)].sum()
        own = main.peak_width_error / width, main.peak_volume_error / volume
        rows.append([main.peak_width / width - 1, total / volume - 1, *own])
    return np.array(rows, float), result.pore_volume / VOLUMES.sum() - 1


def against_simulation():
    print(f"Two pore sizes with 1% noise: mean error and scatter over {DRAWS} draws; own estimate")
    for case, simulated in json.loads(SIMULATED.read_text()).items():
        rows, totals = zip(*(recovered(case, simulated, n) for n in range(DRAWS)), strict=True)
        print(f"  {case}: whole volume {np.mean(totals):+.1%}")
        for width, mean, scatter in zip(
            CASES[case], np.mean(rows, 0), np.std(rows, 0), strict=True
        ):
            print(
                f"    {width} nm: width {mean[0]:+.1%} +- {scatter[0]:.1%} (own {mean[2]:.1%}), "
                f"volume {mean[1]:+.1%} +- {scatter[1]:.1%} (own {mean[3]:.1%})"
            )


def measured(pygaps):
    for solid, kernel in MEASURED.items():
        path = OUTSIDE.parent / "isotherms" / f"{solid}_N2_77K.json"
        for branch in ("equilibrium", "adsorption"):
            result = cdft.pore_sizes(path, kernel, branch=branch)
            highest = result.width[result.distribution.argmax("width")]
            print(
                f"{solid}, {branch}: {rms(result.fit / result.measured - 1):.1%} RMS, "
                f"{result.pore_volume:.3f} cm^3/g, below 2 nm "
                f"{np.interp(2, result.width, result.cumulative_volume):.3f}, "
                f"highest at {highest:.2f} nm, {result.surface_area:.0f} m^2/g"
            )
        if pygaps and kernel == "carbon-slit":
            print(f"{solid}, pyGAPS:", end=" ", flush=True)
            subprocess.run([pygaps, "-W", "ignore", "-c", PYGAPS, path], check=True)
        picture = ROOT / "docs" / "images" / f"pore-sizes-{solid.lower().replace('_', '-')}.png"
        distribution_figure(cdft.pore_sizes(path, kernel)).savefig(picture, dpi=100)
        with tempfile.TemporaryDirectory() as folder:
            before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
            command = "-m", "cdft", "pore-sizes", path, "--kernel", kernel, "-o", folder
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"{solid}, the command: {used:.1f} core-s, {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", nargs="*", choices=CASES, help="these cases anew, or all")
    parser.add_argument("--pygaps", help="a Python that has pyGAPS")
    arguments = parser.parse_args()
    if arguments.simulate is not None:
        for case in arguments.simulate or CASES:
            start, found = time.process_time(), simulate(case, CASES[case])
            kept = json.loads(SIMULATED.read_text()) if SIMULATED.exists() else {}
            SIMULATED.write_text(json.dumps(kept | {case: found}) + "\n")
            print(f"{case}: simulated in {time.process_time() - start:.0f} core-s", flush=True)
    else:
        against_simulation()
        if OUTSIDE.is_dir():
            measured(arguments.pygaps)
