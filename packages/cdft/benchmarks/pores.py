"""Real pores beside plain grand-canonical Monte Carlo in the same potential: loading and time.

python packages/cdft/benchmarks/pores.py [CASE ...] [--no-gcmc] [--figure docs/images/pores.png]

The Monte Carlo shares no code with the training data's sampler. Its time is for 1% noise at each
pressure, on one branch, and leaves out compiling and its table of the solid's potential.
"""

import argparse
import time
from pathlib import Path

import numba
import numpy as np
from matplotlib.figure import Figure

import cdft
from cdft.pores.cells import on_grid, rectangular
from cdft.pores.gases import find_gas
from cdft.pores.solid import Solid, read_parameters
from cdft.properties.bulk import energy_per_particle

EXAMPLES = Path(__file__).parents[3] / "examples"
UFF = read_parameters([str(EXAMPLES / "uff.csv")])
# The parameters, gas, temperature, range of pressure, and table points along a voxel.
CASES = {
    "graphite-slit": ({"C": (3.4, 28.0)}, "argon", 120.0, (0.005, 10), 16),
    "irmof-1": (UFF, "methane", 298.0, (1, 100), 8),
}
BLOCKS, NOISE = 32, 0.01


@numba.njit(fastmath=True)
def energy(point, others, count, skip, box, table, cell):
    """Trilinear in the solid's ``table``, plus the truncated and shifted pairs."""
    nx, ny, nz = table.shape
    u, v = point[0] / cell[0] * nx + nx - 0.5, point[1] / cell[1] * ny + ny - 0.5
    w, total = point[2] / cell[2] * nz + nz - 0.5, 0.0
    for i in range(int(u), int(u) + 2):
        for j in range(int(v), int(v) + 2):
            for k in range(int(w), int(w) + 2):
                weight = (1 - abs(u - i)) * (1 - abs(v - j)) * (1 - abs(w - k))
                total += weight * table[i % nx, j % ny, k % nz]
    if total > 60:
        return total
    for n in range(count):
        square = 1e-6
        for axis in range(3):
            gap = abs(point[axis] - others[axis, n])
            square += min(gap, box[axis] - gap) ** 2
        sixth = 1 / (square * square * square)
        total += 4 * (sixth * (sixth - 1) + 0.004079222784) * ((square < 6.25) & (n != skip))
    return total


@numba.njit(fastmath=True)
def monte_carlo(places, count, box, table, cell, t, mu, moves, rng):
    """The last N, and the means of N, N^2, U and N U over ``moves``."""
    reservoir, point, sums, total = np.exp(mu / t) * box.prod(), np.empty(3), np.zeros(4), 0.0
    for n in range(count):
        own = places[:, n].copy()
        total += energy(own, places, n, -1, box, table, cell)
    for _ in range(moves):
        kind, n = rng.random(), int(rng.random() * count)
        if kind < 0.35:
            for axis in range(3):
                point[axis] = rng.random() * box[axis]
            new = energy(point, places, count, -1, box, table, cell)
            if rng.random() * (count + 1) < reservoir * np.exp(-min(new / t, 200)):
                places[:, count], count, total = point, count + 1, total + new
        elif count:
            point[:] = places[:, n]
            old = energy(point, places, count, n, box, table, cell)
            if kind >= 0.7:
                for axis in range(3):
                    point[axis] = (point[axis] + 0.3 * (rng.random() - 0.5)) % box[axis]
                change = energy(point, places, count, n, box, table, cell) - old
                if change < t * rng.standard_exponential():
                    places[:, n], total = point, total + change
            elif rng.random() * reservoir < count * np.exp(old / t):
                places[:, n], count, total = places[:, count - 1], count - 1, total - old
        sums[0], sums[1] = sums[0] + count, sums[1] + count * count
        sums[2], sums[3] = sums[2] + total, sums[3] + count * total
    return count, sums / moves


def simulate(fluid, name, pressures, moves):
    """For each pressure: the loading, its relative noise, dU/dN, and the seconds for `NOISE`."""
    parameters, gas, temperature, _, points = CASES[name]
    gas, structure = find_gas(gas), rectangular(cdft.read_structure(EXAMPLES / f"{name}.cif"))
    atoms, grid = on_grid(structure, gas.sigma, fluid.slack)
    table = Solid(atoms, parameters).potential(gas, [points * n for n in grid.shape]) / gas.epsilon
    cell, t = np.array(grid.lengths), temperature / gas.epsilon
    repeats = np.ceil(6 / cell)
    mus = cdft.chemical_potential(fluid, cdft.density_at_pressure(fluid, pressures / gas.bar, t), t)
    places, count, rng = np.zeros((3, 2000)), 0, np.random.default_rng(0)
    system = repeats * cell, table, cell, t
    monte_carlo(places, 0, *system, -50.0, 1, rng)
    for mu in mus:
        start, blocks = time.process_time(), []
        for _ in range(BLOCKS + BLOCKS // 4):
            count, means = monte_carlo(places, count, *system, mu, moves // BLOCKS, rng)
            blocks.append(means)
        blocks = np.array(blocks[-BLOCKS:])
        n, square, u, product = blocks.mean(axis=0)
        noise = blocks[:, 0].reshape(8, -1).mean(axis=1).std(ddof=1) / 8**0.5 / n
        seconds = (time.process_time() - start) * (noise / NOISE) ** 2
        loading = 1e3 * n / repeats.prod() / atoms.get_masses().sum()
        yield loading, noise, (product - n * u) / (square - n * n) * gas.epsilon, seconds


def enthalpy(fluid, gas, temperature, pressures):
    """Of the gas outside, in K, without its kinetic energy."""
    t = temperature / gas.epsilon
    density = cdft.density_at_pressure(fluid, pressures / gas.bar, t)
    return gas.epsilon * (energy_per_particle(fluid, density, t) + pressures / gas.bar / density)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--moves", type=int, default=3_000_000)
    parser.add_argument("--no-gcmc", action="store_true")
    parser.add_argument("--figure")
    arguments = parser.parse_args()
    fluid, figure = cdft.load("ljts"), Figure((9, 3.6), layout="constrained")
    for name, axes in zip(arguments.cases, figure.subplots(1, 2), strict=False):
        parameters, gas, temperature, span, _ = CASES[name]
        pressures, start = np.geomspace(*span, 20), time.perf_counter()
        found = cdft.gas_isotherm(
            fluid, EXAMPLES / f"{name}.cif", parameters, gas, temperature, pressures
        )
        print(f"{name}: cdft takes {time.perf_counter() - start:.2f} s", flush=True)
        if arguments.no_gcmc:
            continue
        loading, noise, slope, seconds = np.transpose(
            list(simulate(fluid, name, pressures, arguments.moves))
        )
        ours = found.sel(branch="adsorption")
        errors = 100 * (ours.absolute.values / loading - 1)
        heat = (enthalpy(fluid, find_gas(gas), temperature, pressures) - slope) * 8.314462e-3
        print("bar, mol/kg, GCMC, its noise %, error %, heat kJ/mol, GCMC's")
        columns = pressures, ours.absolute, loading, 100 * noise, errors, ours.heat, heat
        print(np.array2string(np.transpose(columns), precision=3, suppress_small=True))
        print(
            f"{name}: error mean {abs(errors).mean():.1f}%, worst {abs(errors).max():.1f}%; "
            f"GCMC at 1% noise takes {seconds.sum():.1f} s"
        )
        for branch, style in (("adsorption", "-"), ("desorption", "--")):
            axes.plot(pressures, found.absolute.sel(branch=branch), style, label=branch)
        axes.plot(pressures, loading, "k.", label="GCMC")
        axes.set(xscale="log", xlabel="pressure / bar", ylabel="absolute loading / mol/kg")
        axes.set_title(f"{gas} in {name}, {temperature:g} K")
        axes.legend(frameon=False)
    if arguments.figure:
        figure.savefig(arguments.figure, dpi=90)


if __name__ == "__main__":
    main()
