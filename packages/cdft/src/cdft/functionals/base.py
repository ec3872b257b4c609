"""What every functional defines, and the derivatives that follow from it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cace_grid import kernel_spectra
from sim_data.compute import to_device
from sim_data.fields import Fluid

from ..grid import Grid
from .validity import TrainedRange


class Spacing(NamedTuple):
    """The mean voxel side: ``typical`` as a float, and ``sides`` as a tensor (points,) or (1,)."""

    typical: float
    sides: Tensor


class Functional(nn.Module):
    """F_exc / T = dV sum_g phi(n(g), T), with weighted densities n_m(g) = sum_q w_m(q) rho(g + q).

    A subclass defines `stencil` and `energy_density`; all derivatives are automatic. In these
    methods, the densities, kernels and weighted densities of a mixture begin with a species axis,
    and those of a pure fluid do not.

    Attributes:
        form: The name that a saved model records. It defaults to the name of the class.
        spacings: The nominal voxel sides that the functional is made for.
        slack: The fraction by which voxels may be smaller than a nominal spacing.
        band: The highest wavenumber of the kernels, for a functional that is defined in Fourier
            space and solved on two grids. It is None for a functional of voxel means.
        loss: The training loss: "response", or "variance" for the loss of Cheng's paper.
        volumes: The relative particle volume of each species, which also sets their number.
        fluid: The `sim_data.Fluid` that the functional describes, if it names one.
        settings: The constructor's arguments, which `save` stores as JSON.
        trained: The `TrainedRange` in which the model may be used.
        provenance: How the model was made.
        name: The name that results carry.
    """

    form: ClassVar[str]
    spacings: ClassVar[tuple[float, ...]] = (0.5, 0.25)
    slack: ClassVar[float] = 0.2
    band: ClassVar[float | None] = None
    loss: ClassVar[Literal["response", "variance"]] = "response"
    volumes: Sequence[float] = (1.0,)
    fluid: Fluid | None = None
    name = "unnamed"
    trained: TrainedRange
    _placement: Tensor

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.form = vars(cls).get("form", cls.__name__)

    def __init__(self) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {}
        self.provenance: dict[str, Any] = {}
        # An empty tensor that follows `to`, so that a functional needs no weights to have a device.
        self.register_buffer("_placement", torch.zeros(0), persistent=False)

    @property
    def species(self) -> int:
        """The number of species."""
        return len(self.volumes)

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        """Return integer offsets q (n, 3) and kernels w_m(q) (m, n), for voxels of these sides."""
        raise NotImplementedError

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        """Return phi (points,) from n (m, points). The temperature is (points,) or (1,)."""
        raise NotImplementedError

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """Return phi of the uniform fluid, for densities of shape (points,)."""
        spacing = self.spacings[0]
        totals = self.tensor(self.stencil((spacing,) * 3)[1]).sum(-1, keepdim=True)
        weighted = self.tensor(totals * density.unsqueeze(-2))
        return self.energy_density(weighted, self.tensor(temperature), self.spacing(spacing))

    @classmethod
    def untrained(cls, fluid: Fluid, mean_density: float, mean_temperature: float) -> "Functional":
        """The functional that `train` starts from, given the fluid and the means of its data."""
        return cls()

    def inherit(self, other: "Functional") -> None:
        """Take starting weights from the model that was given to `train` as ``init``."""
        if (other.form, other.settings) != (self.form, self.settings):
            raise ValueError(f"the model to start from must be a {self.form} of the same settings")
        self.load_state_dict(other.state_dict())

    def part(self, spacing: float) -> nn.Module:
        """The module whose weights are trained by fields at this spacing."""
        return self

    def bulk_coefficients(self) -> nn.Parameter | None:
        """A matrix of polynomial coefficients in which `bulk_energy_density` is linear, if any.

        `train` fits them to uniform states by least squares, or else to fields of all spacings.
        """
        return None

    def expected_error(self, weighted: Tensor, temperature: Tensor) -> Tensor:
        # For a two-grid form: the error of mu / T that it expects, given all weighted densities.
        raise NotImplementedError

    def tensor(self, values: Any) -> Tensor:
        """Convert ``values`` to a tensor on this model's device, in its precision."""
        if isinstance(values, Tensor):
            return values.to(self._placement)
        return to_device(values, self._placement.device, self._placement.dtype)

    def spacing(self, side: float) -> Spacing:
        return Spacing(side, self.tensor([side]))

    def spectra(self, grid: Grid) -> Tensor:
        # The Fourier transforms of the kernels, always as (species, m, kx, ky, kz).
        if not grid.is_rectangular:
            raise ValueError(
                f"the model {self.name} needs a rectangular box along the axes: for any other "
                "cell, use ljts or a model from `cdft learn`"
            )
        offsets, kernels = self.stencil(grid.steps)
        kernels = self.tensor(kernels).reshape(self.species, -1, len(offsets))
        return kernel_spectra(offsets.to(kernels.device), kernels, grid.shape)

    def spectra_at(self, waves: Tensor, step: float) -> Tensor:
        # The same transforms at the wavevectors (3, k), for cubic voxels of this side.
        offsets, kernels = self.stencil((step,) * 3)
        kernels = self.tensor(kernels).reshape(self.species, -1, len(offsets))
        phases = offsets.to(kernels) @ (step * waves)
        return torch.complex(kernels @ phases.cos(), kernels @ phases.sin())

    def bulk_derivatives(self, densities: np.ndarray, temperature: np.ndarray) -> list[np.ndarray]:
        """phi of the uniform fluid, with its gradient and Hessian in the densities, in float64.

        ``densities`` is always (species, points). The results are (points,), (species, points) and
        (species, species, points).
        """
        rho, t = (
            torch.tensor(values, dtype=torch.float64, device=self._placement.device)
            for values in (densities, temperature)
        )
        with torch.enable_grad():
            phi = self.bulk_energy_density(rho.requires_grad_().squeeze(0), t)
            (slopes,) = torch.autograd.grad(phi.sum(), rho, create_graph=True)
            rows = [torch.autograd.grad(row.sum(), rho, retain_graph=True)[0] for row in slopes]
        return [each.double().numpy(force=True) for each in (phi, slopes, torch.stack(rows))]

    def local_slopes(
        self, weighted: Tensor, temperature: Tensor, spacing: Spacing, keep_graph: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return phi and d phi / d n. ``weighted`` may have a species axis for a pure fluid too."""
        with torch.enable_grad():
            if not (keep_graph and weighted.requires_grad):
                weighted = weighted.detach().requires_grad_()
            rows = weighted.reshape(self.species, -1, weighted.shape[-1]).squeeze(0)
            phi = self.energy_density(rows, temperature, spacing)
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
        """The derivative of d phi / d n along ``direction``: a Hessian-vector product."""
        with torch.enable_grad():
            weighted = weighted.detach().requires_grad_()
            slopes = self.local_slopes(weighted, temperature, spacing, keep_graph=True)[1]
            along = (slopes * direction).sum()  # grad_outputs would import sympy, which is slow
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

        ``spectra`` is (m, k) or (species, m, k), and begins with k = 0. The density and the
        temperature are (states,). For a mixture, the result is the c2 of the total density at fixed
        mole ``fractions``. ``curvature``, if given, replaces `local_curvature`.
        """
        if fractions is not None:
            spectra = spectra * fractions[:, None, None]
        spectra = spectra.flatten(0, -2)
        size, states = len(spectra), len(density)
        weighted = spectra[:, :1].real * density.repeat_interleave(size)
        unit = torch.eye(size, dtype=density.dtype, device=density.device).repeat(1, states)
        weighted, unit = (rows.unflatten(0, (self.species, -1)) for rows in (weighted, unit))
        state = temperature.repeat_interleave(size), spacing, keep_graph
        hessian = (
            curvature(weighted, unit) if curvature else self.local_curvature(weighted, unit, *state)
        )
        hessian = hessian.flatten(0, -2)
        parts = torch.view_as_real(spectra).flatten(1)
        products = (hessian.T @ parts).view(states, size, -1) * parts
        return -products.sum(1).view(states, -1, 2).sum(-1)
