"""Reference DFT calculations ("labels"), read as molecules with their reference values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import ase
import numpy as np
import torch
import xarray as xr
from ase.units import Bohr

import gto_basis
import sim_data
from sim_data.compute import to_device
from sim_data.storage import PathLike, path_list

Paths = PathLike | Iterable[PathLike]
_THEORY = ("functional", "basis", "d4")


class Label(NamedTuple):
    atoms: ase.Atoms
    energy: float
    forces: np.ndarray
    dipole: np.ndarray | None = None
    source: tuple[Any, int, int] | None = None  # stored orbitals, their row, and the basis size
    sampled: np.ndarray | None = None  # without orbitals, the density at `density_points`

    @property
    def has_density(self) -> bool:
        return self.source is not None or self.sampled is not None

    @property
    def orbitals(self) -> np.ndarray:
        """The occupied orbitals. They are most of a dataset, so they are read only on demand."""
        assert self.source is not None
        stored, row, functions = self.source
        values = np.asarray(stored[row, :functions, : self.atoms.numbers.sum() // 2])
        if not np.isfinite(values).all():
            raise ValueError("a label's orbitals are damaged, or their shard was removed meanwhile")
        return values


@dataclass(frozen=True)
class Labels:
    """Labels at one level of theory. With no ``basis``, they hold only energies and forces."""

    items: list[Label]
    theory: dict[str, Any]
    basis: gto_basis.Basis | None
    free_atoms: dict[int, gto_basis.FreeAtom]
    shards: Sequence[xr.Dataset] = ()

    @classmethod
    def read(cls, paths: Paths) -> Self:
        """Read label datasets and folders of them, or else files of forces that ASE reads."""
        given = path_list(paths)
        if not given:
            raise ValueError("no dataset was given")
        if all(path.is_file() for path in given):
            items = [item for path in given for item in _read_forces(path)]
            return cls(items, {"files": [path.name for path in given]}, None, {})
        if any(path.is_file() for path in given) and all(path.exists() for path in given):
            raise ValueError(
                "files of forces cannot be mixed with label datasets, which also hold densities: "
                "give only one kind"
            )
        return cls._read_shards(given)

    @classmethod
    def _read_shards(cls, paths: list[Path]) -> Self:
        shards = sim_data.open_labels(paths)
        theory = {key: shards[0].attrs["method"][key] for key in _THEORY}
        basis = gto_basis.Basis.from_dict(
            {number: shells for shard in shards for number, shells in shard.basis.items()}
        )
        items, free_atoms, size = [], {}, cache(lambda *numbers: basis.size(numbers))
        for shard in shards:
            check_theory({key: shard.attrs["method"][key] for key in _THEORY}, theory)
            for number, matrix in zip(
                shard.element.values.tolist(), shard.free_atoms.values, strict=True
            ):
                own = matrix[: size(number), : size(number)]
                free_atoms[number] = gto_basis.FreeAtom.from_density_matrix(basis, number, own)
            names = "numbers", "positions", "energy", "forces", "dipole"
            stored = shard.variables.get("orbitals")
            densities = shard.density.values if "density" in shard else None
            rows = zip(*(shard[name].values for name in names), strict=True)
            for row, (numbers, positions, energy, forces, dipole) in enumerate(rows):
                real = numbers > 0
                atoms = ase.Atoms(numbers[real], positions[real])
                source = None if stored is None else (stored, row, size(*numbers[real]))
                sampled = None if densities is None else densities[row, real]
                items.append(Label(atoms, float(energy), forces[real], dipole, source, sampled))
        return cls(items, theory, basis, free_atoms, shards)

    @property
    def elements(self) -> list[int]:
        return np.unique(np.concatenate([item.atoms.numbers for item in self.items])).tolist()

    @property
    def with_density(self) -> np.ndarray:
        """The indices of the labels that hold a density."""
        return np.flatnonzero([item.has_density for item in self.items])

    def density(self, label: Label, positions: torch.Tensor) -> gto_basis.OrbitalDensity:
        """The reference density, with the molecule at ``positions`` in bohr."""
        assert self.basis is not None
        return gto_basis.OrbitalDensity(self.basis, label.atoms.numbers, positions, label.orbitals)

    def digest(self) -> str:
        """The fingerprint of every value in the labels, their orbitals included."""
        rows = [
            [item.atoms.numbers, item.atoms.positions, item.energy, item.forces]
            for item in self.items
        ]
        return sim_data.fingerprint([rows, self.theory, self.shards])


def _read_forces(path: Path) -> list[Label]:
    items = []
    for index, atoms in enumerate(sim_data.read_molecules(path)):
        found = atoms.calc.results if atoms.calc else {}
        for name in ("energy", "forces"):
            if name not in found or not np.isfinite(found[name]).all():
                raise ValueError(
                    f"frame {index} of {path} has no finite {name}: give every frame its energy "
                    "and forces, or compute them with `sim-data label`"
                )
        plain = ase.Atoms(atoms.numbers, atoms.positions)
        items.append(Label(plain, float(found["energy"]), found["forces"]))
    return items


def centred(label: Label, device: torch.device) -> torch.Tensor:
    """Positions in bohr about the molecule's centre, in single precision."""
    positions = label.atoms.positions - label.atoms.positions.mean(axis=0)
    return to_device(positions / Bohr, device, torch.float32)


def check_theory(found: dict[str, Any], expected: dict[str, Any]) -> None:
    """Raise if the levels of theory differ. Files of forces state none, and always pass."""
    if found != expected and "files" not in found:
        names = [
            ", ".join(f"{key} {value}" for key, value in theory.items())
            for theory in (found, expected)
        ]
        raise ValueError(
            f"levels of theory differ: ({names[0]}) is not ({names[1]}). "
            "Label all the data with one functional and basis"
        )
