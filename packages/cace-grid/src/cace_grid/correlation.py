"""Weighted sums over every voxel's surroundings, by FFT."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_SPACE = (-3, -2, -1)


def kernel_spectra(offsets: Tensor, kernels: Tensor, shape: Sequence[int]) -> Tensor:
    """Transform ``kernels`` (..., n), given at integer ``offsets`` (n, 3), for a periodic grid.

    A kernel wider than the box wraps around, and so sums over periodic images. The result is
    complex, of shape (..., nx, ny, nz // 2 + 1).
    """
    nx, ny, nz = shape
    x, y, z = (-offsets).unbind(-1)
    index = (x % nx * ny + y % ny) * nz + z % nz
    wrapped = kernels.new_zeros(*kernels.shape[:-1], nx * ny * nz).index_add(-1, index, kernels)
    return torch.fft.rfftn(wrapped.unflatten(-1, (nx, ny, nz)), dim=_SPACE)


def correlate(field: Tensor, spectra: Tensor) -> Tensor:
    """``A[m, g] = sum_q kernel[m, q] field[g + q]``: (..., x, y, z) to (..., m, x, y, z)."""
    transform = torch.fft.rfftn(field, dim=_SPACE).unsqueeze(-4)
    return torch.fft.irfftn(transform * spectra, s=field.shape[-3:], dim=_SPACE)


def correlate_adjoint(moments: Tensor, spectra: Tensor) -> Tensor:
    """The transpose of `correlate`, which turns dE/dA into dE/dfield faster than autograd."""
    if spectra.requires_grad or not moments.requires_grad:
        return _adjoint(moments, spectra)
    return _AdjointOfFixedKernels.apply(moments, spectra)


class _AdjointOfFixedKernels(torch.autograd.Function):
    """Autograd would go back through a full complex FFT, at three times the cost."""

    @staticmethod
    def forward(ctx: Any, moments: Tensor, spectra: Tensor) -> Tensor:
        ctx.save_for_backward(spectra)
        return _adjoint(moments, spectra)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return correlate(gradient, *ctx.saved_tensors), None


def _adjoint(moments: Tensor, spectra: Tensor) -> Tensor:
    transform = (torch.fft.rfftn(moments, dim=_SPACE) * spectra.conj()).sum(-4)
    return torch.fft.irfftn(transform, s=moments.shape[-3:], dim=_SPACE)
