"""Reading and writing geometries, and checking for an isolated, neutral, closed-shell molecule."""

from collections.abc import Sequence

import ase
import numpy as np

from ..storage.atomic import PathLike, atomic_path
from .boxes import is_periodic, whole_positions
from .electrons import check_electron_count, check_stated_electrons
from .formats.reading import read_frames as read_frames
from .mistakes import check_overlap, find_mistake, neighbours

# With this many atoms or fewer, a scan of bond lengths passes through geometries that look as if
# they were in another unit.
_TRIATOMIC = 3


def read_molecules(path: PathLike) -> list[ase.Atoms]:
    """Every record of a geometry file, in angstrom and with the masses of its isotopes.

    Each record goes through `isolated_molecule`, so a charge or unpaired spins raise a ValueError.
    """
    frames = read_frames(path)
    if not frames:
        raise ValueError(f"{path} holds no geometry in a known format, such as XYZ, SDF or PDB")
    if all(len(atoms) == _TRIATOMIC and np.isfinite(atoms.positions).all() for atoms in frames):
        mistakes = [find_mistake(atoms, neighbours(atoms)) for atoms in frames]
        if all(mistakes):
            raise ValueError(f"{path} {mistakes[0]}")
    molecules = []
    for index, atoms in enumerate(frames):
        name = f"record {index} of {path}" if len(frames) > 1 else str(path)
        molecules.append(isolated_molecule(atoms, name))
        _check_results(atoms, name)
    return molecules


def write_molecules(path: PathLike, frames: Sequence[ase.Atoms]) -> None:
    """Write extended XYZ atomically, with any masses that were set."""
    from ase.io.extxyz import write_xyz

    with atomic_path(path) as draft, draft.open("w", encoding="utf-8") as file:
        write_xyz(file, frames)


def isolated_molecule(atoms: ase.Atoms, name: str = "the molecule") -> ase.Atoms:
    """Check ``atoms`` as `check_molecule` does, and return it, or a copy without its periodic box.

    The copy is in one piece, even if the box's faces cut through the molecule.
    """
    _check_arrays(atoms, name)
    if atoms.pbc.any():
        boxed, atoms = atoms, atoms.copy()
        if is_periodic(boxed):
            atoms.positions = whole_positions(boxed, name)
        atoms.pbc, atoms.cell = False, None
        if stored := _stored_results(boxed):
            atoms.calc = type(boxed.calc)(atoms, **stored)
    _check_chemistry(atoms, name)
    return atoms


def check_molecule(atoms: ase.Atoms, name: str = "the molecule") -> None:
    """Raise a ValueError with the cause, unless ``atoms`` is a supported molecule.

    The molecule must be isolated, neutral and closed-shell, with a plausible geometry. A periodic
    box may surround it, if the box leaves vacuum and the molecule is in one piece.
    """
    _check_arrays(atoms, name)
    if is_periodic(atoms) and not np.allclose(whole_positions(atoms, name), atoms.positions):
        raise ValueError(
            f"{name} is split by the faces of its periodic box: "
            "make it whole with sim_data.isolated_molecule"
        )
    _check_chemistry(atoms, name)


def _check_arrays(atoms: ase.Atoms, name: str) -> None:
    if not isinstance(atoms, ase.Atoms):
        raise TypeError(f"{name} must be an ase.Atoms, got {type(atoms).__name__}")
    if len(atoms) == 0:
        raise ValueError(f"{name} has no atoms")
    if not np.isfinite(atoms.positions).all():
        atom = np.flatnonzero(~np.isfinite(atoms.positions).all(axis=1))[0]
        raise ValueError(f"{name} has a NaN or infinite position at atom {atom}")
    if not atoms.numbers.all():
        raise ValueError(f"{name} has a dummy or ghost atom X: remove it, or name its element")
    if (
        atoms.has("masses")
        and not 0 < atoms.get_masses().min() <= atoms.get_masses().max() < np.inf
    ):
        raise ValueError(f"{name} has a mass that is not a positive number")


def _check_chemistry(atoms: ase.Atoms, name: str) -> None:
    check_stated_electrons(atoms, name)
    near = neighbours(atoms)
    if len(atoms) > _TRIATOMIC and (mistake := find_mistake(atoms, near)):
        raise ValueError(f"{name} {mistake}")
    check_electron_count(atoms, name)
    check_overlap(atoms, near, name)


def _stored_results(atoms: ase.Atoms) -> dict:
    """The results that were read with a frame, as opposed to those of a live calculator."""
    stored = type(atoms.calc).__name__.startswith("SinglePoint")
    return atoms.calc.results if stored else {}


def _check_results(atoms: ase.Atoms, name: str) -> None:
    """Refuse a net charge or spin among the stored results, where ASE puts per-atom values."""
    results = _stored_results(atoms)
    for result, key in (("charges", "charge"), ("magmom", "magmom"), ("magmoms", "magmom")):
        if result in results:
            check_stated_electrons(ase.Atoms(info={key: np.sum(results[result]).round()}), name)
