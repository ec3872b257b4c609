"""Thermal geometries of molecules and of pairs, from Langevin MD with the MMFF94 force field.

The force field only has to put atoms where they may be found. It costs a thirtieth of a label.
"""

from typing import NamedTuple

import ase
import numpy as np
from ase import units
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

_KCAL = units.kcal / units.mol
_TIMESTEP = 0.7 * units.fs
_MEMORY = np.exp(-0.7 / 60)  # the share of the velocity that the thermostat leaves at each step
_STEPS = 700


class Minimum(NamedTuple):
    atoms: ase.Atoms
    field: object  # RDKit's force field, which reads the conformer of the molecule
    molecule: Chem.Mol
    sizes: list[int]  # the number of atoms in each part


def minimum(smiles, rng):
    """A random minimum of one molecule or of a pair, or None where RDKit cannot make one."""
    with rdBase.BlockLogs():
        parts = [_embedded(part, rng) for part in smiles.split(".")]
        if not all(parts):
            return None
        molecule = parts[0] if len(parts) == 1 else _in_contact(*parts, rng)
        field = _force_field(molecule)
    field.Minimize(maxIts=500)
    numbers = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    atoms = ase.Atoms(numbers, np.reshape(field.Positions(), (-1, 3)))
    return Minimum(atoms, field, molecule, [part.GetNumAtoms() for part in parts])


def thermal_frame(smiles, temperature, rng):
    """A frame at ``temperature`` in K, near a random `minimum`; or None."""
    if not (found := minimum(smiles, rng)):
        return None
    atoms, field, _, parts = found
    lowest = field.CalcEnergy()
    steps = _STEPS if len(parts) == 1 else _STEPS // 4  # a longer run would part a pair
    atoms.positions = _after_dynamics(atoms, field, temperature, steps, rng)
    strain = (field.CalcEnergy(atoms.positions.ravel().tolist()) - lowest) * _KCAL
    if not strain < 4 * len(atoms) * units.kB * temperature:
        return None  # the run blew up, as happens where a torsion has three atoms in a line
    if len(parts) == 2:
        first, second = np.split(atoms.positions, parts[:1])
        axis = second.mean(axis=0) - first.mean(axis=0)
        second += axis / np.linalg.norm(axis) * (rng.exponential(0.4) - 0.25)
    atoms.positions = (atoms.positions - atoms.positions.mean(axis=0)).round(5)
    return atoms


def _embedded(smiles, rng):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    options = rdDistGeom.ETKDGv3()
    options.randomSeed, options.maxIterations = int(rng.integers(1, 2**30)), 20
    options.useExpTorsionAnglePrefs = bool(rng.random() < 0.6)  # else twisted links are rare
    return molecule if rdDistGeom.EmbedMolecule(molecule, options) == 0 else None


def _force_field(molecule):
    if types := rdForceFieldHelpers.MMFFGetMoleculeProperties(molecule):
        return rdForceFieldHelpers.MMFFGetMoleculeForceField(
            molecule, types, ignoreInterfragInteractions=False
        )
    return rdForceFieldHelpers.UFFGetMoleculeForceField(molecule, ignoreInterfragInteractions=False)


def _in_contact(first, second, rng):
    fixed, moved = (part.GetConformer().GetPositions() for part in (first, second))
    moved = Rotation.random(rng=rng).apply(moved - moved.mean(axis=0)) + fixed.mean(axis=0)
    step = Rotation.random(rng=rng).apply([0.0, 0.0, 0.1])
    while cdist(fixed, moved).min() < 2.4:
        moved += step
    second.GetConformer().SetPositions(moved)
    pair = Chem.CombineMols(first, second)
    Chem.SanitizeMol(pair)
    return pair


def _after_dynamics(atoms, field, temperature, steps, rng):
    masses, positions = atoms.get_masses()[:, None], atoms.positions.copy()
    kicks = rng.normal(size=(steps + 1, *positions.shape)) * np.sqrt(
        units.kB * temperature / masses
    )
    velocities = kicks[0] * 2**0.5  # half of this energy goes into the potential
    for kick in kicks[1:]:
        flat = positions.ravel().tolist()
        field.CalcEnergy(flat)  # the gradient reads the distances that this call stores
        slopes = np.reshape(field.CalcGrad(flat), (-1, 3)) * _KCAL
        velocities = _MEMORY * (velocities - _TIMESTEP * slopes / masses)
        velocities += np.sqrt(1 - _MEMORY**2) * kick
        positions += _TIMESTEP * velocities
    return positions
