"""Reading geometries, and telling whether one is an isolated, neutral, closed-shell molecule."""

import io
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import ase
import numpy as np
from ase.data import chemical_symbols, covalent_radii

from ..atomic import PathLike, atomic_path
from ..text import check_size, read_text

_MOST_BYTES = 2**30
_OVERLAP = 0.5  # of the sum of two covalent radii; the shortest real bonds are near 0.75
_FEW = 50  # atoms; up to here a search costs more than it saves
_SINGLET = {"spin": (0, 1), "mult": (1,), "multiplicity": (1,), "spin_multiplicity": (1,)}


def read_molecules(path: PathLike) -> list[ase.Atoms]:
    """Every frame of a file that ASE reads, each passed through `check_molecule`."""
    frames = read_frames(path)
    if not frames:
        raise ValueError(f"{path} holds no geometry")
    for index, atoms in enumerate(frames):
        check_molecule(atoms, f"frame {index} of {path}" if len(frames) > 1 else str(path))
    return frames


def write_molecules(path: PathLike, frames: Sequence[ase.Atoms]) -> None:
    """As extended XYZ, which appears whole or not at all."""
    from ase.io.extxyz import write_xyz

    with atomic_path(path) as draft, draft.open("w", encoding="utf-8") as file:
        write_xyz(file, frames)


def read_frames(path: PathLike) -> list[ase.Atoms]:
    """Every frame of a file that ASE reads, molecule or not."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"no geometry file at {path}")
    check_size(path, _MOST_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # remarks on settings and repeated sites
            return _parse(Path(path))
    except Exception as error:  # each of ASE's hundred readers fails in its own way
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{path} is not a geometry file that ASE can read ({cause})") from None


def _parse(path: Path) -> list[ase.Atoms]:
    from ase.io.extxyz import read_xyz
    from ase.io.formats import iread

    if path.suffix.lower() not in (".xyz", ".extxyz"):
        return list(iread(path, do_not_split_by_at_sign=True))
    frames = _xyz_frames(read_text(path, _MOST_BYTES))
    return list(read_xyz(io.StringIO("".join(frames)), slice(None)))


def _xyz_frames(text: str) -> Iterator[str]:
    """ASE takes an empty row for the end of an XYZ file, and drops all later frames unasked."""
    lines = enumerate(text.splitlines(), 1)
    for number, line in lines:
        if not line.strip():
            continue
        if not line.strip().isdecimal():
            raise ValueError(f"line {number} should be a count of atoms, but is {line[:40]!r}")
        _, comment = next(lines, (0, ""))
        rows = list(islice((row for _, row in lines if row.strip()), int(line)))
        if len(rows) < int(line):
            raise ValueError(f"line {number} counts {int(line)} atoms, but {len(rows)} follow")
        yield "\n".join([line, comment, *(_with_symbol(row) for row in rows)]) + "\n"


def _with_symbol(row: str) -> str:
    """Many programs write atomic numbers in place of symbols."""
    first, *rest = row.split()
    return " ".join([chemical_symbols[int(first)], *rest]) if first.isdecimal() else row


def check_molecule(atoms: ase.Atoms, name: str = "the molecule") -> None:
    """Raise a ValueError that says why ``atoms`` cannot be treated, if it cannot."""
    if not isinstance(atoms, ase.Atoms):
        raise TypeError(f"{name} must be an ase.Atoms, got {type(atoms).__name__}")
    if len(atoms) == 0:
        raise ValueError(f"{name} has no atoms")
    if not np.isfinite(atoms.positions).all():
        atom = np.flatnonzero(~np.isfinite(atoms.positions).all(axis=1))[0]
        raise ValueError(f"{name} has a NaN or infinite position at atom {atom}")
    if atoms.pbc.any():
        raise ValueError(
            f"{name} is periodic, and only isolated molecules are supported; "
            "if the cell is just a box around one whole molecule, set pbc to False"
        )
    if not atoms.numbers.all():
        raise ValueError(f"{name} has a dummy atom X")
    _check_electrons(atoms, name)
    _check_overlap(atoms, name)


def _check_electrons(atoms: ase.Atoms, name: str) -> None:
    info = {str(key).lower(): value for key, value in atoms.info.items()}
    stated = [info.get(key, 0) for key in ("charge", "total_charge")]
    numeric = [value for value in stated if not isinstance(value, str | bool)]
    for charge in (*numeric, atoms.get_initial_charges().sum()):
        if abs(np.sum(charge)) > 0.1:
            raise ValueError(
                f"{name} has charge {np.sum(charge):+g}; only neutral molecules are supported"
            )
    if atoms.numbers.sum() % 2:
        raise ValueError(
            f"{name} ({atoms.get_chemical_formula()}) would have an odd number of electrons, so it "
            "is a radical or charged; only neutral closed-shell molecules are supported"
        )
    # Programs disagree on whether "spin" is 2S or 2S + 1, and with even electrons 2S is never 1.
    unpaired = any(info.get(key, 1) not in singlet for key, singlet in _SINGLET.items())
    if unpaired or abs(atoms.get_initial_magnetic_moments().sum()) > 0.1:
        raise ValueError(f"{name} has unpaired spins; only closed-shell molecules are supported")


def _check_overlap(atoms: ase.Atoms, name: str) -> None:
    radii = covalent_radii[atoms.numbers]
    i, j = _close_pairs(atoms.positions)
    distances = np.linalg.norm(atoms.positions[i] - atoms.positions[j], axis=1)
    ratios = distances / (radii[i] + radii[j])
    if ratios.min(initial=1) < _OVERLAP:
        worst = ratios.argmin()
        first, second = (f"{n} ({atoms.symbols[n]})" for n in sorted((i[worst], j[worst])))
        raise ValueError(
            f"atoms {first} and {second} of {name} overlap: "
            f"they are {distances[worst]:.3f} A apart (positions must be in angstrom)"
        )


def _close_pairs(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of atoms, among them each atom and its nearest neighbour."""
    own = np.arange(len(positions))
    if len(own) <= _FEW:
        first, second = np.nonzero(own[:, None] < own)
        return first, second
    from scipy.spatial import KDTree

    nearest = KDTree(positions).query(positions, k=2)[1]
    return own, np.where(nearest[:, 1] == own, nearest[:, 0], nearest[:, 1])
