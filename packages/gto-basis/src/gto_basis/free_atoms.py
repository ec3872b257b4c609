"""Spherical free atoms, and the superposition of their atomic densities (SAD)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial, log, pi, prod
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .basis import Basis, Shell, atomic_numbers, checked_positions
from .coulomb import radial_potential
from .field import Field
from .gaussians import box_distances, corners, cutoff_radius, safe_exp
from .harmonics import powers
from .voxels import Site

_TABLE = 1e-5, 100.0, 2000  # the potential's table: first and last radius in bohr, and intervals


@dataclass(frozen=True)
class FreeAtom:
    """rho(r) = sum over ``shells`` of (r^l sum_k c_k exp(-a_k r^2))^2.

    Each shell is a radial natural orbital, with its occupation folded into the coefficients.
    """

    shells: Sequence[Shell]

    @classmethod
    def from_density_matrix(cls, basis: Basis, number: int, matrix: ArrayLike) -> Self:
        """The exact spherical average of one atom's density, given in PySCF's order."""
        exponents, contraction, harmonic, lmax = basis.layout(number)
        matrix = np.asarray(matrix, dtype=float)
        if matrix.shape != (len(harmonic),) * 2:
            raise ValueError(
                f"matrix must be shape {[len(harmonic)] * 2}, got {list(matrix.shape)}"
            )
        shells = []
        for l in range(lmax + 1):
            rows = [np.flatnonzero(harmonic == lm) for lm in range(l * l, (l + 1) ** 2)]
            weights, vectors = np.linalg.eigh(sum(matrix[np.ix_(row, row)] for row in rows))
            for n in np.flatnonzero(weights > 1e-13):
                radial = np.sqrt(weights[n] / (4 * pi)) * vectors[:, n] @ contraction[rows[0]]
                used = radial != 0
                shells.append(Shell(l, exponents[used].tolist(), radial[used].tolist()))
        return cls(shells)


class Promolecule(Field):
    """The sum of free-atom densities at ``positions`` [atoms, 3], in bohr.

    ``atoms`` maps atomic numbers to free atoms. ``positions`` set the device and precision.
    """

    def __init__(
        self, atoms: Mapping[int, FreeAtom], numbers: ArrayLike, positions: Tensor | ArrayLike
    ) -> None:
        positions = checked_positions(numbers, positions)
        elements = atomic_numbers(numbers)
        if missing := sorted(set(elements.tolist()) - set(atoms)):
            raise ValueError(f"there is no free atom for element {missing[0]}")
        self._positions = positions
        self._elements = [
            _Element(atoms[number], positions[np.flatnonzero(elements == number)])
            for number in np.unique(elements)
        ]

    @property
    def _tensors(self) -> tuple[Tensor, ...]:
        return (self._positions,)

    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        return torch.stack([each.density(points, gradient) for each in self._elements]).sum(dim=0)

    def _potential(self, points: Tensor) -> Tensor:
        return torch.stack([each.potential(points) for each in self._elements]).sum(dim=0)

    def _sites(self) -> Iterator[Site]:
        for element in self._elements:
            terms = element.terms()
            for centre in element.centres.numpy(force=True):
                yield Site(centre, *terms)


class _Element:
    """All free atoms of one element."""

    def __init__(self, atom: FreeAtom, centres: Tensor) -> None:
        layout = Basis({0: atom.shells}).layout(0)
        self.degrees = [shell.l for shell in atom.shells]
        firsts = np.cumsum([0] + [2 * l + 1 for l in self.degrees[:-1]])
        self.centres = centres
        self.exponents = centres.new_tensor(layout.exponents)
        self.contraction = centres.new_tensor(layout.contraction[firsts])
        self.radius = cutoff_radius(2 * self.exponents, self.contraction**2, 2 * layout.lmax).max()
        self.radii = cutoff_radius(self.exponents, self.contraction, layout.lmax).amax(dim=0)

    def density(self, points: Tensor, gradient: bool) -> Tensor:
        """The atoms' density and, if asked, its gradient at ``points`` [3, n]: [1 or 4, n]."""
        distances = box_distances(self.centres, *corners(points))
        offsets = points - self.centres[distances <= self.radius, :, None]
        used = self.radii >= distances.min()
        exponents, contraction = self.exponents[used], self.contraction[:, used]
        squared = (offsets * offsets).sum(dim=1)
        primitives = safe_exp(-exponents[:, None] * squared[:, None])
        radial = contraction @ primitives
        parts = zip(self.degrees, (radial * radial).unbind(dim=1), strict=True)
        values = torch.stack([(part * squared**l if l else part).sum(0) for l, part in parts])
        values = values.sum(dim=0, keepdim=True)
        if not gradient:
            return values
        powers = torch.stack([squared**l for l in self.degrees], dim=1)
        lower = torch.stack([l * squared ** max(l - 1, 0) for l in self.degrees], dim=1)
        decay = (contraction * exponents) @ primitives
        slope = (radial * (lower * radial - 2 * powers * decay)).sum(dim=1, keepdim=True)
        return torch.cat([values, (2 * slope * offsets).sum(dim=0)])

    def potential(self, points: Tensor) -> Tensor:
        """The potential, by cubic interpolation in ln r. Far away, an atom is a point charge."""
        first, last, count = _TABLE
        distances = (
            (points - self.centres[..., None]).square().sum(dim=1).clamp_min(first**2).sqrt()
        )
        place = (distances.clamp_max(last) / first).log() * (count / log(last / first))
        t, knots = place - place.floor(), place.long()
        a, b, c, d = (self._table[knots + n] for n in range(4))
        outer = t * (t - 1) * (d * (t + 1) - a * (t - 2)) / 6
        inner = (t + 1) * (t - 2) * (b * (t - 1) - c * t) / 2
        return ((outer + inner) * (last / distances).clamp_max(1)).sum(dim=0)

    @cached_property
    def _table(self) -> Tensor:
        first, last, count = _TABLE
        radii = self.centres.new_tensor(
            first * (last / first) ** (np.arange(-1, count + 3) / count)
        )
        parts = [radial_potential(radii, sums, weights, l) for l, sums, weights in self._products()]
        return torch.stack(parts).sum(dim=0)

    def terms(self) -> tuple[np.ndarray, ...]:
        """The exponents, powers and weights of a `Site`, from the multinomial expansion of r^2l."""
        parts = []
        for l, *tensors in self._products():
            sums, weights = (each.double().numpy(force=True) for each in tensors)
            for halves in (each for each in powers(l) if sum(each) == l):
                count = factorial(l) / prod(map(factorial, halves))
                parts.append((sums, np.tile(2 * np.array(halves), (len(sums), 1)), count * weights))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _products(self) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each l, with the exponents a and weights of the density's terms r^2l exp(-a r^2)."""
        i, j = torch.triu_indices(*[len(self.exponents)] * 2, device=self.centres.device)
        sums = self.exponents[i] + self.exponents[j]
        for l in set(self.degrees):
            rows = self.contraction[[n for n, degree in enumerate(self.degrees) if degree == l]]
            weights = (rows.T @ rows)[i, j] * (1 + (i != j))
            yield l, sums[weights != 0], weights[weights != 0]
