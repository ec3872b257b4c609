"""A model's errors against DFT labels."""

import numpy as np
from ase import units

import gto_basis

from .labels import Labels, Paths, centred, check_theory
from .model import Model

_GRID_LEVEL = 3  # finer than in training
_KCAL = units.kcal / units.mol

UNITS = {
    "molecules": "",
    "afe": "absolute fractional error of the density",
    "afe_free_atoms": "the same for the free atoms alone",
    "dipole_mae": "D, length of the error vector",
    "force_mae": "kcal/mol/A, over components",
    "energy_mae": "kcal/mol",
}


def evaluate(model: Model, data: Paths) -> dict[str, float]:
    """Mean errors on label datasets, in the paper's units.

    The keys are ``afe`` (sum w |rho - rho_ref| / sum w rho_ref), ``afe_free_atoms``, ``dipole_mae``
    (D), ``force_mae`` (kcal/mol/A), ``energy_mae`` (kcal/mol) and ``molecules``.
    """
    labels = Labels.read(data)
    check_theory(labels.theory, model.card["theory"])
    return score(model, labels)


def score(model: Model, labels: Labels) -> dict[str, float]:
    rows = []
    predictions = model.predict([item.atoms for item in labels.items])
    for seed, (item, found) in enumerate(zip(labels.items, predictions, strict=True)):
        numbers, centres = item.atoms.numbers, centred(item, model.device).double()
        grid = gto_basis.becke_quadrature(numbers, centres, _GRID_LEVEL, seed)
        sad = gto_basis.Promolecule(model.free_atoms, numbers, centres)
        points, weights, reference, free = (
            each.numpy(force=True)
            for each in (*grid, labels.density(item, centres)(grid.points), sad(grid.points))
        )
        learned = found.density(points * units.Bohr + item.atoms.positions.mean(axis=0))
        rows.append(
            [
                weights @ abs(learned * units.Bohr**3 - reference) / (weights @ reference),
                weights @ abs(free - reference) / (weights @ reference),
                np.linalg.norm(found.dipole - item.dipole) / units.Debye,
                abs(found.forces - item.forces).mean() / _KCAL,
                abs(found.energy - item.energy) / _KCAL,
            ]
        )
    return dict(zip(UNITS, [len(rows), *np.mean(rows, axis=0).tolist()], strict=True))
