"""Reference densities from stored orbitals."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .basis import Basis, Group, check_positions
from .field import Field
from .gaussians import gaussians, reach, within_reach
from .harmonics import derivatives, monomials, to_monomials


class OrbitalDensity(Field):
    """rho(r) = sum_n occupations[n] (sum_u orbitals[u, n] chi_u(r))^2.

    Args:
        basis: gives the functions chi.
        numbers: atomic numbers, [atoms].
        positions: [atoms, 3], in bohr. They set the device and precision.
        orbitals: [functions, n], rows in PySCF's order.
        occupations: [n], or one number for all.
    """

    def __init__(
        self,
        basis: Basis,
        numbers: ArrayLike,
        positions: Tensor,
        orbitals: Tensor | ArrayLike,
        occupations: Tensor | ArrayLike = 2.0,
    ) -> None:
        check_positions(numbers, positions)
        self._positions = positions
        self._orbitals = torch.as_tensor(orbitals, dtype=positions.dtype, device=positions.device)
        if self._orbitals.ndim != 2 or len(self._orbitals) != basis.size(numbers):
            raise ValueError(
                f"orbitals must be shape [{basis.size(numbers)}, n], "
                f"got {list(self._orbitals.shape)}"
            )
        weights = torch.as_tensor(occupations, dtype=positions.dtype, device=positions.device)
        self._occupied = self._orbitals * weights
        self._elements = [_Element(group, positions) for group in basis.groups(numbers)]

    @property
    def _tensors(self) -> tuple[Tensor, ...]:
        return self._positions, self._occupied

    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        parts = [element.functions(points, gradient) for element in self._elements]
        rows = torch.cat([rows for rows, _ in parts])
        chi = torch.cat([values for _, values in parts], dim=1)
        # multi_dot goes through the orbitals if they are few, and else the local density matrix.
        half = torch.linalg.multi_dot([self._occupied[rows], self._orbitals[rows].T, chi[0]])
        result = (chi * half).sum(dim=1)
        return torch.cat([result[:1], 2 * result[1:]])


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
        self.radius = reach(self.exponents, self.contraction, self.lmax).max()

    def functions(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor]:
        """The rows of the functions that reach ``points``, and their values: [1 or 4, rows, n]."""
        near = within_reach(self.centres, self.radius, points)
        offsets = points - self.centres[near, :, None]
        primitives, terms = gaussians(offsets, self.exponents), monomials(offsets, self.lmax)
        radial, angular = self.contraction @ primitives, self.angular @ terms
        values = [radial * angular]
        if gradient:
            decay = ((2 * self.contraction * self.exponents) @ primitives) * angular
            slopes = self.angular @ points.new_tensor(derivatives(self.lmax))
            values += [radial * (slopes[x] @ terms) - decay * offsets[:, x, None] for x in range(3)]
        return self.rows[near].flatten(), torch.stack(values).flatten(1, 2)
