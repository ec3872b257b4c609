"""What every functional defines, and the derivatives that follow from it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from cace_grid import kernel_spectra
from sim_data.compute import to_device

from ..grid import Grid
from .validity import TrainedRange


class Spacing(NamedTuple):
    """The voxels' ``sides`` (points,) or (1,), and one of them where the host can read it."""

    typical: float
    sides: Tensor


class Functional(nn.Module):
    """F_exc / T = dV sum_g phi(n(g), T), with weighted densities n_m(g) = sum_q w_m(q) rho(g + q).

    ``settings`` are the constructor's arguments. ``trained`` says where the model may be used,
    and ``provenance`` how it was made. Results carry its ``name``. For a mixture, densities,
    kernels and weighted densities begin with the species' axis, and ``volumes`` are the particles'
    relative ones.
    """

    form: ClassVar[str]
    spacings: ClassVar[tuple[float, ...]]
    slack: ClassVar[float]  # the share by which voxels may be smaller than those
    axes: ClassVar[tuple[int, ...]] = ()
    volumes: Sequence[float] = (1.0,)
    name = "unnamed"
    settings: dict[str, Any]
    trained: TrainedRange

    def __init__(self) -> None:
        super().__init__()
        self.provenance: dict[str, Any] = {}

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        """Integer offsets q (n, 3) and the kernels w_m(q) (m, n), for voxels with these sides."""
        raise NotImplementedError

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        """phi (points,) from n (m, points). The temperature is (points,) or (1,)."""
        raise NotImplementedError

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """phi of the uniform fluid, for densities of shape (points,)."""
        spacing = self.spacings[0]
        totals = self.stencil((spacing,) * 3)[1].sum(-1, keepdim=True)
        weighted = self.tensor(totals * density)
        return self.energy_density(weighted, self.tensor(temperature), self.spacing(spacing))

    def part(self, spacing: float) -> nn.Module:
        """The weights that fields at this spacing train."""
        return self

    def tensor(self, values: Any) -> Tensor:
        """``values`` on this model's device, in its precision."""
        parameter = next(self.parameters())
        if isinstance(values, Tensor):
            return values.to(parameter)
        return to_device(values, parameter.device, parameter.dtype)

    def spacing(self, side: float) -> Spacing:
        return Spacing(side, self.tensor([side]))

    def spectra(self, grid: Grid) -> Tensor:
        return kernel_spectra(*self.stencil(grid.steps), grid.shape)

    def local_slopes(
        self, weighted: Tensor, temperature: Tensor, spacing: Spacing, keep_graph: bool = False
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
        spacing: Spacing,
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
        spacing: Spacing,
        keep_graph: bool = False,
        fractions: Tensor | None = None,
        curvature: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> Tensor:
        """c2(k) = -w(k)* . (d2 phi / dn dn) . w(k), of shape (states, k).

        ``spectra`` is (m, k) and begins with k = 0; density and temperature are (states,).
        For a mixture it is the c2 of the total density, at fixed ``fractions``.
        ``curvature`` stands in for `local_curvature`.
        """
        if fractions is not None:
            spectra = (spectra * fractions[:, None, None]).flatten(0, 1)
        size, states = len(spectra), len(density)
        weighted = spectra[:, :1].real * density.repeat_interleave(size)
        unit = torch.eye(size, dtype=density.dtype, device=density.device).repeat(1, states)
        weighted, unit = (rows.unflatten(0, (*self.axes, -1)) for rows in (weighted, unit))
        state = temperature.repeat_interleave(size), spacing, keep_graph
        hessian = (
            curvature(weighted, unit) if curvature else self.local_curvature(weighted, unit, *state)
        )
        hessian = hessian.flatten(0, -2)
        parts = torch.view_as_real(spectra).flatten(1)
        products = (hessian.T @ parts).view(states, size, -1) * parts
        return -products.sum(1).view(states, -1, 2).sum(-1)
