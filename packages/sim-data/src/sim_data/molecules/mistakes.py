"""Recognising common mistakes in a geometry: a wrong unit, a flat drawing, or missing hydrogens.

Each test looks at the whole molecule, so that a thermal distortion does not trigger it. Distances
are compared as ratios to the sum of the two atoms' covalent radii.
"""

from typing import NamedTuple

import ase
import numpy as np
from ase.data import atomic_numbers, covalent_radii
from ase.units import Bohr

from ..storage.atomic import PathLike

BOND_RATIOS = 0.72, 1.28  # from triple bonds to thermally stretched single bonds
DRAWING = (
    "is a flat 2D drawing, not a 3D geometry. Generate 3D coordinates with all hydrogens, in a "
    "molecule editor or with `obabel --gen3d`"
)
_OVERLAP = 0.5
_FEW = 50  # atoms; up to this size, computing all distances is faster than a k-d tree
_NEIGHBOURS = 4
_UNITS = {"bohr": Bohr, "nm": 10.0, "pm": 0.01}
_NONMETALS = "H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "I"
_COVALENT = np.isin(np.arange(len(covalent_radii)), [atomic_numbers[each] for each in _NONMETALS])


class Mistake(ValueError):
    """What is wrong with a file, or with its record ``index``.

    The message is a sentence without its subject, such as "is empty". `about` adds the subject.
    """

    def __init__(self, predicate: str, index: int | None = None) -> None:
        super().__init__(predicate)
        self.index = index

    def about(self, path: PathLike) -> str:
        return f"{path} {self}" if self.index is None else f"record {self.index} of {path} {self}"


class Neighbours(NamedTuple):
    """For each atom, the ``indices`` of at least its nearest neighbours, and their distances.

    Each of the ``ratios`` is a distance divided by the sum of the two covalent radii.
    """

    indices: np.ndarray
    ratios: np.ndarray


def neighbours(atoms: ase.Atoms) -> Neighbours:
    positions, radii = atoms.positions, covalent_radii[atoms.numbers]
    own = np.arange(len(atoms))
    if len(atoms) <= _FEW:
        offsets = positions[:, None] - positions
        indices, distances = own[None].repeat(len(own), 0), np.sqrt((offsets * offsets).sum(axis=2))
    else:
        from scipy.spatial import KDTree

        distances, indices = KDTree(positions).query(positions, k=_NEIGHBOURS + 1)
        indices = indices.clip(max=len(atoms) - 1)  # an infinite distance has no index
    ratios = distances / (radii[:, None] + radii[indices])
    ratios[indices == own[:, None]] = np.inf
    return Neighbours(indices, ratios)


def find_mistake(atoms: ase.Atoms, near: Neighbours) -> str | None:
    """The mistake in ``atoms`` as a sentence without its subject, or None if there is none."""
    if unit := evident_unit(atoms, near):
        return (
            f"has bond lengths that fit coordinates in {unit}, not in angstrom. Multiply them by "
            f"{_UNITS[unit]:.6g}, or put units={unit} in the comment line of an XYZ file"
        )
    if not (carbons := atoms.numbers == 6).any():
        return None
    hydrogens, nearest = atoms.numbers == 1, near.ratios.min(axis=1)
    if is_flat(atoms) and hydrogens.any() and len(atoms) > 3:
        odd = (nearest < BOND_RATIOS[0]) | (nearest > BOND_RATIOS[1])
        if odd[hydrogens].all() or odd[carbons].all():
            return DRAWING
    bonded = near.ratios < BOND_RATIOS[1]
    if not (bonded & hydrogens[near.indices])[carbons].any() and _has_bare_carbons(atoms, near):
        return (
            f"({atoms.get_chemical_formula()}) lacks the hydrogen atoms on its carbons. Add them "
            "in a molecule editor, or with `obabel -h`"
        )
    return None


def evident_unit(atoms: ase.Atoms, near: Neighbours | None = None) -> str | None:
    """The unit other than angstrom in which every atom would have a bond of ordinary length."""
    if len(atoms) < 2 or not np.isfinite(atoms.positions).all():
        return None
    nearest = (near or neighbours(atoms)).ratios.min(axis=1)
    low, high = nearest.min(), nearest.max()
    for unit, factor in _UNITS.items():
        if BOND_RATIOS[0] < factor * low and factor * high < BOND_RATIOS[1]:
            # Clusters of noble gases or metals, and chains of hydrogen, can be this loose.
            return unit if _COVALENT[atoms.numbers].all() and atoms.numbers.max() > 1 else None
    return None


def is_flat(atoms: ase.Atoms) -> bool:
    """Whether all atoms have the same z, as in a drawing."""
    return bool(np.ptp(atoms.positions[:, 2]) < 1e-3)


def _has_bare_carbons(atoms: ase.Atoms, near: Neighbours) -> bool:
    """Whether carbons have too few neighbours for the length of their bonds.

    A carbon with one neighbour should have a triple bond, and one with two neighbours should be
    linear. A single bent carbon is accepted, since it may be a carbene.
    """
    bent = 0
    for atom in np.flatnonzero(atoms.numbers == 6):
        bonded = near.ratios[atom] < BOND_RATIOS[1]
        ratios, others = near.ratios[atom, bonded], near.indices[atom, bonded]
        if len(others) == 1 and 0.9 < ratios[0] < 1.1:
            return True
        if len(others) == 2 and ratios.min() > 0.85:
            bent += atoms.get_angle(others[0], atom, others[1]) < 135
    return bent > 1


def check_overlap(atoms: ase.Atoms, near: Neighbours, name: str) -> None:
    """Raise a ValueError if two atoms are closer than half the sum of their covalent radii."""
    if near.ratios.min() < _OVERLAP:
        atom, column = np.unravel_index(near.ratios.argmin(), near.ratios.shape)
        pair = sorted((int(atom), int(near.indices[atom, column])))
        first, second = (f"{n} ({atoms.symbols[n]})" for n in pair)
        raise ValueError(
            f"atoms {first} and {second} of {name} overlap: they are "
            f"{atoms.get_distance(*pair):.3f} A apart. Look for a repeated or mistyped atom"
        )
