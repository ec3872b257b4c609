"""A GGA's grid integrals. All but the final energy are in single precision."""

import numba
import numpy as np
from pyscf import dft, gto
from scipy.spatial import KDTree

from .basis_values import BasisValues

_BLOCK = 320  # points; few enough to stay in the cache
_PRODUCT_RULE = np.c_[[1.0, 2.0, 2.0, 2.0]]


class Grid:
    """PySCF's grid of one ``level``, in blocks of nearby points.

    Orbitals here have the shape [functions, n], each scaled by the square root of its occupation.
    """

    def __init__(self, mol: gto.Mole, functional: str, level: int) -> None:
        self.mol, self.functional, self._values = mol, functional, BasisValues(mol)
        self.grids = dft.Grids(mol).set(level=level, alignment=0).build(sort_grids=False)
        order = KDTree(self.grids.coords, leafsize=_BLOCK // 4).indices
        self.points, self.weights = self.grids.coords[order], self.grids.weights[order]
        self._owners = self.grids.atm_idx[order]
        self._blocks = [slice(n, n + _BLOCK) for n in range(0, len(order), _BLOCK)]
        self._slopes, self._half = np.zeros((4, 1)), np.zeros((mol.nao,) * 2)

    def __call__(self, orbitals: np.ndarray) -> np.ndarray:
        """The matrix of the exchange-correlation potential."""
        return self.matrix(self.local(self._density(orbitals.astype(np.float32)))[1])

    def local(self, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The energy per volume, and its derivatives [4, n] with respect to ``rho``.

        ``rho`` [4, n] holds the density and its gradient.
        """
        found = dft.numint.NumInt().eval_xc_eff(self.functional, rho, deriv=1, xctype="GGA")
        return found[0] * rho[0], found[1]

    def matrix(self, slopes: np.ndarray) -> np.ndarray:
        """The matrix of the exchange-correlation potential, from the derivatives of `local`.

        Only the change since the last call is integrated, so that rounding errors shrink with it.
        A diffuse basis would magnify them until they stopped the SCF from converging.
        """
        change = ((slopes - self._slopes) * self.weights * _PRODUCT_RULE / 2).astype(np.float32)
        for block in self._blocks:
            rows, chi = self._values(self.points[block], np.float32)
            _add_at(self._half, rows, chi[0] @ np.einsum("xup,xp->up", chi, change[:, block]).T)
        self._slopes = slopes
        return self._half + self._half.T

    def energy_and_gradient(self, orbitals: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The energy, its gradient [atoms, 3] at fixed orbitals with the grid's response, and the
        potential's matrix times the ``orbitals``.

        The density is in double precision here, since rounding errors in the cores add up.
        """
        mol, single, owners = self.mol, orbitals.astype(np.float32), self._owners
        homes = np.repeat(np.arange(mol.natm), np.diff(mol.aoslice_by_atom()[:, 2:])[:, 0])
        gradient, (energies, slopes) = np.zeros((mol.natm, 3)), self.local(self._density(orbitals))
        slopes, acted = (slopes * self.weights).astype(np.float32), np.zeros_like(orbitals)
        for block in self._blocks:
            rows, chi = self._values(self.points[block], np.float32, slopes[1:, block])
            weighted, own = np.einsum("xup,xp->up", chi[:4], slopes[:, block]), single[rows]
            psi, weighted_psi = own.T @ chi[0], own.T @ weighted
            first, second = own @ weighted_psi, own @ psi
            acted[rows] += chi[0] @ (weighted_psi - slopes[0, block] * psi).T + weighted @ psi.T
            for axis in range(3):
                terms = chi[1 + axis], first, chi[4 + axis], second
                _add_basis_gradient(gradient[:, axis], *terms, homes[rows], owners[block])
        adjust = self.grids.radii_adjust(mol, self.grids.atomic_radii)
        shifts = np.array([[adjust(i, j, 0.0) for j in range(mol.natm)] for i in range(mol.natm)])
        shares = energies * self.weights
        gradient += _partition_gradient(mol.atom_coords(), shifts, self.points, owners, shares)
        return float(shares.sum()), gradient, acted

    def _density(self, orbitals: np.ndarray) -> np.ndarray:
        """The density and its gradient [4, points], computed in the precision of ``orbitals``."""
        rho = np.empty((4, len(self.points)))
        for block in self._blocks:
            rows, chi = self._values(self.points[block], orbitals.dtype.type)
            psi = orbitals[rows].T @ chi
            rho[:, block] = np.einsum("xnp,np->xp", psi, psi[0])
        return rho * _PRODUCT_RULE


@numba.njit(cache=True)
def _add_at(matrix: np.ndarray, rows: np.ndarray, block: np.ndarray) -> None:
    columns = rows.astype(np.uintp)  # an unsigned index needs no test of its sign
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            matrix[row, column] += block[i, j]


@numba.njit(cache=True, fastmath=True)
def _add_basis_gradient(
    gradient: np.ndarray,
    slope: np.ndarray,
    first: np.ndarray,
    bend: np.ndarray,
    second: np.ndarray,
    homes: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Add the terms from moving each basis function and each point with its atom, along one axis.

    ``homes`` are the atoms of the functions, and ``owners`` the atoms of the points.
    """
    on_points = np.zeros(len(owners))
    for u, home in enumerate(homes):
        total = 0.0
        for p in range(len(owners)):
            term = np.float64(slope[u, p] * first[u, p] + bend[u, p] * second[u, p])
            on_points[p] += term
            total += term
        gradient[home] -= 2 * total
    for p, owner in enumerate(owners):
        gradient[owner] += 2 * on_points[p]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _partition_gradient(
    centres: np.ndarray,
    shifts: np.ndarray,
    points: np.ndarray,
    owners: np.ndarray,
    energies: np.ndarray,
) -> np.ndarray:
    """The nuclear gradient of the points' ``energies``, through Becke's partition weights."""
    n = len(centres)
    apart = centres.reshape(n, 1, 3) - centres
    inverse = 1 / (np.sqrt((apart**2).sum(axis=2)) + np.eye(n))
    gradient, stretch, slopes = np.zeros((n, 3)), np.zeros((n, n)), np.empty((n, n))
    r, cells, radial = np.empty(n), np.empty(n), np.empty(n)
    for p in np.flatnonzero(np.abs(energies) > 1e-13):
        for i in range(n):
            dx, dy = points[p, 0] - centres[i, 0], points[p, 1] - centres[i, 1]
            r[i] = np.sqrt(dx * dx + dy * dy + (points[p, 2] - centres[i, 2]) ** 2)
        for i in range(n):
            cell = 1.0
            for j in range(n):
                mu = (r[i] - r[j]) * inverse[i, j]
                nu, slope = mu + shifts[i, j] * (1 - mu * mu), 1 - 2 * shifts[i, j] * mu
                for _ in range(3):
                    nu, slope = nu * (1.5 - 0.5 * nu * nu), slope * 1.5 * (1 - nu * nu)
                factor = max(1 - nu, 1e-14)  # anything smaller is rounding error
                cell, slopes[i, j] = cell * factor, -slope * inverse[i, j] / factor
            cells[i] = cell
        cells /= -cells.sum()
        cells[owners[p]] += 1
        radial[:] = 0.0
        for i in range(n):
            share, total = energies[p] * cells[i], 0.0
            for j in range(n):
                term = share * slopes[i, j]
                total += term
                radial[j] -= term
                stretch[i, j] -= term * (r[i] - r[j])
            radial[i] += total
        for i in range(n):
            for x in range(3):
                term = radial[i] * (points[p, x] - centres[i, x]) / r[i]
                gradient[i, x] -= term
                gradient[owners[p], x] += term
    return gradient + (((stretch + stretch.T) * inverse**2).reshape(n, n, 1) * apart).sum(axis=1)
