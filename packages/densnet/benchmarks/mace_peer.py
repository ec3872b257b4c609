"""Time mace-torch (128x0e+128x1o, float32, otherwise its defaults): DEVICE FILE BATCH ...

`speed.py` runs this in an environment of its own, because mace-torch pins an old e3nn. Speed does
not depend on the weights, so they are random. The neighbour list is built outside the timing.
"""

import contextlib
import json
import sys
import timeit

import numpy as np
import torch
from ase.io import read

with contextlib.redirect_stdout(sys.stderr):
    from mace import data, modules, tools  # isort: skip  (must come before e3nn)
    from e3nn import o3

atoms = read(sys.argv[2])
elements = tools.AtomicNumberTable(sorted(set(atoms.numbers.tolist())))
model = modules.ScaleShiftMACE(
    atomic_inter_scale=1.0,
    atomic_inter_shift=0.0,
    r_max=5.0,
    num_bessel=8,
    num_polynomial_cutoff=5,
    max_ell=3,
    interaction_cls=modules.RealAgnosticResidualInteractionBlock,
    interaction_cls_first=modules.RealAgnosticInteractionBlock,
    num_interactions=2,
    num_elements=3,
    hidden_irreps=o3.Irreps("128x0e+128x1o"),
    MLP_irreps=o3.Irreps("16x0e"),
    atomic_energies=np.zeros(3),
    avg_num_neighbors=8.0,
    atomic_numbers=elements.zs,
    correlation=3,
    gate=torch.nn.functional.silu,
)
model = model.to(sys.argv[1]).eval().requires_grad_(False)
graph = data.AtomicData.from_config(data.config_from_atoms(atoms), elements, 5.0)

times = {}
for size in map(int, sys.argv[3:]):
    repeats = 30 if size * len(atoms) < 50 else 6
    batch = tools.torch_geometric.Batch.from_data_list([graph] * size).to(sys.argv[1]).to_dict()
    runs = timeit.repeat(lambda b=batch: model(b)["forces"].cpu(), number=1, repeat=repeats + 4)
    times[size] = 1e3 * float(np.median(runs[4:])) / size
print(json.dumps(times))
