"""CHELPG charges and quadrupoles beside those of PySCF's density.

python packages/densnet/benchmarks/charges.py [MOLECULE ...]
"""

import sys

import numpy as np
from ase.units import Bohr, Debye, Hartree
from pyscf import df, dft, gto

import densnet
from densnet.cli.inputs import read_candidate
from densnet.properties.electrostatics import chelpg_charges

MOLECULES = "ethanol", "ethanethiol", "resorcinol", "CC(=O)NC", "Fc1ccncc1", "CS(C)=O"


def reference(atoms):
    """The charges in e and the quadrupole in e A^2."""
    positions = atoms.positions - atoms.get_center_of_mass()
    mol = gto.M(atom=list(zip(atoms.symbols, positions, strict=True)), basis="aug-cc-pvdz")
    density = dft.RKS(mol, xc="pbe").density_fit().run(verbose=0).make_rdm1()

    def potential(points):
        parts = np.array_split(points / Bohr, 1 + len(points) // 500)
        integrals = (df.incore.aux_e2(mol, gto.fakemol_for_charges(part)) for part in parts)
        electrons = np.concatenate([np.tensordot(density, each) for each in integrals])
        nuclei = Bohr / np.linalg.norm(points[:, None] - positions, axis=2) @ atoms.numbers
        return Hartree * (nuclei - electrons)

    electrons = np.tensordot(mol.intor("int1e_rr"), density).reshape(3, 3) * Bohr**2
    second = positions.T * atoms.numbers @ positions - electrons
    quadrupole = (3 * second - second.trace() * np.eye(3)) / 2
    return chelpg_charges(atoms.numbers, positions, potential), quadrupole


for name in sys.argv[1:] or MOLECULES:
    model = densnet.model_for(atoms := read_candidate(name))
    found, (charges, quadrupole) = model.predict(atoms), reference(atoms)
    errors = abs(found.esp_charges() - charges)
    miss = abs(found.quadrupole - quadrupole).max() / Debye
    print(
        f"{name}, model {model.name}: charges off by {errors.mean():.3f} e on average and "
        f"{errors.max():.3f} at most; quadrupole by {miss:.2f} "
        f"of {abs(quadrupole).max() / Debye:.1f} D A",
        flush=True,
    )
