"""A mixture's selectivity in a slit, beside GCMC at the same chemical potentials.

python packages/cdft/benchmarks/mixture.py MODEL [--figure selectivity.png]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import cdft
import sim_data
from sim_data.fields import geometries

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a folder of `cdft learn` for two species")
parser.add_argument("--temperature", type=float, default=1.6)
parser.add_argument("--density", type=float, default=0.1)
parser.add_argument("--steps", type=int, default=60_000)
parser.add_argument("--figure")
arguments = parser.parse_args()

fluid, t = cdft.load(arguments.model), arguments.temperature
walls = geometries.slit(4, 2.0, 7), geometries.slit(4, 3.0, 7)
grid = cdft.Grid((6, 0.25, 0.25))
curve = cdft.selectivity(fluid, grid, walls, t, arguments.density, np.linspace(0.05, 0.95, 19))
checked, ratios, noises = curve.isel(fraction=slice(1, None, 4)), [], []
print("fraction of B, selectivity, GCMC's, its noise, errors of the two loadings in %")
for seed, (y, row) in enumerate(checked.groupby("fraction")):
    mus = tuple(row.chemical_potential.values.ravel())
    system = sim_data.FluidSystem(walls, (24, 1, 1), t, None, mus, fluid=fluid.fluid)
    halves = sim_data.sample_field(system, arguments.steps, seed=seed).halves.mean(axis=(2, 3, 4))
    each = halves[:, 1] / halves[:, 0] * (1 - y) / y
    ratios.append(each.mean())
    noises.append(np.ptp(each) / 2)
    errors = 100 * (row.particles.values.ravel() / grid.volume / halves.mean(axis=0) - 1)
    print(
        f"{y:.2f} {row.selectivity.item():.3f} {ratios[-1]:.3f} {noises[-1]:.3f}", errors.round(1)
    )
if arguments.figure:
    figure = Figure((5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(curve.fraction, curve.selectivity, label="cdft")
    axes.errorbar(checked.fraction, ratios, noises, fmt="k.", label="GCMC")
    axes.set(xlabel="fraction of B in the reservoir", ylabel="selectivity for B")
    axes.legend(frameon=False)
    figure.savefig(arguments.figure, dpi=90)
