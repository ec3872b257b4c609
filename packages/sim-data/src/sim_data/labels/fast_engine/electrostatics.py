"""The density-fitted electrostatic energy, its matrix and its gradient, with no stored integrals.

Products of basis functions are expanded in Hermite Gaussians, and contracted with the density
matrix before any integral is computed. Time and memory are quadratic in the molecule's size.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations_with_replacement
from math import pi
from typing import NamedTuple

import numpy as np
from pyscf import gto
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dtrmv
from scipy.sparse import csr_array

from ..guess import Gaussians
from .hermite import Sites, interact, place, powers

_NEGLIGIBLE = 1e-9  # a product of less charge is dropped; tight products count for more
_POINT = 1e18  # the exponent of the Gaussian that stands for a point nucleus
_RIDGE = 1e-12  # added to the diagonal of the Coulomb metric


class _Primitives(NamedTuple):
    """The Cartesian primitives of one angular momentum.

    ``rows`` [Cartesian functions, n] are their indices among all primitives, and ``sizes`` their
    largest coefficients in any basis function.
    """

    sites: Sites
    atoms: np.ndarray
    rows: np.ndarray
    sizes: np.ndarray


class Electrostatics:
    """The electron-nucleus attraction, and the Hartree energy fitted in the basis ``fitting``."""

    def __init__(self, mol: gto.Mole, fitting: gto.Mole) -> None:
        self.mol, self.fitting = mol, fitting
        groups, self._to_primitives = _primitives(mol)
        self._products = [_Products(*pair) for pair in combinations_with_replacement(groups, 2)]
        self._sources, spread = _primitives(fitting)
        # A solid harmonic times a Gaussian is the same polynomial of derivatives, over (2a)^l.
        scales = [(2 * s.exponents) ** -float(s.order) for s, *_ in self._sources]
        rows = [np.repeat(a, len(b.rows)) for a, b in zip(scales, self._sources, strict=True)]
        self._to_hermite = csr_array(spread * np.concatenate(rows)[:, None])
        self._metric = cho_factor(fitting.intor("int2c2e", hermi=1) + _RIDGE * np.eye(fitting.nao))
        nuclei = Sites(np.full(mol.natm, _POINT), mol.atom_coords().T.copy(), 0)
        self._nuclei = nuclei, -(mol.atom_charges()[:, None] * (_POINT / pi) ** 1.5)

    def __call__(self, density: np.ndarray) -> tuple[float, np.ndarray]:
        """The energy, and its derivative with respect to the ``density`` matrix."""
        fit = self._fit(self._hermite(density))
        matrix = self._matrix(fit)
        repulsion = np.square(dtrmv(self._metric[0], fit)).sum() / 2
        return np.vdot(matrix, density) - repulsion, matrix

    def matrix_of(self, density: Iterable[Gaussians]) -> np.ndarray:
        """The matrix of the electrostatic potential, for a density given as a sum of Gaussians."""
        sources = []
        for l, centres, exponents, coefficients in density:
            values = coefficients @ gto.cart2sph(l).T / (2 * exponents[:, None]) ** l
            sources.append((Sites(exponents, centres.T.copy(), l), values))
        found = [_potential(each.sites, sources)[-len(each.rows) :].T for each in self._sources]
        return self._matrix(self._solve_metric(found))

    def gradient(self, density: np.ndarray) -> np.ndarray:
        """The energy's nuclear gradient [atoms, 3], at a fixed density matrix."""
        hermite = self._hermite(density)
        sources = self._charges(fit := self._fit(hermite))
        gradient, spread = np.zeros((self.mol.natm, 3)), self._in_primitives(density)
        for each, values in zip(self._products, hermite, strict=True):
            order = each.sites.order
            potential = _potential(each.sites._replace(order=order + 1), sources)
            both = np.einsum("hn,hxn->nx", values, potential[_derivative_indices(0, order)])
            first = np.transpose(
                [
                    np.einsum("abhn,abn,hn->n", each.expand(axis), spread[each.rows], potential)
                    for axis in range(3)
                ]
            )
            np.add.at(gradient, each.atoms[0], first)
            np.add.at(gradient, each.atoms[1], both - first)
        owners = [each.atoms for each in self._sources] + [np.arange(self.mol.natm)]
        for (sites, values), atoms in zip(sources, owners, strict=True):
            field = self._projections(hermite, sites._replace(order=sites.order + 1))
            rows = _derivative_indices(sites.order, sites.order)
            np.add.at(gradient, atoms, np.einsum("nk,nkx->nx", values, field[:, rows - rows.min()]))
        for atom, (first, last, start, stop) in enumerate(self.fitting.aoslice_by_atom()):
            slopes = self.fitting.intor(
                "int2c2e_ip1", shls_slice=(first, last, 0, self.fitting.nbas)
            )
            gradient[atom] += slopes @ fit @ fit[start:stop]
        return gradient

    def _in_primitives(self, density: np.ndarray) -> np.ndarray:
        """Twice the density matrix in the primitives, since each pair is counted only once."""
        return np.asarray(2 * self._to_primitives @ density @ self._to_primitives.T)

    def _hermite(self, density: np.ndarray) -> list[np.ndarray]:
        """The density's coefficients in the Hermite Gaussians of each group of products."""
        spread = self._in_primitives(density)
        return [
            np.einsum("abhn,abn->hn", each.coefficients, spread[each.rows], order="C")
            for each in self._products
        ]

    def _projections(self, hermite: list[np.ndarray], sites: Sites) -> np.ndarray:
        """The Coulomb integrals of the density with the Hermite Gaussians at ``sites``."""
        found = np.zeros((len(sites.exponents), len(powers(sites.order, sites.order))))
        for each, values in zip(self._products, hermite, strict=True):
            interact(each.sites, values, sites, found, onto_many=False)
        return found

    def _fit(self, hermite: list[np.ndarray]) -> np.ndarray:
        """The density's coefficients in the fitting basis."""
        return self._solve_metric(
            [self._projections(hermite, each.sites) for each in self._sources]
        )

    def _solve_metric(self, projections: list[np.ndarray]) -> np.ndarray:
        """Solve for the fit's coefficients, given its Coulomb integrals with the density."""
        joined = np.concatenate(projections, axis=None) @ self._to_hermite
        return np.asarray(cho_solve(self._metric, joined, check_finite=False))

    def _charges(self, fit: np.ndarray) -> list[tuple[Sites, np.ndarray]]:
        """The fitted density and then the nuclei, as Hermite Gaussians with their coefficients."""
        values = self._to_hermite @ fit
        return [*((each.sites, values[each.rows].T.copy()) for each in self._sources), self._nuclei]

    def _matrix(self, fit: np.ndarray) -> np.ndarray:
        """The matrix of the potential of the fitted density and the nuclei."""
        half, sources = np.zeros((self._to_primitives.shape[0],) * 2), self._charges(fit)
        for each in self._products:
            potential = _potential(each.sites, sources)
            half[each.rows] = np.einsum("abhn,hn->abn", each.coefficients, potential)
        half = self._to_primitives.T @ half @ self._to_primitives
        return np.asarray(half + half.T)


class _Products:
    """The products of the primitives of two angular momenta, with each overlapping pair once."""

    def __init__(self, left: _Primitives, right: _Primitives) -> None:
        (a, at_a, la), (b, at_b, lb) = left.sites, right.sites
        squares = np.square(at_a[:, :, None] - at_b[:, None]).sum(axis=0)
        sums = a[:, None] + b
        charges = (
            np.exp(-np.outer(a, b) / sums * squares) * (pi / sums) ** 1.5 * (1 + sums / 10) ** 0.5
        )
        lengths = [np.sqrt(squares * (other / sums) ** 2 + 1 / sums) for other in (b, a[:, None])]
        charges *= np.outer(left.sizes, right.sizes) * lengths[0] ** la * lengths[1] ** lb
        i, j = np.nonzero((np.tril(charges) if left is right else charges) > _NEGLIGIBLE)
        centres = (a[i] * at_a[:, i] + b[j] * at_b[:, j]) / sums[i, j]
        self.sites = Sites(sums[i, j], np.ascontiguousarray(centres), la + lb)
        self.atoms = left.atoms[i], right.atoms[j]
        self.rows = left.rows[:, None, i], right.rows[None, :, j]
        self._degrees, self._exponents = (la, lb), a[i]
        self._weights = np.where((i == j) & (left is right), 0.5, 1.0)

        # x_A^m x_B^n times both Gaussians, in Hermite Gaussians of order t: [m, n, t, axis, pair]
        self._table = table = np.zeros((la + 2, lb + 1, la + lb + 3, 3, len(i)))
        table[0, 0, 0] = np.exp(-a[i] * b[j] / sums[i, j] * (at_a[:, i] - at_b[:, j]) ** 2)
        for m, n in list(np.ndindex(la + 2, lb + 1))[1:]:
            lower, origin = (table[m, n - 1], at_b[:, j]) if n else (table[m - 1, n], at_a[:, i])
            table[m, n] = (centres - origin) * lower
            table[m, n, 1:] += lower[:-1] / (2 * sums[i, j])
            table[m, n, :-1] += lower[1:] * np.arange(1, len(lower))[:, None, None]
        self.coefficients = self.expand()

    def expand(self, moved: int | None = None) -> np.ndarray:
        """The Hermite expansion coefficients [left, right, Hermite function, pair].

        With ``moved``, their derivative with respect to that coordinate of the left centre.
        """
        la, lb = self._degrees
        m, n = powers(la, la)[:, None, None], powers(lb, lb)[:, None]
        t, product = powers(0, la + lb + (moved is not None)), self._weights
        for axis in range(3):
            table, own, rest = self._table[..., axis, :], m[..., axis], (n[..., axis], t[:, axis])
            if axis == moved:
                lowered = own[..., None] * table[own - 1, *rest]
                product = product * (2 * self._exponents * table[own + 1, *rest] - lowered)
            else:
                product = product * table[own, *rest]
        return product


def _primitives(mol: gto.Mole) -> tuple[list[_Primitives], csr_array]:
    """The distinct Cartesian primitives, and a matrix with each basis function as a column."""
    found: dict[int, dict[tuple[int, float], list]] = defaultdict(lambda: defaultdict(list))
    for shell, start in enumerate(mol.ao_loc[:-1]):
        l, exponents = int(mol.bas_angular(shell)), mol.bas_exp(shell)
        contraction = mol.bas_ctr_coeff(shell) * gto.gto_norm(l, exponents)[:, None]
        for exponent, row in zip(exponents, contraction, strict=True):
            found[l][mol.bas_atom(shell), exponent].append((start, row))
    groups, entries, total = [], [], 0
    for l, primitives in found.items():
        atoms, exponents = map(np.array, zip(*primitives, strict=True))
        angular = gto.cart2sph(l)
        rows = total + np.arange(len(atoms) * len(angular)).reshape(len(atoms), -1)
        for own, uses in zip(rows, primitives.values(), strict=True):
            for start, row in uses:
                block = (angular[:, None] * row[:, None]).reshape(len(own), -1)
                i, j = block.nonzero()
                entries.append((block[i, j], own[i], start + j))
        sizes = [max(abs(row).max() for _, row in uses) for uses in primitives.values()]
        sites = Sites(exponents, mol.atom_coords()[atoms].T.copy(), l)
        groups.append(_Primitives(sites, atoms, rows.T, abs(angular).max() * np.array(sizes)))
        total += rows.size
    values, *places = map(np.concatenate, zip(*entries, strict=True))
    return groups, csr_array((values, tuple(places)), shape=(total, mol.nao))


def _potential(sites: Sites, sources: list[tuple[Sites, np.ndarray]]) -> np.ndarray:
    """The Coulomb integrals of ``sources`` with all Hermite Gaussians at ``sites``."""
    found = np.zeros((len(powers(0, sites.order)), len(sites.exponents)))
    for source in sources:
        interact(sites, found, *source, onto_many=True)
    return found


def _derivative_indices(low: int, high: int) -> np.ndarray:
    """The index of each Hermite function's derivative along each axis: [functions, 3]."""
    return place(powers(low, high)[:, None] + np.eye(3, dtype=int))
