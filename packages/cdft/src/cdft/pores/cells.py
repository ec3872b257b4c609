"""Crystal structures, and the rectangular cells that a grid needs."""

import itertools
from pathlib import Path

import ase
import numpy as np

from sim_data.atomic import PathLike
from sim_data.labels.molecules import read_frames
from sim_data.text import check_size

from ..grid import Grid
from ..validity import serves

SPACING = 0.25
_MOST_VOXELS = 2**20
_MOST_BYTES = 2**25
_SKEW = 5e-4  # a cosine below this is a rounded right angle
_LONGEST = 6  # multiples of a lattice vector in a side of the supercell


def read_structure(path: PathLike) -> ase.Atoms:
    """The periodic structure in a file that ASE reads."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"no structure file at {path}")
    check_size(path, _MOST_BYTES)
    found = read_frames(path)
    if len(found) != 1:
        raise ValueError(f"{path} must hold one structure, but ASE finds {len(found)}")
    return found[0]


def rectangular(atoms: ase.Atoms) -> ase.Atoms:
    """The smallest supercell with right angles, turned to lie along the axes."""
    from ase.build import make_supercell

    if not len(atoms) or atoms.cell.rank < 3 or not np.isfinite(atoms.positions).all():
        raise ValueError("the structure needs atoms, and a cell with three lattice vectors")
    shares = [max(site.values()) for site in atoms.info.get("occupancy", {}).values()]
    if any(isinstance(share, float) and share < 0.99 for share in shares):
        raise ValueError("the structure has partly occupied sites: choose one arrangement")
    atoms = ase.Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=True)
    if not _right(atoms.cell[:])[np.triu_indices(3, 1)].all():
        atoms = make_supercell(atoms, _multiples(atoms))
    fractions = atoms.get_scaled_positions()
    return ase.Atoms(atoms.numbers, scaled_positions=fractions, cell=atoms.cell.lengths(), pbc=True)


def on_grid(atoms: ase.Atoms, sigma: float, slack: float) -> tuple[ase.Atoms, Grid]:
    """A `rectangular` cell, repeated where a side is too short to cut into voxels that fit."""
    sides = atoms.cell.lengths() / sigma
    if np.prod(sides / SPACING) > _MOST_VOXELS:
        raise ValueError(
            f"a cell of {' x '.join(f'{side * sigma:.0f}' for side in sides)} A is past the limit "
            f"of {_MOST_VOXELS * (SPACING * sigma) ** 3:,.0f} A^3 for this gas"
        )
    repeats = [
        next(n for n in itertools.count(1) if serves(SPACING, slack, Grid((n * side, 1, 1))))
        for side in sides
    ]
    return atoms.repeat(repeats), Grid(tuple(sides * repeats), SPACING)


def _right(vectors: np.ndarray) -> np.ndarray:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return abs(units @ units.T) < _SKEW


def _multiples(atoms: ase.Atoms) -> np.ndarray:
    cell, reduction = atoms.cell.minkowski_reduce()
    steps = np.array(list(itertools.product(range(-_LONGEST, _LONGEST + 1), repeat=3)))
    steps = steps[len(steps) // 2 + 1 :]  # one of each opposite pair
    steps = steps[np.gcd.reduce(steps, axis=1) == 1]
    right = np.triu(_right(steps @ cell[:]))
    triples = [
        (i, j, k) for i, j in np.argwhere(right) for k in np.flatnonzero(right[i] & right[j])
    ]
    if not triples:
        angles = ", ".join(f"{angle:.2f}" for angle in atoms.cell.angles())
        raise ValueError(
            f"the cell is oblique (angles {angles}), and no supercell with up to {_LONGEST} "
            "lattice vectors a side has right angles"
        )
    options = steps[np.array(triples)] @ reduction
    best = options[abs(np.linalg.det(options)).round().argmin()]
    best = best[abs(best).argmax(axis=1).argsort(kind="stable")]  # near the given order of axes
    return np.asarray(best * np.c_[[1, 1, round(np.sign(np.linalg.det(best)))]])
