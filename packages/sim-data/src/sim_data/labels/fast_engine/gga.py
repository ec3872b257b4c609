"""A GGA's grid integrals. All but the final energy are in single precision."""

import numba
import numpy as np
from pyscf import dft, gto

_BLOCK = 448  # points; few enough to stay in the cache
_NEGLIGIBLE = 1e-11  # a function with a smaller sum of squares over a block is skipped there
_MOST_BYTES = 2e9
_SECOND = ((4, 5, 6), (5, 7, 8), (6, 8, 9))  # where PySCF puts each second derivative
_PRODUCT_RULE = np.c_[[1.0, 2.0, 2.0, 2.0]]

Values = tuple[np.ndarray, np.ndarray]


class Grid:
    """PySCF's grid of one ``level``. It caches the values of the basis functions, up to 2 GB.

    Orbitals here have the shape [functions, n], each scaled by the square root of its occupation.
    """

    def __init__(self, mol: gto.Mole, functional: str, level: int) -> None:
        self.mol, self.functional = mol, functional
        self.grids = dft.Grids(mol).set(level=level).build()
        self.points, self.weights = self.grids.coords, self.grids.weights
        self._blocks = [slice(n, n + _BLOCK) for n in range(0, len(self.points), _BLOCK)]
        self._stored: dict[int, Values] = {}
        self._bytes = 0

    def __call__(self, orbitals: np.ndarray) -> np.ndarray:
        """The matrix of the exchange-correlation potential."""
        orbitals = orbitals.astype(np.float32)
        rho = [
            _density(orbitals[rows].T @ chi) for rows, chi in map(self._cached_values, self._blocks)
        ]
        return self.matrix(self.local(np.concatenate(rho, axis=1))[1])

    def local(self, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The energy per volume, and its derivatives [4, n] with respect to ``rho``.

        ``rho`` [4, n] holds the density and its gradient.
        """
        found = dft.numint.NumInt().eval_xc_eff(self.functional, rho, deriv=1, xctype="GGA")
        return found[0] * rho[0], found[1]

    def matrix(self, slopes: np.ndarray) -> np.ndarray:
        """The matrix of the exchange-correlation potential, from the derivatives of `local`."""
        slopes = (slopes * self.weights * _PRODUCT_RULE / 2).astype(np.float32)
        half = np.zeros((self.mol.nao,) * 2)
        for block in self._blocks:
            rows, chi = self._cached_values(block)
            own = chi[0] @ np.einsum("xup,xp->up", chi, slopes[:, block]).T
            _add_at(half, rows, own)
        return half + half.T

    def energy_and_gradient(self, orbitals: np.ndarray) -> tuple[float, np.ndarray]:
        """The energy, and its gradient [atoms, 3] at fixed orbitals, with the grid's response.

        The density is in double precision here, since rounding errors in the cores add up.
        """
        mol, single, owners = self.mol, orbitals.astype(np.float32), self.grids.atm_idx
        self._stored.clear()
        homes = np.repeat(np.arange(mol.natm), np.diff(mol.aoslice_by_atom()[:, 2:])[:, 0])
        gradient, energies = np.zeros((mol.natm, 3)), np.zeros(len(self.points))
        for block in self._blocks:
            rows, chi = _values(mol, self.points[block], 2)
            psi = orbitals.T @ chi[:4]
            energies[block], slopes = self.local(_density(psi))
            chi, psi = _to_single_precision(chi, rows), psi.astype(np.float32)
            slopes = (slopes * self.weights[block]).astype(np.float32)
            first, second = single[rows] @ [np.einsum("xnp,xp->np", psi, slopes), psi[0]]
            _add_basis_gradient(gradient, chi, first, second, slopes, homes[rows], owners[block])
        adjust = self.grids.radii_adjust(mol, self.grids.atomic_radii)
        shifts = np.array([[adjust(i, j, 0.0) for j in range(mol.natm)] for i in range(mol.natm)])
        shares = energies * self.weights
        gradient += _partition_gradient(mol.atom_coords(), shifts, self.points, owners, shares)
        return float(shares.sum()), gradient

    def _cached_values(self, block: slice) -> Values:
        """The basis functions' values and gradients on a block, from the cache if possible."""
        if block.start in self._stored:
            return self._stored[block.start]
        rows, chi = _values(self.mol, self.points[block], 1)
        values = rows, _to_single_precision(chi, rows)
        if self._bytes < _MOST_BYTES:
            self._stored[block.start], self._bytes = values, self._bytes + values[1].nbytes
        return values


def _density(psi: np.ndarray) -> np.ndarray:
    """The density and its gradient [4, points], from orbitals and theirs [4, n, points]."""
    return np.einsum("xnp,np->xp", psi, psi[0]) * _PRODUCT_RULE


def _values(mol: gto.Mole, points: np.ndarray, order: int) -> Values:
    """The indices of the basis functions that reach ``points``, and all functions' values there.

    The values include derivatives up to ``order``, and have the shape [kinds, functions, points].
    """
    mask = dft.gen_grid.make_mask(mol, points, cutoff=1e-9)
    chi = dft.numint.eval_ao(mol, points, deriv=order, non0tab=mask, cutoff=1e-9).transpose(0, 2, 1)
    rows = np.flatnonzero(np.einsum("up,up->u", chi[0], chi[0]) > _NEGLIGIBLE)
    return rows, np.ascontiguousarray(chi)


@numba.njit(cache=True)
def _to_single_precision(chi: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These ``rows`` of ``chi`` in single precision, with tiny values set to zero."""
    found = np.empty((len(chi), len(rows), chi.shape[2]), np.float32)
    for kind in range(len(chi)):
        for n, row in enumerate(rows):
            for point in range(chi.shape[2]):  # products of smaller values are denormal, and slow
                value = chi[kind, row, point]
                found[kind, n, point] = value if abs(value) > 1e-12 else 0.0
    return found


@numba.njit(cache=True)
def _add_at(matrix: np.ndarray, rows: np.ndarray, block: np.ndarray) -> None:
    for i, row in enumerate(rows):
        for j, column in enumerate(rows):
            matrix[row, column] += block[i, j]


@numba.njit(cache=True, fastmath=True)
def _add_basis_gradient(
    gradient: np.ndarray,
    chi: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    slopes: np.ndarray,
    homes: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Add to ``gradient`` the terms from moving each basis function and each point with its atom.

    ``homes`` are the atoms of the functions, and ``owners`` the atoms of the points.
    """
    for axis in range(3):
        a, b, c = _SECOND[axis]
        on_points = np.zeros(len(owners))
        for u, home in enumerate(homes):
            total = 0.0
            for p in range(len(owners)):
                bend = chi[a, u, p] * slopes[1, p] + chi[b, u, p] * slopes[2, p]
                bend += chi[c, u, p] * slopes[3, p]
                term = np.float64(chi[1 + axis, u, p] * first[u, p] + bend * second[u, p])
                on_points[p] += term
                total += term
            gradient[home, axis] -= 2 * total
        for p, owner in enumerate(owners):
            gradient[owner, axis] += 2 * on_points[p]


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
