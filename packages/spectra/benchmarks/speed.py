"""CPU time and peak memory of the large cases, each in a fresh process, on one thread.

Run with ``python packages/spectra/benchmarks/speed.py [CASE...]``.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import spectra

LINES = 10**6


def wobble(count):
    dipoles = np.random.default_rng(0).normal(scale=0.01, size=(count, 3))
    dipoles[:, 0] += np.sin(0.2 * np.arange(count))
    return dipoles


def write_rows(path, header, template, lines_a_row=1):
    with path.open("w") as file:
        file.write(header)
        for i, row in enumerate(wobble(LINES // lines_a_row).tolist()):
            file.write(template % (i, *row))


FILES = {
    "columns": ("# time (fs) x (D) y (D) z (D)\n", "%d %.8e %.8e %.8e\n"),
    "semicolons": ("time (fs);x (D);y (D);z (D);\n", "%d;%.6f;%.6f;%.6f;\n"),
    "ipi": ("", " #EXTRAS(dipole)# Step: %11d\n %.8e %.8e %.8e\n", 2),
    "cp2k": ("", "  Step %d\n  Dipole moment [Debye]\n   X= %.8f Y= %.8f Z= %.8f  Total= 1.0\n", 3),
    "extxyz": ("", '2\nstep=%d dipole="%.8f %.8f %.8f"\nH 0.0 0.0 0.0\nF 0.0 0.0 0.9\n', 4),
}


def report(name, job):
    start = time.process_time()
    job()
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name:45} {seconds:6.2f} s {peak:6.2f} GB", flush=True)


def run(case):
    if case in FILES:
        read = spectra.read_dipoles
        with tempfile.TemporaryDirectory() as folder:
            write_rows(path := Path(folder, "dipoles.txt"), *FILES[case])
            report(f"read 10^6 lines, {case}", lambda: read(path, interval=1, unit="debye"))
    else:
        infrared, dipoles = spectra.infrared, wobble(10**7)
        report(f"10^7 samples, {case}", lambda: infrared(dipoles, interval=0.5, method=case))


if __name__ == "__main__":
    cases = sys.argv[1:] or ["fft", "maxent", *FILES]
    if len(cases) == 1:
        run(cases[0])
    else:
        for case in cases:
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run([sys.executable, __file__, case], env=environment, check=True)
