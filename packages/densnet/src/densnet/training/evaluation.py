"""A model's errors against DFT labels."""

from collections import defaultdict
from importlib.util import find_spec

import numpy as np
import torch
from ase import units

import gto_basis
import sim_data

from ..model.estimate import KCAL
from ..model.prediction import Prediction, positive
from ..model.trained import Model
from .labels import Label, Labels, Paths, check_theory

_GRID_LEVEL, _AFE_GRID_LEVEL = 3, 1  # energies need a finer grid than the AFE alone
_LOW_DENSITY = 1e-6  # e / bohr^3; below this, |grad rho|^2 / rho of a fitted density is noise
_FITTED = 3  # the number of molecules on which density fitting is compared

BASELINES = ("free_atoms", "fitted")
UNITS = {
    "molecules": "",
    "afe": "absolute fractional error of the density",
    "afe_valence": "the same error over the valence electrons",
    "gradient_error": "the AFE of the density's gradient",
    "lda_xc_mae": "kcal/mol, LDA exchange-correlation energy",
    "pbe_xc_mae": "kcal/mol, PBE exchange-correlation energy",
    "von_weizsaecker_mae": "kcal/mol, kinetic energy",
    "dipole_mae": "D, length of the error vector",
    "dipole_size_mae": "D",
    "dipole_angle": "degrees",
    "force_mae": "kcal/mol/A, over components",
    "force_mae_expected": "the same, as the model estimates it",
    "energy_mae": "kcal/mol",
}


def evaluate(model: Model, data: Paths, *, fitting: bool = True) -> dict[str, float]:
    """Mean errors on label datasets, as `densnet evaluate` prints them with their units.

    Two baselines are included. Keys that end in ``_free_atoms`` give the errors of the free atoms
    alone. Keys that end in ``_fitted`` give those of conventional density fitting, on up to three
    of the labels, unless ``fitting`` is off. Density fitting and the exchange-correlation energies
    need PySCF, and are left out without it.
    """
    labels = Labels.read(data)
    check_theory(labels.theory, model.card["theory"])
    return score(model, labels, gradients=True, fitted=_FITTED if fitting else 0)


def score(
    model: Model, labels: Labels, gradients: bool = False, fitted: int = 0
) -> dict[str, float]:
    rows = defaultdict(list)
    predictions = model.predict([item.atoms for item in labels.items])
    to_fit = np.linspace(0, len(predictions) - 1, fitted if find_spec("pyscf") else 0).round()
    for seed, (item, found) in enumerate(zip(labels.items, predictions, strict=True)):
        errors = {
            "force_mae": abs(found.forces - item.forces).mean() / KCAL,
            "energy_mae": abs(found.energy - item.energy) / KCAL,
        }
        if model.estimate:
            errors["force_mae_expected"] = found.force_errors.mean() / KCAL
        if item.source:
            errors |= _density_errors(labels, item, found, seed, gradients, seed in to_fit)
        elif item.dipole is not None:
            errors |= _dipole_errors(found.dipole, item.dipole)
        for name, value in errors.items():
            rows[name].append(value)
    return {"molecules": len(predictions)} | {key: float(np.mean(row)) for key, row in rows.items()}


def _density_errors(
    labels: Labels, item: Label, found: Prediction, seed: int, gradients: bool, fit: bool
) -> dict[str, float]:
    numbers = item.atoms.numbers
    centres = torch.tensor(item.atoms.positions / units.Bohr, device=found.model.device)
    level = _GRID_LEVEL if gradients else _AFE_GRID_LEVEL
    grid = gto_basis.becke_quadrature(numbers, centres, level, seed)
    weights = grid.weights.numpy(force=True)

    def sample(field: gto_basis.Field) -> np.ndarray:
        """The density and, if wanted, its gradient: [1 or 4, points]."""
        values, *gradient = field.with_gradient(grid.points) if gradients else [field(grid.points)]
        return torch.column_stack([positive(values), *gradient]).T.contiguous().numpy(force=True)

    fields = {"": (found.field, found.dipole), "_free_atoms": (found.free_atoms, np.zeros(3))}
    if fit:
        method = sim_data.Method(**labels.theory)
        shells, coefficients = sim_data.fit_density(item.atoms, item.orbitals, method)
        basis = gto_basis.Basis.from_dict(shells)
        expansion = basis.expansion(numbers, centres, centres.new_tensor(coefficients))
        # A Coulomb fit keeps the charge only nearly, so its dipole needs an origin in the molecule.
        middle = numbers @ item.atoms.positions / numbers.sum()
        electrons = expansion.dipole().numpy(force=True) * units.Bohr
        fields["_fitted"] = expansion, middle * expansion.charge().item() - electrons

    reference = sample(labels.density(item, centres))
    errors: dict[str, float] = {}
    valence = sum(int(n) - max(core for core in (0, 2, 10, 18) if core < n) for n in numbers)
    exact = _energies(reference, weights) if gradients else {}
    for suffix, (field, dipole) in fields.items():
        rho = sample(field)
        misplaced = weights @ abs(rho[0] - reference[0])
        own = {"afe": misplaced / (weights @ reference[0]), "afe_valence": misplaced / valence}
        if gradients:
            wrong, size = (
                np.linalg.norm(each[1:], axis=0) for each in (rho - reference, reference)
            )
            own["gradient_error"] = weights @ wrong / (weights @ size)
            own |= {key: abs(value - exact[key]) for key, value in _energies(rho, weights).items()}
        own |= _dipole_errors(dipole, np.asarray(item.dipole))
        errors |= {name + suffix: value for name, value in own.items()}
    del errors["dipole_angle_free_atoms"]  # free atoms have no dipole
    return errors


def _energies(rho: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    dense = rho[0] > _LOW_DENSITY
    rho, weights = rho[:, dense], weights[dense] * units.Hartree / KCAL
    energies = {"von_weizsaecker_mae": weights @ ((rho[1:] ** 2).sum(axis=0) / (8 * rho[0]))}
    if find_spec("pyscf"):
        for name, functional in (("lda", "lda,vwn"), ("pbe", "pbe")):
            energies[f"{name}_xc_mae"] = weights @ sim_data.xc_energy_density(functional, rho)
    return energies


def _dipole_errors(found: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    sizes = np.linalg.norm([found - reference, found, reference], axis=1) / units.Debye
    angle = np.arctan2(np.linalg.norm(np.cross(found, reference)), found @ reference)
    return {
        "dipole_mae": sizes[0],
        "dipole_size_mae": abs(sizes[1] - sizes[2]),
        "dipole_angle": np.degrees(angle),
    }
