"""How many operations a molecule's point group has."""

from itertools import product

import ase
import numpy as np
from scipy.spatial.distance import cdist

_TOLERANCE = 0.05  # in A


def is_linear(atoms: ase.Atoms) -> bool:
    arms = atoms.positions - atoms.get_center_of_mass()
    return len(atoms) < 3 or bool(np.linalg.svd(arms, compute_uv=False)[1] < _TOLERANCE)


def symmetry_counts(atoms: ase.Atoms) -> tuple[int, int]:
    """The numbers of proper and of improper operations. Isotopes count as different atoms.

    Of a linear molecule's operations, only those that move atoms differently are counted.
    """
    arms = atoms.positions - atoms.get_center_of_mass()
    unlike = cdist(*[np.c_[atoms.numbers, atoms.get_masses()]] * 2) > 0.2

    def is_symmetry(operation: np.ndarray) -> bool:
        return bool((cdist(arms @ operation, arms) + unlike).min(axis=1).max() < _TOLERANCE)

    if is_linear(atoms):
        return (1 + is_symmetry(-np.eye(3)),) * 2
    # An operation is fixed by where it takes two atoms that are not in line with the centre.
    radii = np.linalg.norm(arms, axis=1)
    first = int(radii.argmax())
    second = int(np.linalg.norm(np.cross(arms[first], arms), axis=1).argmax())
    images = (
        np.flatnonzero(~unlike[n] & (abs(radii - radii[n]) < _TOLERANCE)) for n in (first, second)
    )
    gap, counts = np.linalg.norm(arms[first] - arms[second]), [0, 0]
    for a, b in product(*images):
        if abs(np.linalg.norm(arms[a] - arms[b]) - gap) < 2 * _TOLERANCE:
            for index, hand in enumerate((1, -1)):
                target = _frame(arms[a], arms[b]) * np.c_[[1, 1, hand]]
                counts[index] += is_symmetry(_frame(arms[first], arms[second]).T @ target)
    return counts[0], counts[1]


def _frame(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    normal = np.cross(first, second)
    axes = np.array([first, np.cross(normal, first), normal])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
