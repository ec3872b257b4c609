"""Label datasets, as molecules with reference values."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import ase
import numpy as np
import torch
from ase.units import Bohr

import gto_basis
import sim_data
from sim_data.atomic import PathLike

Paths = PathLike | Iterable[PathLike]
_THEORY = ("functional", "basis", "d4")


class Label(NamedTuple):
    atoms: ase.Atoms
    energy: float
    forces: np.ndarray
    dipole: np.ndarray
    orbitals: np.ndarray


@dataclass(frozen=True)
class Labels:
    """Labels at one level of theory, with its orbital basis and free atoms."""

    items: list[Label]
    theory: dict[str, Any]
    basis: gto_basis.Basis
    free_atoms: dict[int, gto_basis.FreeAtom]

    @classmethod
    def read(cls, paths: Paths) -> Self:
        shards = sim_data.open_labels(paths)
        if not shards:
            raise ValueError("no dataset was given")
        theory = {key: shards[0].attrs["method"][key] for key in _THEORY}
        basis = gto_basis.Basis.from_dict(
            {number: shells for shard in shards for number, shells in shard.basis.items()}
        )
        items, free_atoms = [], {}
        for shard in shards:
            check_theory({key: shard.attrs["method"][key] for key in _THEORY}, theory)
            for number, matrix in zip(
                shard.element.values.tolist(), shard.free_atoms.values, strict=True
            ):
                own = matrix[: basis.size([number]), : basis.size([number])]
                free_atoms[number] = gto_basis.FreeAtom.from_density_matrix(basis, number, own)
            names = ("numbers", "positions", "energy", "forces", "dipole", "orbitals")
            for numbers, positions, energy, forces, dipole, orbitals in zip(
                *(shard[name].values for name in names), strict=True
            ):
                real = numbers > 0
                atoms = ase.Atoms(numbers[real], positions[real])
                orbitals = orbitals[: basis.size(atoms.numbers), : atoms.numbers.sum() // 2]
                items.append(Label(atoms, float(energy), forces[real], dipole, orbitals))
        return cls(items, theory, basis, free_atoms)

    def density(self, label: Label, positions: torch.Tensor) -> gto_basis.OrbitalDensity:
        """The reference density, with the molecule at ``positions`` in bohr."""
        return gto_basis.OrbitalDensity(self.basis, label.atoms.numbers, positions, label.orbitals)

    def digest(self) -> str:
        data = b"".join(
            item.atoms.positions.tobytes() + item.forces.tobytes() for item in self.items
        )
        return hashlib.sha256(data).hexdigest()


def centred(label: Label, device: torch.device) -> torch.Tensor:
    """Positions in bohr about the molecule's centre, in single precision."""
    positions = label.atoms.positions - label.atoms.positions.mean(axis=0)
    return torch.tensor(positions / Bohr, dtype=torch.float32, device=device)


def check_theory(found: dict[str, Any], expected: dict[str, Any]) -> None:
    if found != expected:
        raise ValueError(f"levels of theory differ: {found} is not {expected}")
