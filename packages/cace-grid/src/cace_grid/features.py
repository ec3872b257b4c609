"""From a field to its invariants."""

import numpy as np
import torch
from torch import Tensor, nn

from .correlation import correlate, kernel_spectra
from .invariants import Invariants, monomial_exponents
from .stencil import Stencil

_CHUNK = 4096  # voxels processed at a time, so that the products fit in the CPU cache


class Features(nn.Module):
    """Maps a periodic field to the cubic invariants of its Cartesian moments at every voxel g.

    The moments are ``A[c, r, l](g) = sum_q field[c](g + q) weight[r](q) qx^lx qy^ly qz^lz``.
    c runs over the field's ``channels``, q over the stencil's offsets and r over its radial
    channels. The powers l sum to at most ``degree``. An invariant is made of products of up to
    ``order`` moments. The defaults give the 15 features of Cheng's density functional.
    """

    offsets: Tensor
    kernels: Tensor

    def __init__(
        self,
        stencil: Stencil | None = None,
        degree: int = 3,
        order: int = 2,
        channels: int = 1,
        *,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        stencil = stencil or Stencil.ball(3)
        self.channels = channels
        self.invariants = Invariants(
            [degree] * channels * len(stencil.weights), order, device=device
        )
        powers = np.array(monomial_exponents(degree))
        monomials = (stencil.offsets.astype(float) ** powers[:, None]).prod(axis=-1)
        kernels = (stencil.weights[:, None] * monomials).reshape(-1, len(stencil.offsets))
        self.register_buffer("offsets", torch.tensor(stencil.offsets, device=device), False)
        self.register_buffer("kernels", torch.tensor(kernels, device=device), False)

    @property
    def count(self) -> int:
        """The number of invariants."""
        return len(self.invariants.labels)

    def moments(self, field: Tensor) -> Tensor:
        """The moments (..., moments, x, y, z) of a ``field`` (..., channels, x, y, z).

        They are in the order of `Invariants.moments`.
        """
        if field.ndim < 4 or field.shape[-4] != self.channels or not field.is_floating_point():
            raise ValueError(
                f"the field must be floats of shape [..., {self.channels}, x, y, z], "
                f"got {field.dtype} of shape {list(field.shape)}"
            )
        spectra = kernel_spectra(self.offsets, self.kernels.to(field.dtype), field.shape[-3:])
        return correlate(field, spectra).flatten(-5, -4)

    def forward(self, field: Tensor) -> Tensor:
        """The invariants (..., count, x, y, z) of a ``field`` (..., channels, x, y, z)."""
        moments = self.moments(field).flatten(-3)
        parts = moments.split(_CHUNK if field.is_cpu else moments.shape[-1], dim=-1)
        found = torch.cat([self.invariants(part, dim=-2) for part in parts], dim=-1)
        return found.unflatten(-1, field.shape[-3:])
