"""The potential of Lennard-Jones atoms on a periodic lattice of points, in any cell."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy import float32, uint64
from scipy import fft

_CORE = 0.4  # in an atom's sigma; the potential is constant below this distance
_LANES = 8


@numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def add_atoms(
    lattice: Any,
    cell: Any,
    fractions: Any,
    sigmas: Any,
    epsilons: Any,
    cutoff: float,
    inner: float,
    outer: float,
    near: bool,
) -> None:
    """Add the ``near`` or else the far part of every atom's potential to the ``lattice``.

    The two parts blend from ``inner`` to ``outer`` sigma. Point (0, 0, 0) lies at the origin.
    """
    nx, ny, nz = lattice.shape
    counts = np.array([nx, ny, nz])
    steps = cell / counts.reshape(3, 1)
    metric = (steps.reshape(3, 1, 3) * steps).sum(2)
    # Complete the squares: r^2 = xx dx^2 + yy (dy + yx dx)^2 + zz (dz + zx dx + zy dy)^2.
    zz, zx, zy = metric[2, 2], metric[0, 2] / metric[2, 2], metric[1, 2] / metric[2, 2]
    yy = metric[1, 1] - zz * zy * zy
    yx = (metric[0, 1] - zz * zx * zy) / yy
    xx = metric[0, 0] - zz * zx * zx - yy * yx * yx
    # Rows are padded, so that each is added without wrapping, and then folded back.
    pad = int(cutoff / math.sqrt(zz)) + 2
    rows = np.zeros((ny, nz + 2 * pad + _LANES), float32)
    for plane in range(nx):
        rows[:] = 0
        for atom in range(len(sigmas)):
            sigma, x = sigmas[atom], fractions[atom, 0] * nx
            y, z = fractions[atom, 1] * ny, fractions[atom, 2] * nz
            radius = min(outer * sigma, cutoff) if near else cutoff
            last, strength = float32((sigma / cutoff) ** 6), float32(4 * epsilons[atom])
            least, most = float32(((_CORE if near else inner) * sigma) ** 2), float32(cutoff**2)
            size, edge = float32(sigma**2), float32((outer * sigma) ** 2)
            slope = float32(1 / ((outer**2 - inner**2) * sigma**2))
            base, sign = (float32(0), float32(1)) if near else (float32(1), float32(-1))
            reach = radius / math.sqrt(xx)
            first = math.ceil((x - reach - plane) / nx) * nx + plane
            for i in range(first, math.floor(x + reach) + 1, nx):
                across = xx * (i - x) ** 2
                middle, half = y - yx * (i - x), math.sqrt(max(radius**2 - across, 0) / yy)
                for j in range(math.ceil(middle - half), math.floor(middle + half) + 1):
                    square = across + yy * (j - middle) ** 2
                    centre = z - zx * (i - x) - zy * (j - y)
                    centre -= nz * math.floor(centre / nz)
                    length = math.sqrt(max(radius**2 - square, 0) / zz)
                    start = math.ceil(centre - length)
                    count = (math.floor(centre + length) - start + _LANES) // _LANES * _LANES
                    row, begin = uint64(j % ny), uint64(start + pad)
                    offset, rest, step = float32(start - centre), float32(square), float32(zz)
                    for k in range(uint64(count)):
                        along = offset + float32(np.int32(k))
                        r2 = rest + step * along * along
                        inverse = size / min(max(r2, least), most)
                        sixth = inverse * inverse * inverse
                        t = min(max((edge - r2) * slope, float32(0)), float32(1))
                        share = t * t * t * (float32(10) + t * (float32(6) * t - float32(15)))
                        energy = strength * (sixth - last) * (sixth + (last - float32(1)))
                        rows[row, begin + k] += energy * (base + sign * share)
        for j in range(ny):
            k = -pad % nz
            for value in rows[j]:
                lattice[plane, j, k] += value
                k = k + 1 if k + 1 < nz else 0


def interpolate(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Periodic ``values`` on a finer lattice with the same origin, by Fourier series."""
    for axis, (have, wanted) in enumerate(zip(values.shape, shape, strict=True)):
        if have < wanted:
            spectrum = fft.rfft(np.eye(have), axis=0)
            spectrum[-1] /= 2 - have % 2  # the Nyquist component is split between +k and -k
            matrix = (wanted / have * fft.irfft(spectrum, wanted, axis=0)).astype(np.float32)
            values = np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
    return values
