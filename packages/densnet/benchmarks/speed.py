"""Time `model.predict` on ethanol (energy, forces, dipole and every input check) beside mace-torch.

python packages/densnet/benchmarks/speed.py [--device cuda] [--peer-python PYTHON | --no-peer]
"""

import argparse
import json
import os
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import densnet

PEER = [
    "--isolated",
    "--no-project",
    "--no-config",
    "--with=mace-torch==0.3.17",
    "--with=torch==2.13.0",
]


def peer_milliseconds(atoms, sizes, device="cpu", python=None):
    command = [python] if python else [os.environ.get("UV", "uv"), "run", *PEER]
    with tempfile.TemporaryDirectory() as folder:
        atoms.write(file := f"{folder}/molecule.xyz")
        command += [Path(__file__).with_name("mace_peer.py"), device, file, *map(str, sizes)]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return list(json.loads(done.stdout.splitlines()[-1]).values())


def milliseconds(model, size, repeats, atoms=None):
    molecules = [(atoms or model.example()).copy() for _ in range(size)]
    for seed, atoms in enumerate(molecules):
        atoms.rattle(0.02, seed=seed)
    runs = timeit.repeat(lambda: model.predict(molecules), number=1, repeat=repeats + 3)
    return 1e3 * float(np.median(runs[3:])) / size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer-python", help="an interpreter that has mace-torch (uv makes one)")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()

    rows = {}
    if not arguments.no_peer:
        request = densnet.load("ethanol").example(), (1, 32), arguments.device
        rows["mace-torch 128x0e+128x1o"] = peer_milliseconds(*request, arguments.peer_python)
    os.environ["DENSNET_COMPILE"] = "0"
    model = densnet.load("ethanol", device=arguments.device)
    rows["densnet, eager"] = [milliseconds(model, 1, 200), milliseconds(model, 32, 30)]
    model.compile()
    rows["densnet, compiled"] = [milliseconds(model, 1, 200), milliseconds(model, 32, 30)]
    print(f"{'ms a molecule':26}{'1 molecule':>20}{'32 molecules':>20}")
    for name, times in rows.items():
        slowest = np.max(list(rows.values()), axis=0)
        cells = [f"{t:.2f} ({s / t:.1f}x)" for t, s in zip(times, slowest, strict=True)]
        print(f"{name:26}{cells[0]:>20}{cells[1]:>20}")


if __name__ == "__main__":
    main()
