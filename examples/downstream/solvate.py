"""Liquid argon around ethanol, with the cavity cut by the molecule's predicted electron density.

densnet gives the density, gto-basis integrates it, and cdft places the solvent. The repulsion's
strength is a round guess, and there is no attraction: this shows how the packages fit together.
"""

import numpy as np
import torch
from ase import units

import cdft
import densnet
import gto_basis

SIDE = 6.0  # of the box, in diameters of argon
SURFACE = 0.001 / units.Bohr**3  # e/A^3, the usual outline of a molecule
REPULSION = 5e4  # the well depth of argon, for each e/A^3 at its centre

model, argon, fluid = densnet.load("ethanol"), cdft.GASES["Ar"], cdft.load("ljts")
atoms = densnet.relax(model, model.example())
molecule = model.predict(atoms)

points, weights = gto_basis.becke_quadrature(
    atoms.numbers, torch.tensor(atoms.positions / units.Bohr)
)
density, volumes = molecule.density(points.numpy() * units.Bohr), weights.numpy() * units.Bohr**3
outline = volumes[density > SURFACE].sum()
print(f"{density @ volumes:.3f} electrons, in an outline of {outline:.0f} A^3")


def cavity(x, y, z):
    places = (np.stack([x, y, z], axis=-1) - SIDE / 2) * argon.sigma + atoms.get_center_of_mass()
    return REPULSION * molecule.density(places.reshape(-1, 3)).reshape(x.shape)


temperature = 120 / argon.epsilon
mu = cdft.coexistence(fluid, temperature).chemical_potential + 0.1
work = cdft.solvation_free_energy(fluid, cdft.Grid((SIDE,) * 3), cavity, temperature, mu)
work *= argon.epsilon * units.kB / (units.kJ / units.mol)
print(f"making its cavity in argon at 120 K takes {work:.1f} kJ/mol")
