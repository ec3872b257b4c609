"""Predicted densities as starting points for DFT."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, pi, sqrt
from typing import Any

import ase
import numpy as np
from ase.units import Bohr

import gto_basis
import sim_data
from sim_data.labels import Gaussians

from ..model.domain import ExtrapolationError
from ..model.prediction import Prediction
from ..model.shipped import GENERAL, load, model_for
from ..model.trained import Model

_LOWEST_DENSITY = 1e-7  # e / bohr^3; below this, a predicted density may be negative
_STEP = 1e-3  # the relative step of the finite differences in an exponent


def initial_guess(calculation: Any, model: Model | None = None) -> np.ndarray:
    """A density matrix to start PySCF from: ``scf.kernel(densnet.initial_guess(scf))``.

    ``calculation`` is a PySCF SCF object or molecule, in any basis. The guess costs about one Fock
    build. Without a ``model``, the shipped one that fits is used. PySCF leaves its first Fock
    matrix out of DIIS, since its own guess is crude. This function sets ``diis_start_cycle`` to 0,
    so that the matrix is kept.
    """
    mol = getattr(calculation, "mol", calculation)
    elements = [mol.atom_pure_symbol(atom) for atom in range(mol.natm)]
    atoms = ase.Atoms(elements, mol.atom_coords() * Bohr)
    (start,) = starts(model or _guessing_model(atoms), [atoms])
    if calculation is not mol:
        calculation.diis_start_cycle = 0
    return sim_data.initial_guess(mol, start, getattr(calculation, "xc", "pbe"))


def _guessing_model(atoms: ase.Atoms) -> Model:
    try:
        return model_for(atoms)
    except ExtrapolationError:  # a poor guess costs only SCF cycles
        return load(GENERAL, extrapolate=True)


def starts(model: Model, molecules: Sequence[ase.Atoms]) -> list["Start"]:
    """The predicted densities, as initial guesses for the ``starts`` of `sim_data.label`."""
    return [Start(each.field, _gaussians(each)) for each in model.predict(molecules)]


@dataclass(frozen=True)
class Start:
    """A `sim_data.labels.guess.Density`. It holds no model, so it is cheap to send to a worker."""

    field: gto_basis.Field
    terms: list[Gaussians]

    def gaussians(self) -> list[Gaussians]:
        return self.terms

    def sample(self, points: np.ndarray) -> np.ndarray:
        values, gradient = (each.numpy(force=True) for each in self.field.with_gradient(points))
        return np.vstack([values, gradient.T]) * (values > _LOWEST_DENSITY)


def _gaussians(prediction: Prediction) -> list[Gaussians]:
    terms = []
    for each in prediction.expansions:
        centres, exponents, coefficients = (
            tensor.double().numpy(force=True)
            for tensor in (each.centres, each.exponents, each.coefficients)
        )
        for l in range(each.lmax + 1):
            own = coefficients[..., l * l : (l + 1) ** 2]
            site, k = np.nonzero(own.any(axis=2))
            terms.append(Gaussians(l, centres[site], exponents[site, k], own[site, k]))
    if not prediction.model.network.sizes.delta:  # the expansions are then the whole density
        return terms
    for number in np.unique(prediction.numbers):
        exponents, weights = _as_s_gaussians(prediction.model.free_atoms[number])
        centres = prediction.positions[prediction.numbers == number] / Bohr
        exponents, weights = np.tile([exponents, weights], len(centres))
        centres = centres.repeat(len(exponents) // len(centres), axis=0)
        terms.append(Gaussians(0, centres, exponents, sqrt(4 * pi) * weights[:, None]))
    return terms


def _as_s_gaussians(atom: gto_basis.FreeAtom) -> tuple[np.ndarray, np.ndarray]:
    """The exponents and weights of s Gaussians that sum to a free atom's density.

    r^2l exp(-p r^2) is, up to its sign, the l-th derivative of exp(-p r^2) with respect to p. That
    derivative is taken by finite differences.
    """
    exponents, weights = [], []
    for shell in atom.shells:
        sums = np.add.outer(shell.exponents, shell.exponents).ravel()
        products = np.outer(shell.coefficients, shell.coefficients).ravel()
        for n in range(shell.l + 1):
            exponents.append(sums * (1 + _STEP * (n - shell.l / 2)))
            weights.append(products * (-1) ** n * comb(shell.l, n) / (_STEP * sums) ** shell.l)
    distinct, places = np.unique(np.concatenate(exponents), return_inverse=True)
    return distinct, np.bincount(places, np.concatenate(weights))
