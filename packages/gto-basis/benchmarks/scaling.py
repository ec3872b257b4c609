"""Time and memory of evaluating an expansion on chains of growing length, at 2,000 points per atom.

python packages/gto-basis/benchmarks/scaling.py [cuda]
"""

import resource
import sys
import time

import numpy as np
import torch

import gto_basis

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
random = np.random.default_rng(0)
print("atoms    points  seconds  us a point  peak MB")
for atoms in (10, 10, 100, 1000):  # the first pass warms up
    centres = np.outer(np.arange(atoms), [2.4, 0, 0]) + random.normal(size=(atoms, 3)) / 2
    exponents = np.tile(np.geomspace(0.1, 400, 14), (atoms, 1))
    arrays = (centres, exponents, random.normal(size=(atoms, 14, 16)))
    expansion = gto_basis.Expansion(*(torch.tensor(array, device=device) for array in arrays))
    points = random.uniform([0, -6, -6], [2.4 * atoms, 6, 6], size=(2000 * atoms, 3))
    start = time.perf_counter()
    expansion(points).cpu()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{atoms:5} {len(points):9} {seconds:8.2f} {1e6 * seconds / len(points):11.2f} {peak:8.0f}"
    )
