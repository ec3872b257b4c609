"""A functional bound to one grid: its energy and derivatives for whole density fields."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint

from ..grid import Grid
from .base import Functional
from .subvoxels import Subvoxels
from .validity import TooDenseError

# From weighted densities to one more such array, and a sum over the voxels.
LocalFunction = Callable[..., tuple[Tensor, Tensor]]
MOST_UNCERTAIN = 2.5  # in mu / T
_SMOOTHING = 0.5  # the width of a Gaussian that evens out molecular layers


class GridFunctional:
    """A functional bound to one grid and temperature. Densities are (species, x, y, z)."""

    def __init__(self, functional: Functional, grid: Grid, temperature: float) -> None:
        self.functional, self.grid, self.temperature = functional, grid, temperature
        with torch.no_grad():
            self.spectra = functional.spectra(grid)
        self._temperature = functional.tensor([temperature])
        self._spacing = functional.spacing(sum(grid.steps) / 3)
        self.blur = grid.blur(_SMOOTHING, self._temperature)

    @cached_property
    def subvoxels(self) -> Subvoxels:
        return Subvoxels(self.grid, self._temperature)

    def at(self, temperature: float) -> Self:
        """A copy at another temperature, which shares the kernels."""
        other = copy.copy(self)
        other.temperature, other._temperature = temperature, self.functional.tensor([temperature])
        return other

    def evaluate(self, density: Tensor) -> tuple[Tensor, Tensor]:
        """F_exc / T in double precision, and c1 = -(1 / dV) d(F_exc / T) / d rho."""

        def slopes(weighted: Tensor) -> tuple[Tensor, Tensor]:
            phi, slopes = self._slopes(weighted)
            return slopes, phi.sum(dtype=torch.float64)

        gradient, total = self._through_kernels(slopes, density)
        return total * self.grid.voxel_volume, -gradient

    def checked_uncertainty(self, density: Tensor) -> float:
        """The error of mu / T that the model expects for this density. Too large a one raises."""
        if not self.functional.band:
            return math.nan
        with torch.no_grad():
            weighted = correlate(density, self.spectra).flatten(-3)
            found = float(self.functional.expected_error(weighted, self._temperature))
        if not found <= MOST_UNCERTAIN:
            raise TooDenseError(
                f"the model expects an error of {found:.2g} T in the chemical potential, since the "
                "fluid is packed too tightly for it and may be frozen: lower the loading, weaken "
                "the attraction or raise the temperature"
            )
        return found

    def c2_product(self, density: Tensor, change: Tensor) -> Tensor:
        """The first-order change of c1 when ``change`` is added to the density."""

        def curvature(weighted: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
            state = self._temperature, self._spacing
            result = self.functional.local_curvature(weighted, direction, *state)
            return result, result.new_zeros(())

        return -self._through_kernels(curvature, density, change)[0]

    def uniform_c2(
        self, density: float, fractions: Tensor | None = None, rough: bool = False
    ) -> Tensor:
        """c2(k) of the uniform fluid, in the layout of a real FFT.

        If ``rough``, the curvature comes from finite differences, which is faster.
        """

        def difference(weighted: Tensor, direction: Tensor) -> Tensor:
            step = 0.01 * density * direction
            both = torch.cat([weighted + step, weighted - step], dim=-1)
            ahead, behind = self._slopes(both)[1].chunk(2, dim=-1)
            return (ahead - behind) / (0.02 * density)

        c2 = self.functional.uniform_c2(
            self.spectra.flatten(-3),
            self.functional.tensor([density]),
            self._temperature,
            self._spacing,
            fractions=fractions,
            curvature=difference if rough else None,
        )
        return c2.view(self.spectra.shape[-3:])

    def _slopes(self, weighted: Tensor) -> Sequence[Tensor]:
        return self.functional.local_slopes(weighted, self._temperature, self._spacing)

    def _through_kernels(self, local: LocalFunction, *fields: Tensor) -> tuple[Tensor, Tensor]:
        """Weight the ``fields``, apply ``local`` at each voxel, then apply the adjoint kernels."""
        weighted = correlate(torch.stack(fields).detach(), self.spectra).flatten(-3)
        rows, total = local(*weighted)
        return correlate_adjoint(rows.unflatten(-1, self.grid.shape), self.spectra), total
