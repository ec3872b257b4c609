"""Reference calculations on conformers and pairs of the test molecules.

python recipes/organics/references.py FOLDER [--workers N]

The geometries are minima of GFN2-xTB, so no model of ours has a part in them.
"""

import argparse
from pathlib import Path

import ase
import numpy as np
from ase.optimize import BFGS
from chemistry import held_out
from frames import minimum
from label import label
from tblite.ase import TBLite

import sim_data

FLEXIBLE = """aspirin metronidazole dopamine isoniazid vanillin nicotine ascorbic-acid
    propylthiouracil ephedrine isoflurane""".split()  # noqa: SIM905
PAIRS = [
    ("fluorouracil", "O"),
    ("paracetamol", "O"),
    ("saccharin", "N"),
    ("allopurinol", "OC=O"),
    ("pyrazinamide", "NC=O"),
    ("isoflurane", "CC(C)=O"),
    ("fluorouracil", "c1ccccc1"),
    ("pyrazinamide", "c1ccsc1"),
    ("allopurinol", "c1ccoc1"),
    ("chlorzoxazone", "c1cnccn1"),
]
_CONFORMERS, _TRIALS = 4, 20


def conformers():
    """Up to four conformers of each molecule, spread over RDKit's list of low-energy ones."""
    for name in FLEXIBLE:
        found = sim_data.conformers(sim_data.from_smiles(held_out()[name]), 16)
        for index in np.unique(np.linspace(0, len(found) - 1, _CONFORMERS).round()):
            yield _relaxed(found[int(index)])


def pairs():
    """Each pair, in the best of some random contacts, and then its two molecules as they lie."""
    rng = np.random.default_rng(0)
    for name, partner in PAIRS:
        trials = [minimum(f"{held_out()[name]}.{partner}", rng) for _ in range(_TRIALS)]
        best = min(filter(None, trials), key=lambda each: each.field.CalcEnergy())
        pair, first = _relaxed(best.atoms), best.sizes[0]
        yield from (pair, pair[:first], pair[first:])


def _relaxed(atoms):
    atoms.calc = TBLite(verbosity=0)
    BFGS(atoms, logfile=None).run(fmax=0.03, steps=100)
    return ase.Atoms(atoms.numbers, atoms.positions.round(5), info={"origin": "GFN2-xTB minima"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    for frames in (conformers, pairs):
        if not (path := arguments.folder / f"{frames.__name__}.zarr").exists():
            shard = label(list(frames()), path, False, arguments.workers)
            print(f"{path}: {shard.sizes['sample']} labels", flush=True)


if __name__ == "__main__":
    main()
