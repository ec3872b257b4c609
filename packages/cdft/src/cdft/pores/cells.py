"""Crystal structures, and the grids on their cells."""

import io
import itertools
import re
from pathlib import Path

import ase
import numpy as np
from scipy.fft import next_fast_len

from sim_data.storage import PathLike

from ..functionals.base import Functional
from ..functionals.validity import serves
from ..grid import Grid
from ..io.crystals.cif import read_cif
from ..io.crystals.structure_files import complete_structure, ordered_atoms, read_records

SPACING = 0.25
_FINEST, _AFFORDABLE = 0.21, 8000  # the spacing of a small cell, and the voxels that it may take
_ABSENT = 0.03  # a Bragg reflection this weak counts as absent
_MOST_VOXELS = 2**20
_MOST_BYTES = 2**25
_SKEW = 5e-4  # a cosine below this is a rounded right angle
_LONGEST = 6  # the most multiples of a lattice vector in one side of the supercell


def read_structure(path: PathLike) -> ase.Atoms:
    """All atoms in the unit cell of a CIF, or of a periodic file that ASE reads.

    Symmetry is applied and repeated atoms are merged. A ValueError names whatever leaves the
    structure in doubt, such as partly occupied sites or a space group without its origin choice.
    """
    from ase.io.formats import get_compression, open_with_compression

    if not Path(path).is_file():
        raise FileNotFoundError(f"no structure file at {path}")
    try:
        with open_with_compression(str(path), "rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except Exception as error:  # each kind of compression has its own errors
        raise ValueError(f"{path} cannot be read ({error}): copy or save it again") from None
    if len(content) > _MOST_BYTES:
        raise ValueError(f"{path} is past the limit of {_MOST_BYTES >> 20} MB for a structure")
    if not content.strip():
        raise ValueError(f"{path} is empty: save the structure again")
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    named_cif = get_compression(str(path))[0].lower().endswith((".cif", ".mmcif"))
    is_cif = named_cif or re.search(r"(?mi)^[ \t]*_cell[_.]length_a\s", text)
    records, kind = ([], "cif") if is_cif else read_records(path, text)
    try:
        return read_cif(text) if is_cif else complete_structure(records, kind, text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def on_grid(atoms: ase.Atoms, sigma: float, fluid: Functional) -> tuple[ase.Atoms, Grid]:
    """The structure as this model can take it, and a grid on its cell in units of ``sigma``.

    A two-grid model takes the cell as it is. A model of voxel means needs a `rectangular` one,
    repeated where a side is too short to cut into voxels that fit.
    """
    atoms = ordered_atoms(atoms)
    masses = atoms.arrays.get("masses")
    atoms = ase.Atoms(atoms.numbers, atoms.positions, masses=masses, cell=atoms.cell, pbc=True)
    atoms = atoms if fluid.band else rectangular(atoms)
    atoms.wrap(eps=0)
    sides = atoms.cell.lengths() / sigma
    if np.prod(sides / SPACING) > _MOST_VOXELS:
        raise ValueError(
            f"a cell of {' x '.join(f'{side * sigma:.0f}' for side in sides)} A is past the limit "
            f"of {_MOST_VOXELS * (SPACING * sigma) ** 3:,.0f} A^3 for this gas: use a smaller cell"
        )
    if fluid.band:
        return atoms, _crystal_grid(atoms.cell[:] / sigma, atoms.get_scaled_positions())
    repeats = [
        next(n for n in itertools.count(1) if serves(SPACING, fluid.slack, Grid((n * side, 1, 1))))
        for side in sides
    ]
    return atoms.repeat(repeats), Grid(tuple(sides * repeats), SPACING)


def _crystal_grid(cell: np.ndarray, fractions: np.ndarray) -> Grid:
    """A grid on which the loading hardly depends on where the sites lie within the voxels.

    A small cell gets a finer grid, since it has too few sites for that to average out.
    """
    affordable = (np.linalg.norm(cell, axis=1).prod() / _AFFORDABLE) ** (1 / 3)
    grid = Grid(cell=cell, spacing=float(np.clip(affordable, _FINEST, SPACING)))
    return grid.refined(tuple(np.divide([*map(_voxel_count, grid.shape, fractions.T)], grid.shape)))


def _voxel_count(least: int, fractions: np.ndarray) -> int:
    """A count of voxels along one side that suits the FFT.

    If the atoms' ``fractions`` along that side repeat twice or three times, the count is chosen so
    that the repeats fall at different places in their voxels, where their errors cancel.
    """
    orders = np.arange(1, 8)
    strengths = abs(np.exp(2j * np.pi * np.outer(orders, fractions)).mean(axis=1))
    repeats = [n for n in (2, 3) if strengths[orders % n > 0].max() < _ABSENT]
    counts = range(max(least - 1, 2), least + 4)
    staggered = (n for n in counts if next_fast_len(n) == n and all(n % each for each in repeats))
    usual = next_fast_len(max(least, 2))
    return int(next(staggered, usual) if repeats else usual)


def rectangular(atoms: ase.Atoms) -> ase.Atoms:
    """The smallest supercell with right angles, rotated to lie along the axes."""
    if not _perpendicular(atoms.cell[:])[np.triu_indices(3, 1)].all():
        from ase.build import make_supercell  # slow to import

        atoms = make_supercell(atoms, _supercell_matrix(atoms))
    atoms = atoms.copy()
    atoms.set_cell(atoms.cell.lengths(), scale_atoms=True)
    return atoms


def _perpendicular(vectors: np.ndarray) -> np.ndarray:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return abs(units @ units.T) < _SKEW


def _supercell_matrix(atoms: ase.Atoms) -> np.ndarray:
    cell, reduction = atoms.cell.minkowski_reduce()
    steps = np.array(list(itertools.product(range(-_LONGEST, _LONGEST + 1), repeat=3)))
    steps = steps[len(steps) // 2 + 1 :]  # one of each opposite pair
    steps = steps[np.gcd.reduce(steps, axis=1) == 1]
    right = np.triu(_perpendicular(steps @ cell[:]))
    triples = [
        (i, j, k) for i, j in np.argwhere(right) for k in np.flatnonzero(right[i] & right[j])
    ]
    if not triples:
        angles = ", ".join(f"{angle:.2f}" for angle in atoms.cell.angles())
        raise ValueError(
            f"the cell is oblique (angles {angles}), and no supercell with up to {_LONGEST} "
            "lattice vectors a side has right angles: use the model ljts, which takes any cell"
        )
    options = steps[np.array(triples)] @ reduction
    best = options[abs(np.linalg.det(options)).round().argmin()]
    best = best[abs(best).argmax(axis=1).argsort(kind="stable")]  # near the given order of axes
    return np.asarray(best * np.c_[[1, 1, round(np.sign(np.linalg.det(best)))]])
