"""From an asymmetric unit and the possible settings of its space group to a full cell."""

from collections.abc import Callable, Sequence

import ase
import numpy as np

from .sites import SAME_SITE, distinct_atoms, first_few
from .space_groups import Setting

_MOST_IMAGES = 2_000_000


def fill_cell(
    sites: ase.Atoms,
    labels: Sequence[str],
    settings: Sequence[Setting],
    check: Callable[[ase.Atoms], None] = lambda atoms: None,
) -> ase.Atoms:
    """All atoms of the cell. Each atom's entry in the array "site" is its index in ``sites``.

    A setting is ruled out if atoms overlap in it, or if ``check`` raises a ValueError. Those that
    remain must give one structure.
    """
    found: list[tuple[str, ase.Atoms]] = []
    errors = []
    for setting in settings:
        try:
            atoms = _expanded(sites, labels, setting)
            check(atoms)
        except ValueError as error:
            errors.append(error)
            continue
        if not any(_same(atoms, other) for _, other in found):
            found.append((setting.name, atoms))
    if not found:
        raise errors[0]
    if len(found) > 1:
        readings = first_few([f"{name} ({len(atoms)} atoms)" for name, atoms in found])
        raise ValueError(
            f"the space group has more than one reading: {readings}. "
            "State just one, by its full name or by all of its symmetry operations"
        )
    return found[0][1]


def _expanded(sites: ase.Atoms, labels: Sequence[str], setting: Setting) -> ase.Atoms:
    count = len(setting.operations)
    if len(sites) * count > _MOST_IMAGES:
        raise ValueError(
            f"{len(sites):,} sites and {count} symmetry operations are past the limit of "
            f"{_MOST_IMAGES:,} positions: if all atoms are listed, set the space group to P 1"
        )

    def images(fractions: np.ndarray) -> np.ndarray:
        rotations, translations = setting.operations[:, :, :3], setting.operations[:, :, 3]
        return (fractions @ rotations.mT).swapaxes(0, 1) + translations

    # A site whose coordinates were rounded moves onto its special position, the mean of its
    # nearby images. The second pass includes images that were too far from the first guess.
    fractions = sites.get_scaled_positions(wrap=False)
    for _ in range(2):
        shifts = (images(fractions) - fractions[:, None] + 0.5) % 1 - 0.5
        near = np.linalg.norm(shifts @ sites.cell[:], axis=2, keepdims=True) < SAME_SITE
        fractions = fractions + np.mean(shifts, axis=1, where=near)
    site = np.arange(len(sites)).repeat(count)
    atoms = sites[site]
    atoms.set_scaled_positions(images(fractions).reshape(-1, 3).round(12) % 1)
    atoms.set_array("site", site)
    return distinct_atoms(atoms, [labels[n] for n in site.tolist()])


def _same(one: ase.Atoms, other: ase.Atoms) -> bool:
    try:
        return len(one) == len(other) == len(distinct_atoms(one + other))
    except ValueError:  # atoms of the one overlap with atoms of the other
        return False
