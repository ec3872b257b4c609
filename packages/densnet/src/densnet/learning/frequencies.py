"""Checking a model's harmonic frequencies against DFT, with one label for each mode.

A frequency is stationary in the shape of its mode, so DFT's curvature along the model's mode gives
DFT's frequency to second order. Taking the difference from the model's own forces at the same
geometries cancels the anharmonicity.
"""

from collections.abc import Sequence

import ase
import numpy as np

from ..model.trained import Model
from ..modes.assignment import wavenumbers_of
from ..properties.harmonic import vibrations
from ..training.labels import Label

_MOST_MODES, _LOWEST = 8, 400.0  # cm^-1; softer modes would drown in the noise of DFT's forces
_STEP = 0.02  # A, of the atom that moves furthest


def displaced_frames(model: Model, atoms: ase.Atoms) -> list[ase.Atoms]:
    """The minimum near ``atoms``, then a small step along each of some evenly spread modes."""
    modes = vibrations(model, atoms)
    shapes = modes.displacement.values[modes.wavenumber.values > _LOWEST]
    chosen = np.linspace(0, len(shapes) - 1, min(len(shapes), _MOST_MODES)).round().astype(int)
    steps = [_STEP * each / np.linalg.norm(each, axis=1).max() for each in shapes[chosen]]
    return [ase.Atoms(atoms.numbers, modes.positions.values + step) for step in (0, *steps)]


def frequency_pairs(model: Model, labels: Sequence[Label], masses: np.ndarray) -> list[list[float]]:
    """The model's and DFT's wavenumber for each mode, from the labels of `displaced_frames`."""
    found = model.predict([label.atoms for label in labels])
    misses = np.array([(a.forces - b.forces).ravel() for a, b in zip(found, labels, strict=True)])
    steps = np.array(
        [(each.atoms.positions - labels[0].atoms.positions).ravel() for each in labels]
    )
    hessian = vibrations(model, labels[0].atoms, optimise=False).hessian.values
    ours = np.einsum("mi,ij,mj->m", steps, hessian, steps)[1:]
    theirs = ours + ((misses - misses[0]) * steps).sum(axis=1)[1:]
    squares = np.array([ours, theirs]) / (steps[1:] ** 2 @ masses.repeat(3))
    return list(wavenumbers_of(squares).T.round(1).tolist())
