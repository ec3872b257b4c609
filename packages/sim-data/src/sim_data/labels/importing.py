"""Finished calculations, from PySCF checkpoints and molden files, as labels."""

import contextlib
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ase
import h5py
import numpy as np
import xarray as xr
from ase.units import Bohr
from pyscf import gto
from pyscf.tools import molden

from ..atomic import PathLike, path_list
from ..text import check_size
from .guess import Converged
from .job import label
from .kohn_sham import build
from .molecules import check_molecule
from .schema import Method

_MOST_BYTES = 2**29
_OUTSIDE = 1e-4  # of an orbital; files round their numbers


def import_calculations(
    files: PathLike | Iterable[PathLike],
    path: PathLike,
    method: Method | None = None,
    **running: Any,
) -> xr.Dataset:
    """Store each file's calculation as a label. ``running`` goes to `label`.

    Neither format holds forces or names its functional. So the SCF of ``method`` is finished from
    the stored orbitals, and a file whose orbitals that would change is refused.
    """
    method = method or Method()
    pairs = [_read(file, method) for file in path_list(files)]
    return label([a for a, _ in pairs], path, method, starts=[s for _, s in pairs], **running)


def named_basis(file: PathLike) -> str | None:
    """The name of the basis, if the file is a checkpoint that has one."""
    with contextlib.suppress(OSError, KeyError, ValueError, TypeError), h5py.File(file) as store:
        if found := re.fullmatch(r"'([\w+*(), -]+)'", json.loads(store["mol"][()])["basis"]):
            return found[1]
    return None


def _read(file: Path, method: Method) -> tuple[ase.Atoms, Converged]:
    check_size(file, _MOST_BYTES)
    try:
        mol, orbitals, occupations = (_checkpoint if h5py.is_hdf5(file) else _molden)(file)
        orbitals, occupations = np.asarray(orbitals, float), np.asarray(occupations, float)
        elements = [mol.atom_pure_symbol(atom) for atom in range(mol.natm)]
        atoms = ase.Atoms(elements, mol.atom_coords() * Bohr, info={"origin": "imported"})
    except Exception as error:  # both parsers fail in many ways
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{file} is no PySCF checkpoint or molden file ({cause})") from None
    if occupations.ndim != 1 or not np.isin(occupations.round(4), (0, 2)).all():
        raise ValueError(f"{file} is not a restricted, closed-shell calculation")
    if (electrons := round(occupations.sum())) != atoms.numbers.sum():
        raise ValueError(
            f"{file} has {electrons} electrons for a nuclear charge of {atoms.numbers.sum()}; only "
            "neutral molecules with all their electrons are supported"
        )
    check_molecule(atoms, str(file))
    ours, occupied = build(atoms.numbers.tolist(), atoms.positions, method), occupations > 1
    if mol.cart:
        raise ValueError(f"{file} has Cartesian functions; only spherical ones are supported")
    overlaps = gto.intor_cross("int1e_ovlp", ours, mol) @ orbitals[:, occupied]
    projected = np.linalg.solve(ours.intor("int1e_ovlp"), overlaps)
    lost = abs(overlaps.T @ projected - np.eye(electrons // 2)).max()
    if ours.nao != mol.nao or not lost < _OUTSIDE:
        raise ValueError(f"the orbitals of {file} are not in the basis {method.basis}: name theirs")
    return atoms, Converged(str(file), projected)


def _checkpoint(file: Path) -> tuple[gto.Mole, Any, Any]:
    """PySCF's own loader would run the file's text as Python."""
    with h5py.File(file) as store:
        stored = json.loads(store["mol"][()])
        orbitals, occupations = store["scf/mo_coeff"][()], store["scf/mo_occ"][()]
    atoms = [(str(symbol), [*map(float, place)]) for symbol, place in stored["_atom"]]
    basis = {
        symbol: [[int(l), *([*map(float, row)] for row in rows)] for l, *rows in shells]
        for symbol, shells in stored["_basis"].items()
    }
    options = {"cart": bool(stored.get("cart")), "unit": "bohr", "spin": None, "verbose": 0}
    return gto.M(atom=atoms, basis=basis, **options), orbitals, occupations


def _molden(file: Path) -> tuple[gto.Mole, Any, Any]:
    with contextlib.redirect_stderr(io.StringIO()):  # remarks on sections that it skips
        mol, _, orbitals, occupations, *_ = molden.load(str(file))
    if orbitals is None:
        raise ValueError("it has no [MO] section")
    return mol, orbitals, occupations
