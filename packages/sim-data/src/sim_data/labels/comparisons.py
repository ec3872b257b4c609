"""Tools from PySCF for evaluating a predicted density: libxc, and conventional density fitting."""

from typing import Any

import ase
import numpy as np
from pyscf import df, dft, lib

from .kohn_sham import build, shells
from .schema import Method

_FITTING = Method(basis="aug-cc-pvqz-jkfit")


def xc_energy_density(functional: str, rho: np.ndarray) -> np.ndarray:
    """The exchange-correlation energy per volume [n] of an LDA or GGA, in atomic units.

    ``rho`` [4, n] holds the density and its gradient.
    """
    local = dft.libxc.xc_type(functional) == "LDA"
    return np.asarray(rho[0] * dft.libxc.eval_xc(functional, rho[0] if local else rho, deriv=0)[0])


def fit_density(
    atoms: ase.Atoms, orbitals: Any, method: Method
) -> tuple[dict[int, list[dict[str, Any]]], np.ndarray]:
    """The shells of aug-cc-pVQZ-JKFIT, and the orbitals' density, Coulomb-fitted in them."""
    numbers = atoms.numbers.tolist()
    molecule, fitting = (build(numbers, atoms.positions, each) for each in (method, _FITTING))
    matrix = 4 * np.asarray(orbitals, float) @ np.transpose(orbitals)
    packed = lib.pack_tril(matrix - np.diag(matrix.diagonal()) / 2)
    whole = 0, molecule.nbas, 0, molecule.nbas
    projections = [
        packed @ df.incore.aux_e2(molecule, fitting, aosym="s2ij", shls_slice=(*whole, *own[:2]))
        for own in fitting.aoslice_by_atom()
    ]
    coefficients = np.linalg.solve(fitting.intor("int2c2e"), np.concatenate(projections))
    return {number: shells(number, _FITTING) for number in set(numbers)}, coefficients
