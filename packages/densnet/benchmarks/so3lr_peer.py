"""SO3LR's energies, forces and dipoles of the frames in FILE, and the seconds for each, as JSON.

`organics.py` runs this in an environment of its own, since so3krates-torch has many dependencies.
"""

import contextlib
import json
import sys
import time

from ase.io import read

rows = []
with contextlib.redirect_stdout(sys.stderr):
    from so3krates_torch.calculator.so3 import SO3LRCalculator

    calculator = SO3LRCalculator(default_dtype="float32")
    for atoms in read(sys.argv[1], ":"):
        atoms.info |= {"charge": 0, "total_spin": 0}
        start = time.perf_counter()
        calculator.calculate(atoms)
        seconds, found = time.perf_counter() - start, calculator.results
        energy, forces, dipole = (found[name] for name in ("energy", "forces", "dipole"))
        rows.append([float(energy), forces.tolist(), dipole.ravel().tolist(), seconds])
print(json.dumps(rows))
