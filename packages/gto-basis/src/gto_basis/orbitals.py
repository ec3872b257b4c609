"""Reference densities from stored orbitals."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .basis import Basis, Group, checked_positions
from .field import Field
from .gaussians import cutoff_radius, gaussians, within_reach
from .harmonics import derivatives, monomials, to_monomials
from .tensors import as_floats


class OrbitalDensity(Field):
    """rho(r) = sum_n occupations[n] (sum_u orbitals[u, n] chi_u(r))^2.

    Args:
        basis: the basis functions chi.
        numbers: atomic numbers, [atoms].
        positions: [atoms, 3], in bohr. They set the device and precision.
        orbitals: [functions, n], rows in PySCF's order.
        occupations: [n], or one number for all.
    """

    def __init__(
        self,
        basis: Basis,
        numbers: ArrayLike,
        positions: Tensor | ArrayLike,
        orbitals: Tensor | ArrayLike,
        occupations: Tensor | ArrayLike = 2.0,
    ) -> None:
        positions = checked_positions(numbers, positions)
        self._positions = positions
        self._orbitals = as_floats(orbitals, positions).to(positions)
        if self._orbitals.ndim != 2 or len(self._orbitals) != basis.size(numbers):
            raise ValueError(
                f"orbitals must be shape [{basis.size(numbers)}, n], "
                f"got {list(self._orbitals.shape)}"
            )
        weights = as_floats(occupations, positions).to(positions)
        self._occupied = self._orbitals * weights
        self._elements = [_Element(group, positions) for group in basis.groups(numbers)]

    @property
    def _tensors(self) -> tuple[Tensor, ...]:
        return self._positions, self._occupied

    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        tiles = [_Tile(element, points) for element in self._elements]
        rows, chi = torch.cat([t.rows for t in tiles]), torch.cat([t.values for t in tiles])
        # multi_dot picks the cheaper order: through the orbitals, or the tile's density matrix.
        half = torch.linalg.multi_dot([self._occupied[rows], self._orbitals[rows].T, chi])
        density = (chi * half).sum(dim=0, keepdim=True)
        if not gradient:
            return density
        pairs = zip(tiles, half.split([len(tile.rows) for tile in tiles]), strict=True)
        return torch.cat([density, 2 * torch.stack([t.slope(own) for t, own in pairs]).sum(dim=0)])


class _Element:
    """The basis functions on all atoms of one element."""

    def __init__(self, group: Group, positions: Tensor) -> None:
        layout = group.layout
        self.lmax = layout.lmax
        self.centres = positions[group.atoms]
        self.rows = torch.as_tensor(group.functions, device=positions.device)
        self.exponents = positions.new_tensor(layout.exponents)
        self.contraction = positions.new_tensor(layout.contraction)
        self.angular = positions.new_tensor(to_monomials(self.lmax)[layout.harmonic])
        self.radius = cutoff_radius(self.exponents, self.contraction, self.lmax).max()


class _Tile:
    """An element's basis functions that reach ``points``: their ``rows`` and their ``values``."""

    def __init__(self, element: _Element, points: Tensor) -> None:
        near = within_reach(element.centres, element.radius, points)
        self.element, self.offsets = element, points - element.centres[near, :, None]
        self.primitives = gaussians(self.offsets, element.exponents)
        self.terms = monomials(self.offsets, element.lmax)
        self.radial, self.angular = (
            element.contraction @ self.primitives,
            element.angular @ self.terms,
        )
        self.rows, self.values = (
            element.rows[near].flatten(),
            (self.radial * self.angular).flatten(0, 1),
        )

    def slope(self, weights: Tensor) -> Tensor:
        """The sum of ``weights`` [rows, n] times the functions' gradients: [3, n]."""
        element, weights = self.element, weights.view_as(self.radial)
        decay = (2 * element.contraction * element.exponents) @ self.primitives
        outwards = (weights * self.angular * decay).sum(dim=1, keepdim=True) * self.offsets
        # The derivatives involve only the monomials of degree below lmax.
        lower = max(1, self.terms.shape[1] * element.lmax // (element.lmax + 3))
        slopes = element.angular @ weights.new_tensor(derivatives(element.lmax))[..., :lower]
        around = (slopes.mT.flatten(0, 1) @ (weights * self.radial)).unflatten(1, (3, lower))
        return ((around * self.terms[:, None, :lower]).sum(dim=2) - outwards).sum(dim=0)
