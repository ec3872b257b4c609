"""A molecule in a periodic box of vacuum, as plane-wave and force-field programs hold one."""

from itertools import product

import ase
import numpy as np
from ase.data import vdw_radii

# Two atoms touch if they are closer than _CONTACT, or than their van der Waals radii plus _SKIN.
_CONTACT = 3.5  # A
_SKIN = 0.5  # A
_DENSE = 12.0  # A^3 per atom; liquid water has 10, and a box with vacuum in it has far more
_ADVICE = "Only an isolated molecule is supported: if it is one, enlarge the cell or remove it"


def is_periodic(atoms: ase.Atoms) -> bool:
    return bool(atoms.pbc.any() and atoms.cell[atoms.pbc].any())


def whole_positions(atoms: ase.Atoms, name: str) -> np.ndarray:
    """The positions, moved by lattice vectors so that the molecule is in one piece.

    The atoms must all be joined by contacts, and touch none of their periodic images.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    if not np.isfinite(atoms.cell[:]).all() or np.linalg.matrix_rank(atoms.cell.complete()) < 3:
        raise ValueError(f"{name} is periodic, but its cell has no volume. {_ADVICE}")
    cell, periodic = atoms.cell.complete(), atoms.pbc & atoms.cell.any(axis=1)
    touches_images = ValueError(
        f"{name} is periodic and touches its own images, like a crystal or a liquid. {_ADVICE}"
    )
    widths = 1 / cell.reciprocal().lengths()
    if widths[periodic].min() < _CONTACT or (periodic.all() and cell.volume < _DENSE * len(atoms)):
        raise touches_images
    home = -np.floor(cell.scaled_positions(atoms.positions)) * periodic
    first, second, shifts = _contacts(
        atoms.numbers, atoms.positions + home @ cell, cell[:], periodic
    )
    # Walk outwards from atom 0, and move each atom to the image that touches the one before it.
    pairs, places = np.unique([first, second], axis=1, return_index=True)
    graph = csr_array((places + 1, tuple(pairs)), shape=(len(atoms),) * 2)
    order, previous = breadth_first_order(graph, 0)
    moves = np.zeros((len(atoms), 3))
    if len(order) > 1:
        steps = shifts[graph[previous[order[1:]], order[1:]] - 1]
        for atom, step in zip(order[1:], steps, strict=True):
            moves[atom] = moves[previous[atom]] + step
    if (moves[first] + shifts != moves[second])[np.isin(first, order)].any():
        raise touches_images
    if len(order) < len(atoms):
        raise ValueError(
            f"{name} is a periodic box of several separate molecules. Only an isolated molecule "
            "is supported: keep one, or remove the cell"
        )
    return atoms.positions + (home + moves - home[0]) @ cell


def _contacts(
    numbers: np.ndarray, positions: np.ndarray, cell: np.ndarray, periodic: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of each pair of touching atoms, and the lattice shift of the second atom."""
    from scipy.spatial import KDTree

    radii = np.nan_to_num(vdw_radii[numbers.clip(max=len(vdw_radii) - 1)], nan=2.0)
    shifts = np.array(list(product(*[(-1, 0, 1) if each else (0,) for each in periodic])))
    images = KDTree(((shifts @ cell)[:, None] + positions).reshape(-1, 3))
    reach = max(_CONTACT, 2 * radii.max() + _SKIN)
    pairs = KDTree(positions).sparse_distance_matrix(images, reach, output_type="ndarray")
    first, (image, second) = pairs["i"], np.divmod(pairs["j"], len(numbers))
    touch = pairs["v"] < np.maximum(_CONTACT, radii[first] + radii[second] + _SKIN)
    return first[touch], second[touch], shifts[image[touch]]
