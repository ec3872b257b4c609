"""Run NVE at 300 K, and report how well the total energy is kept.

It fails if the check for unfamiliar geometries gives an alarm.

python packages/densnet/benchmarks/stability.py [MODEL] [--picoseconds 100] [--rings N]
"""

import argparse

import densnet
import sim_data

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="ethanol")
parser.add_argument("--picoseconds", type=float, default=100)
parser.add_argument("--replicas", type=int, default=1)
parser.add_argument("--timestep", type=float, default=0.5, help="fs")
parser.add_argument("--rings", type=int, help="an oligothiophene, in place of the example")
parser.add_argument("--device", default="cpu")
parser.add_argument("--output", help="a Zarr store, which lets the run resume")
arguments = parser.parse_args()

model = densnet.load(arguments.model, device=arguments.device)
atoms = sim_data.oligothiophene(arguments.rings) if arguments.rings else model.example()
steps = round(1000 * arguments.picoseconds / arguments.timestep)
options = {"sample_every": 25, "frame_every": 500, "output": arguments.output, "progress": True}
run = densnet.simulate(model, atoms, 300, steps, arguments.timestep, arguments.replicas, **options)
if run.attrs["notes"]:
    raise SystemExit("some replicas were stopped")
energy = 1e3 * (run.total_energy - run.total_energy.mean("time")) / len(atoms)
drift = 1e3 * energy.polyfit("time", 1).polyfit_coefficients.sel(degree=1)
print(f"largest drift {float(abs(drift).max()):.2g} meV/atom/ps")
print(f"largest standard deviation {float(energy.std('time').max()):.2g} meV/atom")
