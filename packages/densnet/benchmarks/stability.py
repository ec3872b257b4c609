"""Run NVE at 300 K and 0.5 fs, and report how well the total energy is kept.

python packages/densnet/benchmarks/stability.py [--picoseconds 20] [--replicas 2]
"""

import argparse

import densnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="ethanol")
parser.add_argument("--picoseconds", type=float, default=20)
parser.add_argument("--replicas", type=int, default=2)
parser.add_argument("--device", default="cpu")
arguments = parser.parse_args()

model = densnet.load(arguments.model, device=arguments.device)
atoms, steps = model.example(), round(2000 * arguments.picoseconds)
run = densnet.simulate(model, atoms, steps=steps, replicas=arguments.replicas, progress=True)
energy = 1e3 * (run.total_energy - run.total_energy.mean("time")) / len(atoms)
drift = 1e3 * energy.polyfit("time", 1).polyfit_coefficients.sel(degree=1)
print(f"largest drift {float(abs(drift).max()):.2g} meV/atom/ps")
print(f"largest standard deviation {float(energy.std('time').max()):.2g} meV/atom")
