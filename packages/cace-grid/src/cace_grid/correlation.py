"""Weighted sums over every voxel's neighbourhood, by fast Fourier transform (FFT)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_SPACE = (-3, -2, -1)


def kernel_spectra(offsets: Tensor, kernels: Tensor, shape: Sequence[int]) -> Tensor:
    """The Fourier transforms on a periodic grid of ``kernels`` (..., n) at ``offsets`` (n, 3).

    The offsets are integers. A kernel wider than the box wraps around, and so sums over periodic
    images. The result is complex, of shape (..., nx, ny, nz // 2 + 1).
    """
    nx, ny, nz = shape
    x, y, z = (-offsets).unbind(-1)
    index = (x % nx * ny + y % ny) * nz + z % nz
    wrapped = kernels.new_zeros(*kernels.shape[:-1], nx * ny * nz).index_add(-1, index, kernels)
    return _forward(wrapped.unflatten(-1, (nx, ny, nz)))


def correlate(field: Tensor, spectra: Tensor) -> Tensor:
    """The correlation ``A[m, g] = sum_q kernel[m, q] field[g + q]``, given `kernel_spectra`.

    ``field`` has the shape (..., x, y, z), and the result (..., m, x, y, z).
    """
    return _inverse(_forward(field).unsqueeze(-4) * spectra, field.shape[-3:])


def correlate_adjoint(moments: Tensor, spectra: Tensor) -> Tensor:
    """The transpose of `correlate`, which turns dE/dA into dE/dfield faster than autograd."""
    return _inverse(torch.linalg.vecdot(spectra, _forward(moments), dim=-4), moments.shape[-3:])


class _RealTransform(torch.autograd.Function):
    """The real FFT with its own backward pass. Autograd's complex FFT is three times slower."""

    generate_vmap_rule = True

    @staticmethod
    def forward(field: Tensor) -> Tensor:
        return torch.fft.rfftn(field, dim=_SPACE)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.shape = inputs[0].shape[-3:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        orders = torch.arange(gradient.shape[-1], device=gradient.device)
        mirrored = (orders > 0) & (2 * orders < ctx.shape[-1])  # the inverse counts these twice
        return torch.fft.irfftn(gradient * (1 - mirrored / 2), ctx.shape, _SPACE, norm="forward")

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Tensor:
        return torch.fft.rfftn(tangent, dim=_SPACE)


def _forward(field: Tensor) -> Tensor:
    """The real FFT over space. If the last side is 1, ``fftn`` is twenty times faster."""
    if field.shape[-1] == 1:
        return torch.fft.fftn(field, dim=_long_axes(field.shape))
    return (_RealTransform.apply if field.requires_grad else _RealTransform.forward)(field)


def _inverse(transform: Tensor, shape: Sequence[int]) -> Tensor:
    if shape[-1] > 1:
        return torch.fft.irfftn(transform, s=shape, dim=_SPACE)
    return torch.fft.ifftn(transform, dim=_long_axes(shape)).real.contiguous()


def _long_axes(shape: Sequence[int]) -> tuple[int, ...]:
    return (-3, -2) if shape[-2] > 1 else (-3,)
