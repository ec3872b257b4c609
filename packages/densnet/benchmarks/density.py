"""Time the density on a million points, beside PySCF's `eval_ao` and `eval_rho` on the same.

python packages/densnet/benchmarks/density.py [MODEL ...]
"""

import resource
import sys
import timeit

import numpy as np
from ase.units import Bohr
from pyscf import dft

import densnet
import sim_data
from sim_data.labels.kohn_sham import build


def with_pyscf(molecule, matrix, points):
    blocks = np.array_split(points / Bohr, 125)
    return [dft.numint.eval_rho(molecule, dft.numint.eval_ao(molecule, x), matrix) for x in blocks]


def compare(name):
    model = densnet.load(name)
    atoms = model.example()
    low, high = atoms.positions.min(axis=0) - 3, atoms.positions.max(axis=0) + 3
    points = np.stack(np.meshgrid(*np.linspace(low, high, 100).T), axis=-1).reshape(-1, 3)
    molecule = build(atoms.numbers.tolist(), atoms.positions, sim_data.Method())
    matrix = dft.RKS(molecule).get_init_guess()  # its values do not affect the time
    ours, theirs = (
        min(timeit.repeat(call, number=1, repeat=2))
        for call in (
            lambda: model.predict(atoms).density(points),
            lambda: with_pyscf(molecule, np.asarray(matrix), points),
        )
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {ours:.2f} s, PySCF {theirs:.2f} s ({theirs / ours:.1f}x); {peak:.2f} GB")


for name in sys.argv[1:] or ["ethanol", "resorcinol"]:
    compare(name)
