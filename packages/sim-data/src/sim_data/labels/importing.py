"""Importing finished calculations as labels, from PySCF checkpoints and other programs' files."""

import contextlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import ase
import h5py
import numpy as np
import xarray as xr
from ase.units import Bohr
from pyscf import gto

from ..jobs.identity import fingerprint
from ..molecules.formats.wavefunctions import IODATA_KINDS, load_text
from ..molecules.geometries import check_molecule
from ..storage.atomic import PathLike, path_list
from ..storage.text import check_size, read_text
from .guess import Converged
from .job import label
from .kohn_sham import build
from .schema import Method

_MOST_BYTES = 2**29
_OUTSIDE = 1e-4  # the part of an orbital that may lie outside the basis, since files are rounded
_NORM = 5e-3  # rounding spoils the norms of diffuse virtual orbitals by up to this much


class _Calculation(NamedTuple):
    """A file's molecule and orbitals.

    The orbitals are a sum of ``parts``, each of them a basis and its coefficients [functions, n].
    """

    atoms: ase.Atoms
    parts: list[tuple[gto.Mole, np.ndarray]]
    occupations: np.ndarray


def import_calculations(
    files: PathLike | Iterable[PathLike],
    path: PathLike,
    method: Method | None = None,
    **running: Any,
) -> xr.Dataset:
    """Store each file's calculation as a label. Further keywords are passed to `label`.

    The files are PySCF checkpoints, or molden, fchk, mkl or mwfn files. The SCF of ``method`` is
    converged again from the stored orbitals, and a file is refused if that changes its orbitals.
    """
    method = method or Method()
    molecules, starts, digests = [], [], []
    for file in path_list(files):
        found = _read(file)
        molecules.append(found.atoms)
        starts.append(Converged(str(file), _occupied_orbitals(file, found, method)))
        digests.append(fingerprint([found.occupations, [each for _, each in found.parts]]))
    origin = f"imported, orbitals {fingerprint(digests)[:16]}"
    for atoms in molecules:
        atoms.info["origin"] = origin
    shard = label(molecules, path, method, starts=starts, **running)
    if shard.attrs["geometries"] != [origin]:
        raise FileExistsError(f"{path} already exists and holds other work: choose another name")
    return shard


def named_basis(file: PathLike) -> str | None:
    """The name of the basis, if the file is a checkpoint or fchk file that has one."""
    if IODATA_KINDS.get(Path(file).suffix[1:].lower()) == "fchk" and Path(file).is_file():
        with Path(file).open(encoding="utf-8", errors="replace") as text:
            job = [text.readline(200) for _ in range(2)][1].lower().split()  # kind, method, basis
        return job[2] if len(job) == 3 and job[2] not in ("gen", "genecp", "na") else None
    with contextlib.suppress(OSError, KeyError, ValueError, TypeError), h5py.File(file) as store:
        if found := re.fullmatch(r"'([\w+*(), -]+)'", json.loads(store["mol"][()])["basis"]):
            return found[1]
    return None


def _read(file: Path) -> _Calculation:
    """Read one file, and check that it is a neutral, closed-shell, all-electron calculation."""
    if not file.is_file():
        raise FileNotFoundError(f"no file at {file}")
    check_size(file, _MOST_BYTES)
    try:
        found = (_checkpoint if h5py.is_hdf5(file) else _from_iodata)(file)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # both parsers fail in many ways
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(
            f"{file} cannot be read as a PySCF checkpoint, molden or fchk file: {cause[:150]}"
        ) from None
    if found.occupations.ndim != 1 or not np.isin(found.occupations.round(4), (0, 2)).all():
        raise ValueError(f"{file} is not a restricted, closed-shell calculation")
    if (electrons := round(found.occupations.sum())) != found.atoms.numbers.sum():
        raise ValueError(
            f"{file} has {electrons} electrons for a nuclear charge of "
            f"{found.atoms.numbers.sum()}; ions and effective core potentials are not supported"
        )
    check_molecule(found.atoms, str(file))
    return found


def _occupied_orbitals(file: Path, found: _Calculation, method: Method) -> np.ndarray:
    """The file's occupied orbitals in the basis of ``method``, which must be the file's basis."""
    ours = build(found.atoms.numbers.tolist(), found.atoms.positions, method)
    overlaps = np.zeros((ours.nao, np.count_nonzero(found.occupations > 1)))
    for theirs, orbitals in found.parts:
        occupied = orbitals[:, found.occupations > 1]
        if theirs.cart:  # Turbomole writes even a spherical calculation in Cartesian functions
            spherical = theirs.cart2sph_coeff()
            given, occupied = occupied, np.linalg.lstsq(spherical, occupied)[0]
            if abs(spherical @ occupied - given).max() > _OUTSIDE:
                raise ValueError(
                    f"{file} uses Cartesian basis functions (6D, 10F): "
                    "repeat the calculation with spherical ones"
                )
        overlaps += gto.intor_cross("int1e_ovlp_sph", ours, theirs) @ occupied
    projected = np.linalg.solve(ours.intor("int1e_ovlp"), overlaps)
    lost = abs(overlaps.T @ projected - np.eye(overlaps.shape[1])).max()
    size = sum(theirs.nao_nr(cart=False) for theirs, _ in found.parts)
    if size == ours.nao and lost < _OUTSIDE:
        return projected
    raise ValueError(
        f"the orbitals of {file} ({size} functions) are not in the basis {method.basis} "
        f"({ours.nao} functions): name the basis of the calculation"
    )


def _checkpoint(file: Path) -> _Calculation:
    """Read a PySCF checkpoint directly, since PySCF's loader would evaluate its text as Python."""
    with h5py.File(file) as store:
        stored = json.loads(store["mol"][()])
        orbitals, occupations = store["scf/mo_coeff"][()], store["scf/mo_occ"][()]
    atoms = [(str(symbol), [*map(float, place)]) for symbol, place in stored["_atom"]]
    basis = {
        symbol: [[int(l), *([*map(float, row)] for row in rows)] for l, *rows in shells]
        for symbol, shells in stored["_basis"].items()
    }
    options = {"cart": bool(stored.get("cart")), "unit": "bohr", "spin": None, "verbose": 0}
    mol = gto.M(atom=atoms, basis=basis, **options)
    elements = [mol.atom_pure_symbol(atom) for atom in range(mol.natm)]
    molecule = ase.Atoms(elements, mol.atom_coords() * Bohr)
    return _Calculation(
        molecule, [(mol, np.asarray(orbitals, float))], np.asarray(occupations, float)
    )


def _from_iodata(file: Path) -> _Calculation:
    """Read a file with IOData, which knows each program's order, signs and normalisation."""
    text, kind = read_text(file, _MOST_BYTES), IODATA_KINDS.get(file.suffix[1:].lower(), "molden")
    if kind in ("wfn", "wfx"):
        raise ValueError(f"a {kind} file does not keep the basis's contractions")
    if kind == "molden":
        if "[mo]" not in text.lower():
            raise ValueError("it has no [MO] section of orbitals")
        text = "[Molden Format]\n" + re.sub(r"(?i)\[molden format\]", "", text)
    options = {"norm_threshold": _NORM} if kind in ("molden", "molekel") else {}
    data = load_text(text, kind, **options)
    from iodata.convert import convert_conventions

    order, signs = convert_conventions(data.obasis, _pyscf_conventions())
    orbitals, start = data.mo.coeffs[order] * signs[:, None], 0
    shells: dict[str, list] = {"p": [], "c": []}  # pure and Cartesian
    for shell in data.obasis.shells:
        for l, form, weights in zip(shell.angmoms, shell.kinds, shell.coeffs.T, strict=True):
            size = 2 * l + 1 if form == "p" else (l + 1) * (l + 2) // 2
            rows, start = orbitals[start : start + size], start + size
            shells[form].append((data.atcoords[shell.icenter], l, shell.exponents, weights, rows))
    parts = [_in_pyscf(own, form == "c") for form, own in shells.items() if own]
    atoms = ase.Atoms(data.atnums * (data.atcorenums > 0), data.atcoords * Bohr)
    return _Calculation(atoms, parts, data.mo.occs)


def _pyscf_conventions() -> dict[tuple[int, str], list[str]]:
    """PySCF's order of the functions in a shell, in IOData's names."""
    from iodata.convert import HORTON2_CONVENTIONS

    pure = {
        (l, "p"): [f"s{-m}" if m < 0 else f"c{m}" for m in range(-l, l + 1)] for l in range(2, 10)
    }
    return HORTON2_CONVENTIONS | pure  # both have the Cartesian functions in alphabetical order


def _in_pyscf(shells: list, cartesian: bool) -> tuple[gto.Mole, np.ndarray]:
    """A basis with each shell on a ghost atom of its own, and the coefficients for that basis."""
    atoms, basis, blocks = [], {}, []
    for n, (centre, l, exponents, weights, rows) in enumerate(shells):
        atoms.append((f"X{n}", centre))
        basis[f"X{n}"] = [[int(l), *np.column_stack([exponents, weights]).tolist()]]
        means = 2 * np.sqrt(np.outer(exponents, exponents)) / np.add.outer(exponents, exponents)
        blocks.append(rows * np.sqrt(weights @ means ** (l + 1.5) @ weights))  # PySCF normalises
    mol = gto.M(atom=atoms, basis=basis, cart=cartesian, unit="bohr", verbose=0)
    return mol, np.vstack(blocks) / np.sqrt(mol.intor("int1e_ovlp").diagonal())[:, None]
