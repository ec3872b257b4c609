"""A molecule's bonds, their orders and its rings, by which its motions are named."""

from contextlib import suppress
from typing import Any

import ase
import numpy as np
from ase.data import covalent_radii

from ..model.surroundings import BONDED

_SIGNS = {"DOUBLE": "=", "TRIPLE": "#"}
_HEAVY_HYDROGEN = {2: "D", 3: "T"}
_FIRST_NAMED = "CSPNO"  # a bond's name puts these elements first, in this order


def bond_matrix(atoms: ase.Atoms) -> np.ndarray:
    radii = covalent_radii[atoms.numbers]
    lengths = np.linalg.norm(atoms.positions[:, None] - atoms.positions, axis=2)
    return np.asarray((lengths > 0) & (lengths < BONDED * (radii[:, None] + radii)))


class Structure:
    """``neighbours`` lists each atom's bonded atoms. Its ``symbols`` tell D and T from H."""

    def __init__(self, atoms: ase.Atoms) -> None:
        from rdkit import Chem

        bonded = bond_matrix(atoms)
        self.neighbours: list[list[int]] = [np.flatnonzero(row).tolist() for row in bonded]
        self.is_hydrogen = atoms.numbers == 1
        self.symbols = [
            _HEAVY_HYDROGEN.get(round(mass), symbol) if symbol == "H" else symbol
            for symbol, mass in zip(atoms.symbols, atoms.get_masses(), strict=True)
        ]
        self._molecule = _with_bond_orders(atoms.numbers, np.argwhere(np.triu(bonded)))
        self._rings = [set(ring) for ring in Chem.GetSymmSSSR(self._molecule)]

    def in_one_ring(self, *atoms: int) -> bool:
        return any(ring.issuperset(atoms) for ring in self._rings)

    def is_aromatic(self, first: int, second: int) -> bool:
        return bool(self._molecule.GetBondBetweenAtoms(first, second).GetIsAromatic())

    def sign(self, first: int, second: int) -> str:
        """The bond as SMILES writes it. Both bonds of a nitro or sulfonyl group count as double."""
        for end, centre in ((first, second), (second, first)):
            is_oxo = self.symbols[end] == "O" and len(self.neighbours[end]) == 1
            if is_oxo and self.symbols[centre] != "C" and not self.is_hydrogen[centre]:
                return "="
        return _SIGNS.get(self._molecule.GetBondBetweenAtoms(first, second).GetBondType().name, "-")

    def bond_name(self, first: int, second: int) -> str:
        ends = sorted((self.symbols[first], self.symbols[second]), key=_rank)
        return self.sign(first, second).join(ends)


def _rank(symbol: str) -> tuple[int, str]:
    return _FIRST_NAMED.index(symbol) if symbol in list(_FIRST_NAMED) else len(_FIRST_NAMED), symbol


def _with_bond_orders(numbers: np.ndarray, bonds: np.ndarray) -> Any:
    """An RDKit molecule. If it has no Lewis structure, its bonds stay single."""
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdDetermineBonds

    plain = Chem.RWMol()
    for number in numbers.tolist():
        plain.AddAtom(Chem.Atom(number))
    for first, second in bonds.tolist():
        plain.AddBond(first, second, Chem.BondType.SINGLE)
    with rdBase.BlockLogs(), suppress(ValueError, RuntimeError):
        rdDetermineBonds.DetermineBondOrders(found := Chem.Mol(plain), embedChiral=False)
        Chem.SanitizeMol(found)
        return found
    return plain
