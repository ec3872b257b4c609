"""What every functional defines, and the derivatives that follow from it."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cace_grid import correlate, correlate_adjoint, kernel_spectra
from sim_data.cores import Cores

from ..grid import Grid
from ..validity import TrainedRange

CORES = Cores(torch.get_num_threads, torch.set_num_threads, 8)
_CHUNK = {"cpu": 16384}  # voxels at a time, to stay in cache
_LARGE_CHUNK = 2**21
_LEAST_SHARE = 4096  # voxels that are worth a thread


class Functional(nn.Module):
    """F_exc / T = dV sum_g phi(n(g), T), with weighted densities n_m(g) = sum_q w_m(q) rho(g + q).

    ``settings`` are the constructor's arguments. ``trained`` says where the model may be used,
    and ``provenance`` how it was made. For a mixture, densities, kernels and weighted densities
    begin with the species' axis, and ``volumes`` are the particles' relative ones.
    """

    form: ClassVar[str]
    spacings: ClassVar[tuple[float, ...]]
    slack: ClassVar[float]  # the share by which voxels may be smaller than those
    axes: ClassVar[tuple[int, ...]] = ()
    volumes: Sequence[float] = (1.0,)
    settings: dict[str, Any]
    trained: TrainedRange

    def __init__(self) -> None:
        super().__init__()
        self.provenance: dict[str, Any] = {}

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        """Integer offsets q (n, 3) and the kernels w_m(q) (m, n), for voxels with these sides."""
        raise NotImplementedError

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Tensor) -> Tensor:
        """phi (points,) from n (m, points). The others are (points,) or (1,)."""
        raise NotImplementedError

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """phi of the uniform fluid, for densities of shape (points,)."""
        spacing = self.spacings[0]
        totals = self.stencil((spacing,) * 3)[1].sum(-1, keepdim=True)
        return self.energy_density(*map(self.tensor, (totals * density, temperature, [spacing])))

    def part(self, spacing: float) -> nn.Module:
        """The weights that fields at this spacing train."""
        return self

    def tensor(self, values: Any) -> Tensor:
        """``values`` on this model's device, in its precision."""
        parameter = next(self.parameters())
        if isinstance(values, Tensor):
            return values.to(parameter)
        return torch.tensor(values, dtype=parameter.dtype, device=parameter.device)

    def spectra(self, grid: Grid) -> Tensor:
        return kernel_spectra(*self.stencil(grid.steps), grid.shape)

    def local_slopes(
        self, weighted: Tensor, temperature: Tensor, spacing: Tensor, keep_graph: bool = False
    ) -> tuple[Tensor, Tensor]:
        """phi and d phi / d n."""
        with torch.enable_grad():
            if not (keep_graph and weighted.requires_grad):
                weighted = weighted.detach().requires_grad_()
            phi = self.energy_density(weighted, temperature, spacing)
            (slopes,) = torch.autograd.grad(phi.sum(), weighted, create_graph=keep_graph)
        return (phi if keep_graph else phi.detach()), slopes

    def local_curvature(
        self,
        weighted: Tensor,
        direction: Tensor,
        temperature: Tensor,
        spacing: Tensor,
        keep_graph: bool = False,
    ) -> Tensor:
        """How d phi / d n changes as n moves along ``direction``."""
        with torch.enable_grad():
            weighted = weighted.detach().requires_grad_()
            slopes = self.local_slopes(weighted, temperature, spacing, keep_graph=True)[1]
            along = (slopes * direction).sum()  # grad_outputs would import sympy, for half a second
            return torch.autograd.grad(along, weighted, create_graph=keep_graph)[0]

    def uniform_c2(
        self,
        spectra: Tensor,
        density: Tensor,
        temperature: Tensor,
        spacing: Tensor,
        keep_graph: bool = False,
        fractions: Tensor | None = None,
    ) -> Tensor:
        """c2(k) = -w(k)* . (d2 phi / dn dn) . w(k), of shape (states, k).

        ``spectra`` is (m, k) and begins with k = 0; density and temperature are (states,).
        For a mixture it is the c2 of the total density, at fixed ``fractions``.
        """
        if fractions is not None:
            spectra = (spectra * fractions[:, None, None]).flatten(0, 1)
        size, states = len(spectra), len(density)
        weighted = spectra[:, :1].real * density.repeat_interleave(size)
        unit = torch.eye(size, dtype=density.dtype, device=density.device).repeat(1, states)
        weighted, unit = (rows.unflatten(0, (*self.axes, -1)) for rows in (weighted, unit))
        hessian = self.local_curvature(
            weighted, unit, temperature.repeat_interleave(size), spacing, keep_graph
        ).flatten(0, -2)
        parts = torch.view_as_real(spectra).flatten(1)
        products = (hessian.T @ parts).view(states, size, -1) * parts
        return -products.sum(1).view(states, -1, 2).sum(-1)


class GridFunctional:
    """A functional bound to one grid and temperature. Densities are tensors of the grid's shape."""

    def __init__(self, functional: Functional, grid: Grid, temperature: float) -> None:
        self.functional, self.grid, self.temperature = functional, grid, temperature
        with torch.no_grad():
            self.spectra = functional.spectra(grid)
        self._state = functional.tensor([temperature]), functional.tensor([sum(grid.steps) / 3])

    def at(self, temperature: float) -> "GridFunctional":
        """The same at another temperature, sharing the kernels."""
        other = copy.copy(self)
        other.temperature = temperature
        other._state = self.functional.tensor([temperature]), self._state[1]
        return other

    def evaluate(self, density: Tensor) -> tuple[Tensor, Tensor]:
        """F_exc / T in double precision, and c1 = -(1 / dV) d(F_exc / T) / d rho."""
        energies = {}

        def slopes(start: int, weighted: Tensor) -> Tensor:
            phi, slopes = self.functional.local_slopes(weighted, *self._state)
            energies[start] = phi.sum(dtype=torch.float64)
            return slopes

        c1 = -self._through_kernels(slopes, density)
        in_order = torch.stack([energies[start] for start in sorted(energies)])
        return in_order.sum() * self.grid.voxel_volume, c1

    def c2_product(self, density: Tensor, change: Tensor) -> Tensor:
        """The first-order change of c1 when ``change`` is added to the density."""

        def curvature(start: int, weighted: Tensor, direction: Tensor) -> Tensor:
            return self.functional.local_curvature(weighted, direction, *self._state)

        return -self._through_kernels(curvature, density, change)

    def uniform_c2(self, density: float, fractions: Tensor | None = None) -> Tensor:
        """c2(k) of the uniform fluid, in the layout of a real FFT."""
        bulk = self.functional.tensor([density])
        c2 = self.functional.uniform_c2(
            self.spectra.flatten(-3), bulk, *self._state, fractions=fractions
        )
        return c2.view(self.spectra.shape[-3:])

    def _through_kernels(self, local: Callable[..., Tensor], *fields: Tensor) -> Tensor:
        """Threads share out first the kernels, then the voxels, then the kernels again."""
        device, voxels = self.spectra.device.type, math.prod(self.grid.shape)
        threads = min(CORES.count, math.ceil(voxels / _LEAST_SHARE)) if device == "cpu" else 1
        rounds = math.ceil(voxels / threads / _CHUNK.get(device, _LARGE_CHUNK))
        size = math.ceil(voxels / threads / rounds / 16) * 16
        groups = self.spectra.tensor_split(threads if rounds < 16 else max(threads, 6), dim=-4)
        stacked = torch.stack(fields).detach()
        weighted = CORES.map(lambda group: correlate(stacked, group).flatten(-3), groups)

        def transform(start: int) -> None:
            pieces = [rows[..., start : start + size] for rows in weighted]
            result = local(start, *torch.cat(pieces, dim=-2))
            sizes = [group.shape[-4] for group in groups]
            for piece, rows in zip(pieces, result.split(sizes, dim=-2), strict=True):
                piece[0] = rows

        def adjoint(index: int) -> Tensor:
            return correlate_adjoint(
                weighted[index][0].unflatten(-1, self.grid.shape), groups[index]
            )

        CORES.map(transform, range(0, voxels, size))
        return torch.stack(CORES.map(adjoint, range(len(groups)))).sum(0)
