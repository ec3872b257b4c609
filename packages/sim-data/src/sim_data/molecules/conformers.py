"""The conformers of a molecule, from its SMILES or from one geometry."""

from importlib.util import find_spec
from typing import Any

import ase
import numpy as np
from scipy.spatial.distance import pdist

from .formats.molfiles import from_rdkit
from .geometries import check_molecule, isolated_molecule

_TRIALS = 60
_ENERGY_WINDOW = 5.0  # kcal/mol above the lowest conformer, in the MMFF force field
_SAME_CONFORMER = (
    0.03  # A; two conformers are the same if their sorted distances differ by less, as RMS
)
_LONGEST_SMILES = 500


def from_smiles(smiles: str) -> ase.Atoms:
    """One geometry of a neutral, closed-shell molecule, with the masses of any isotopes."""
    if not find_spec("rdkit"):
        raise ImportError("SMILES need RDKit: install sim-data with its [rdkit] extra")
    from rdkit import Chem, rdBase

    text = smiles.strip()
    if len(text) > _LONGEST_SMILES:
        raise ValueError(f"the SMILES string is past the limit of {_LONGEST_SMILES} characters")
    with rdBase.BlockLogs():
        readable = len(text.split()) == 1
        if not readable or (molecule := Chem.MolFromSmiles(text)) is None:
            raise ValueError(f"{smiles[:60]!r} is neither a file nor a valid SMILES string")
    if len(Chem.GetMolFrags(molecule)) > 1:
        raise ValueError(f"{text} is several molecules; only a single one is supported")
    if charge := Chem.GetFormalCharge(molecule):
        raise ValueError(f"{text} has charge {charge:+d}; only neutral molecules are supported")
    # SMILES writes triplet oxygen with a plain double bond.
    if any(a.GetNumRadicalElectrons() for a in molecule.GetAtoms()) or _is_dioxygen(molecule):
        raise ValueError(f"{text} is a radical; only closed-shell molecules are supported")
    molecule = Chem.AddHs(molecule)
    if not (found := _embedded(molecule, 10, 0)):
        raise ValueError(f"RDKit finds no geometry for {text}: give a geometry file")
    atoms = from_rdkit(molecule, found[0])
    check_molecule(atoms, text)
    return atoms


def _is_dioxygen(molecule: Any) -> bool:
    atoms = [(atom.GetSymbol(), atom.GetTotalNumHs()) for atom in molecule.GetAtoms()]
    return atoms == [("O", 0)] * 2


def conformers(atoms: ase.Atoms, most: int = 8, *, seed: int = 0) -> list[ase.Atoms]:
    """Up to ``most`` conformers: ``atoms`` first, then other low-energy ones.

    All are the same stereoisomer as ``atoms``, and have its atom order and masses.
    """
    if not find_spec("rdkit"):
        raise ImportError("finding conformers needs RDKit: install sim-data with its [rdkit] extra")
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdDetermineBonds

    if most < 1:
        raise ValueError(f"most must be at least 1, got {most}")
    atoms = isolated_molecule(atoms)
    rows = (f"{a.symbol} {a.x:.6f} {a.y:.6f} {a.z:.6f}\n" for a in atoms)
    molecule = Chem.MolFromXYZBlock(f"{len(atoms)}\n\n{''.join(rows)}")
    masses = atoms.arrays.get("masses")
    if masses is not None:  # a carbon that holds both H and D is a stereocentre
        for atom, rank in zip(
            molecule.GetAtoms(), np.unique(masses, return_inverse=True)[1], strict=True
        ):
            atom.SetIsotope(int(rank) + 1)
    with rdBase.BlockLogs():
        try:
            rdDetermineBonds.DetermineBonds(molecule, charge=0)
        except ValueError:
            raise ValueError(
                f"{atoms.get_chemical_formula()} has no neutral, closed-shell Lewis structure in "
                "this geometry: check its bond lengths and its hydrogen atoms"
            ) from None
    if len(Chem.GetMolFrags(molecule)) > 1:
        raise ValueError("the geometry holds several molecules; only a single one is supported")
    kept = [ase.Atoms(atoms.numbers, atoms.positions, masses=masses)]
    for conformer in _embedded(molecule, _TRIALS, seed):
        other = ase.Atoms(atoms.numbers, conformer.GetPositions(), masses=masses)
        distances = [np.sort(pdist(each.positions)) for each in (other, *kept)]
        if np.square(distances[1:] - distances[0]).mean(axis=1).min() > _SAME_CONFORMER**2:
            kept.append(other)
    return kept[:most]


def _embedded(molecule: Any, trials: int, seed: int) -> list[Any]:
    """The low-energy conformers among RDKit's random embeddings, lowest first."""
    from rdkit import rdBase
    from rdkit.Chem import rdDistGeom, rdForceFieldHelpers

    with rdBase.BlockLogs():
        if not rdDistGeom.EmbedMultipleConfs(molecule, trials, randomSeed=1 + seed % 2**30):
            return []
        results = rdForceFieldHelpers.MMFFOptimizeMoleculeConfs(molecule, maxIters=2000)
    energies = np.array([energy for _, energy in results])
    return [
        molecule.GetConformers()[int(n)]
        for n in energies.argsort()
        if energies[n] < energies.min() + _ENERGY_WINDOW
    ]
