"""The Fourier modes that a grid holds, in any triclinic cell."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def wavevectors(cell: Tensor, shape: Sequence[int]) -> Tensor:
    """The wavevectors (3, nx, ny, nz // 2 + 1) of a real FFT over a ``cell`` of this ``shape``.

    The rows of ``cell`` (3, 3) are the lattice vectors.
    """
    if cell.shape != (3, 3) or len(shape) != 3:
        raise ValueError(f"need a cell of shape [3, 3] and three counts, got {list(cell.shape)}")
    crossed = torch.linalg.cross(cell.roll(-1, 0), cell.roll(-2, 0))
    reciprocal = 2 * math.pi * crossed / (crossed[0] @ cell[0])
    a, b, c = reciprocal[..., None, None, None]
    i, j, k = _orders(shape, cell)
    return a * i + b * j + c * k


def unambiguous_modes(shape: Sequence[int], like: Tensor) -> Tensor:
    """1 for each mode of a real FFT, but 0 for the Nyquist modes, which stand for both +k and -k.

    A kernel must vanish at those modes, or a result would depend on the grid's origin.
    """
    i, j, k = (2 * order.abs() < n for order, n in zip(_orders(shape, like), shape, strict=True))
    return (i & j & k).to(like.dtype)


def shift_spectra(shifts: Tensor, shape: Sequence[int]) -> Tensor:
    """Spectra with which `correlate` interpolates a field at ``shifts`` (n, 3) from each voxel.

    The shifts are in voxels, along the lattice vectors. The interpolation is by Fourier series.
    """
    terms = zip(shifts.T[..., None, None, None], _orders(shape, shifts), shape, strict=True)
    i, j, k = (shift * order * (2 * math.pi / count) for shift, order, count in terms)
    phase = i + j + k
    return torch.complex(phase.cos(), phase.sin()) * unambiguous_modes(shape, shifts)


def _orders(shape: Sequence[int], like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    i, j, k = ((torch.arange(n, device=like.device) + n // 2) % n - n // 2 for n in shape)
    return i[:, None, None].to(like), j[:, None].to(like), k[: shape[2] // 2 + 1].abs().to(like)
