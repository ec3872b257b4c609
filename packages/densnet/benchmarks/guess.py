"""Fock builds of PySCF's PBE/aug-cc-pVDZ SCF, from its default guess and from a predicted density.

python packages/densnet/benchmarks/guess.py [NAME ...] [--frames 1]

All of PySCF's settings are its defaults, with density fitting. The guess counts as one build.
"""

import argparse
import time

import numpy as np
import pyscf
from accuracy import DATASETS

import densnet
from densnet.training.labels import Labels


def fock_builds(atoms, model):
    mol = pyscf.M(atom=list(zip(atoms.symbols, atoms.positions, strict=True)), basis="aug-cc-pvdz")
    scf = mol.RKS(xc="pbe").density_fit().set(verbose=0, chkfile=None)
    calls, build, start = [model] * bool(model), scf.get_veff, time.process_time()
    scf.get_veff = lambda *given, **named: calls.append(None) or build(*given, **named)
    scf.kernel(model and densnet.initial_guess(scf, model))
    assert scf.converged
    return len(calls), time.process_time() - start, scf.e_tot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["ethanol", "ethanethiol", "resorcinol"])
    parser.add_argument("--frames", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.names:
        model, items = densnet.load(name), Labels.read(DATASETS / name / "test").items
        frames = [item.atoms for item in items[: arguments.frames]]
        pairs = np.array([[fock_builds(atoms, m) for m in (None, model)] for atoms in frames])
        (cold, cold_time, _), (warm, warm_time, _) = pairs.mean(axis=0)
        print(
            f"{name}: {cold:.1f} to {warm:.1f} builds ({1 - warm / cold:.0%} fewer), "
            f"{cold_time:.1f} to {warm_time:.1f} s, energies within "
            f"{np.ptp(pairs[..., 2], axis=1).max():.0e} hartree",
            flush=True,
        )


if __name__ == "__main__":
    main()
