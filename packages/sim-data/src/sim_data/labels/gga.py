"""A GGA's grid integrals in single precision, which moves the energy by about 1e-6 hartree.

PySCF's own routines take two thirds of a label's time, and serve for all other functionals.
"""

from typing import Any

import numpy as np
from pyscf import dft, gto
from pyscf.grad.rks import grids_response_cc

_BLOCK = 896  # points; few enough to stay in the cache
_NEGLIGIBLE = 1e-7
_MOST_BYTES = 2e9
_SECOND = ((4, 5, 6), (5, 7, 8), (6, 8, 9))  # where PySCF puts each second derivative


class StoredGrid(dft.numint.NumInt):
    """For the SCF of one geometry: it evaluates the basis functions once, not in every cycle."""

    _coords: np.ndarray | None = None

    def nr_rks(
        self, mol: gto.Mole, grids: dft.Grids, xc_code: str, dms: Any, *rest: Any, **options: Any
    ) -> tuple[float, float, np.ndarray]:
        """The number of electrons, the energy and the matrix."""
        if self._xc_type(xc_code) != "GGA" or 16 * mol.nao * grids.size > _MOST_BYTES:
            return super().nr_rks(mol, grids, xc_code, dms, *rest, **options)
        if self._coords is not grids.coords:
            self._coords = grids.coords
            starts = range(0, grids.size, _BLOCK)
            self._blocks = [_values(mol, grids.coords[n : n + _BLOCK], 1) for n in starts]
        density_matrix, densities = np.asarray(dms, np.float32), []
        for rows, chi in self._blocks:
            half = density_matrix[np.ix_(rows, rows)] @ chi[0]
            densities.append(np.einsum("xup,up->xp", chi, half))
        rho = np.concatenate(densities, axis=1) * np.c_[[1.0, 2.0, 2.0, 2.0]]
        per_electron, slopes = self.eval_xc_eff(xc_code, rho, deriv=1, xctype="GGA")[:2]
        slopes = (slopes * grids.weights * np.c_[[0.5, 1, 1, 1]]).astype(np.float32)
        matrix, start = np.zeros(dms.shape), 0
        for rows, chi in self._blocks:
            own, start = slopes[:, start : start + chi.shape[2]], start + chi.shape[2]
            matrix[np.ix_(rows, rows)] += chi[0] @ np.einsum("xup,xp->up", chi, own).T
        electrons = rho[0] * grids.weights
        return electrons.sum(), electrons @ per_electron, matrix + matrix.T


def xc_gradient(scf: dft.rks.RKS) -> np.ndarray:
    """dE_xc / dR [atoms, 3] at fixed orbital coefficients, the grid's own movement included."""
    mol, orbitals = scf.mol, (2**0.5 * scf.mo_coeff[:, scf.mo_occ > 0]).astype(np.float32)
    owners = np.repeat(np.arange(mol.natm), np.diff(mol.aoslice_by_atom()[:, 2:])[:, 0])
    gradient = np.zeros((mol.natm, 3))
    for atom, (points, weights, weight_slopes) in enumerate(grids_response_cc(scf.grids)):
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            rows, chi = _values(mol, points[block], 2)
            psi = orbitals[rows].T @ chi[:4]
            rho = np.einsum("xnp,np->xp", psi, psi[0]) * np.c_[[1.0, 2.0, 2.0, 2.0]]
            per_electron, slopes = scf._numint.eval_xc_eff(scf.xc, rho, deriv=1, xctype="GGA")[:2]
            slopes = (slopes * weights[block]).astype(np.float32)
            first, second = orbitals[rows] @ [np.einsum("xnp,xp->np", psi, slopes), psi[0]]
            pushes = np.einsum("xup,up->ux", chi[1:4], first)
            for places, slope in zip(_SECOND, slopes[1:], strict=True):
                scaled = second * slope
                pushes += np.transpose([np.einsum("up,up->u", chi[n], scaled) for n in places])
            np.add.at(gradient, owners[rows], -2.0 * pushes)
            gradient[atom] += 2 * pushes.sum(axis=0, dtype=float)
            gradient += weight_slopes[..., block] @ (per_electron * rho[0])
    return gradient


def _values(mol: gto.Mole, points: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The functions that reach ``points``, and their derivatives [kinds, functions, points]."""
    chi = dft.numint.eval_ao(mol, points, deriv=order).transpose(0, 2, 1).astype(np.float32)
    chi *= abs(chi) > 1e-12  # products of smaller values are denormal, which is slow
    rows = np.flatnonzero(abs(chi[0]).max(axis=1) > _NEGLIGIBLE)
    return rows, chi if len(rows) == mol.nao else chi[:, rows]
