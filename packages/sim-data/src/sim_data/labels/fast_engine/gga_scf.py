"""The Kohn-Sham equations of a pure GGA. The results match those of PySCF's density-fitted RKS."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyscf import df, dft, gto, lib

from ...jobs.shards import SampleRejected
from ..guess import Converged, Density, Start
from .electrostatics import Electrostatics
from .gga import Grid

TOLERANCE = 2.5e-5  # of the orbital gradient, RMS over occupied orbitals
_FIRST_GOAL = 1e-3  # the orbital gradient at which the fine grid is first used
_GUESS_LEVEL = 1  # of the grid for an initial guess
_HISTORY = 12  # Fock matrices kept for DIIS
_DEPENDENT = 1e-8  # combinations of basis functions with a smaller overlap eigenvalue are dropped


class Solution(NamedTuple):
    """A converged SCF calculation, in atomic units and without dispersion."""

    energy: float
    gradient: np.ndarray
    orbitals: np.ndarray


def solve(scf: dft.rks.RKS, start: Start) -> Solution:
    """Solve the SCF with the settings of ``scf``, from ``start`` or else from PySCF's guess.

    The iteration is Pulay's DIIS. Each cycle uses a coarse grid, plus a correction: the difference
    between the fine and the coarse grid at a recent density. When the correction is updated, it is
    also updated in all earlier Fock matrices, so that the DIIS history stays valid.
    """
    mol, occupied = scf.mol, scf.mol.nelectron // 2
    field = Electrostatics(mol, df.make_auxmol(mol, scf.with_df.auxbasis))
    kinetic, basis = mol.intor("int1e_kin"), _orthonormal(mol.intor("int1e_ovlp"))
    coarse, fine = (Grid(mol, scf.xc, level) for level in (0, scf.grids.level))
    correction, goal = np.zeros((basis.shape[1],) * 2), _FIRST_GOAL
    if start is None:
        weights, vectors = np.linalg.eigh(first := scf.get_init_guess())
        potential = field(first)[1] + coarse(vectors * np.sqrt(weights.clip(0)))
    elif isinstance(start, Converged):
        first, scaled = 2 * start.orbitals @ start.orbitals.T, 2**0.5 * start.orbitals
        xc = fine(scaled)
        correction = basis.T @ (xc - coarse(scaled)) @ basis
        potential, goal = field(first)[1] + xc, TOLERANCE
    else:
        potential = _potential_of(start, field, coarse)
    fock = basis.T @ (kinetic + potential) @ basis
    states: deque[np.ndarray] = deque(maxlen=_HISTORY)
    focks, errors = states.copy(), states.copy()
    for _ in range(scf.max_cycle):
        states.append(np.linalg.eigh(fock)[1][:, :occupied].copy())
        orbitals = 2**0.5 * basis @ states[-1]
        energy, coulomb = field(density := orbitals @ orbitals.T)
        xc = coarse(orbitals)
        focks.append(basis.T @ (kinetic + coulomb + xc) @ basis + correction)
        errors.append(_commutator(focks[-1] @ states[-1], states[-1]))
        if _orbital_gradient(errors[-1], occupied) < goal:
            if goal > TOLERANCE:
                change = basis.T @ (fine(orbitals) - xc) @ basis
            else:  # the final integrals also show whether the fine grid agrees
                xc_energy, xc_gradient, acted = fine.energy_and_gradient(orbitals)
                acted = basis.T @ ((kinetic + coulomb) @ orbitals + acted) / 2**0.5
                if _orbital_gradient(_commutator(acted, states[-1]), occupied) < TOLERANCE:
                    break
                change = _symmetric_with(acted - focks[-1] @ states[-1], states[-1])
            correction, goal = correction + change, TOLERANCE
            for each in focks:
                each += change
            errors = deque(map(_commutator, map(np.matmul, focks, states), states), _HISTORY)
        fock = _diis_extrapolation(focks, errors)
    else:
        raise SampleRejected(f"the SCF did not converge in {scf.max_cycle} cycles")

    weighted = orbitals @ (states[-1].T @ acted) @ orbitals.T
    on_functions = np.einsum("xij,ij->ix", mol.intor("int1e_ipovlp"), 2 * weighted)
    on_functions -= np.einsum("xij,ij->ix", mol.intor("int1e_ipkin"), 2 * density)
    gradient = np.add.reduceat(on_functions, mol.aoslice_by_atom()[:, 2])
    gradient += field.gradient(density) + xc_gradient + scf.Gradients().grad_nuc()
    energy += xc_energy + np.vdot(kinetic, density) + mol.energy_nuc()
    return Solution(float(energy), gradient, orbitals / 2**0.5)


def initial_guess(mol: gto.Mole, density: Density, functional: str = "pbe") -> np.ndarray:
    """The density matrix of the lowest orbitals in the Kohn-Sham potential of ``density``.

    PBE is used in place of any ``functional`` that is not a pure GGA.
    """
    if mol.has_ecp() or mol.charge or mol.spin:
        raise ValueError("a guess needs a neutral, closed-shell molecule with all its electrons")
    spherical = mol.copy().set(cart=False, verbose=0)
    field = Electrostatics(spherical, df.make_auxmol(spherical))
    grid = Grid(spherical, functional if is_pure_gga(functional) else "pbe", _GUESS_LEVEL)
    fock = spherical.intor("int1e_kin") + _potential_of(density, field, grid)
    basis = _orthonormal(spherical.intor("int1e_ovlp"))
    orbitals = basis @ np.linalg.eigh(basis.T @ fock @ basis)[1][:, : mol.nelectron // 2]
    orbitals = mol.cart2sph_coeff() @ orbitals if mol.cart else orbitals
    occupations = np.full(orbitals.shape[1], 2.0)
    return lib.tag_array(2 * orbitals @ orbitals.T, mo_coeff=orbitals, mo_occ=occupations)


def is_pure_gga(functional: str) -> bool:
    """Whether this is a GGA with no exact exchange, nonlocal correlation or dispersion."""
    probe = dft.RKS(gto.M(atom="He", verbose=0), xc=functional)
    special = dft.libxc.is_hybrid_xc(functional) or probe.do_nlc() or probe.do_disp()
    return not special and dft.libxc.xc_type(functional) == "GGA"


def _potential_of(density: Density, field: Electrostatics, grid: Grid) -> np.ndarray:
    """The matrix of the Kohn-Sham potential of ``density``."""
    slopes = grid.local(density.sample(grid.points))[1]
    return field.matrix_of(density.gaussians()) + grid.matrix(slopes)


def _orthonormal(overlap: np.ndarray) -> np.ndarray:
    """Columns of orthonormal combinations of the basis functions."""
    sizes, vectors = np.linalg.eigh(overlap)
    return vectors[:, sizes > _DEPENDENT] / np.sqrt(sizes[sizes > _DEPENDENT])


def _commutator(acted: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The DIIS error vector, from the Fock matrix times the occupied ``state``.

    It is the commutator of that matrix with the occupied projector.
    """
    half = acted @ state.T
    return (half - half.T).ravel()


def _symmetric_with(acted: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The smallest symmetric matrix whose product with the occupied ``state`` is ``acted``."""
    half = (acted - state @ (state.T @ acted) / 2) @ state.T
    return np.asarray(half + half.T)


def _orbital_gradient(error: np.ndarray, occupied: int) -> float:
    """The orbital gradient that an ``error`` vector stands for, as RMS over occupied orbitals."""
    return float(np.linalg.norm(error) * (2 / occupied) ** 0.5)


def _diis_extrapolation(focks: Sequence[np.ndarray], errors: Sequence[np.ndarray]) -> np.ndarray:
    """The combination of ``focks`` whose combined error is smallest (DIIS)."""
    products = np.array([[first @ second for first in errors] for second in errors])
    scales = products.diagonal() ** -0.5
    system = products * np.outer(scales, scales) + 1e-12 * np.eye(len(errors))
    weights = scales * np.linalg.solve(system, scales)
    return np.tensordot(weights / weights.sum(), np.array(focks), 1)
