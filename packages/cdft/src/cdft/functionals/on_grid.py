"""A functional bound to one grid: its energy and derivatives for whole density fields."""

import copy
import math
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint
from sim_data.compute import Cores, Function

from ..acceleration.compiled import LocalCode
from ..grid import Grid
from .base import Functional

CORES = Cores(8)
# Voxels at a time, eager and compiled, to stay in the cache. A power of two would crowd its sets.
_CHUNK = {False: 16384, True: 4096}
_GROUP = 2**15  # voxels for each further group of kernels
_LARGE_CHUNK = 2**21
_LEAST_SHARE = 4096  # voxels that are worth a thread
_SMOOTHING = 0.5


class GridFunctional:
    """A functional bound to one grid and temperature. Densities are tensors of the grid's shape."""

    def __init__(self, functional: Functional, grid: Grid, temperature: float) -> None:
        self.functional, self.grid, self.temperature = functional, grid, temperature
        with torch.no_grad():
            self.spectra = functional.spectra(grid)
        self._state = functional.tensor([temperature]), functional.spacing(sum(grid.steps) / 3)
        self._code = LocalCode(functional, self._state[1].typical)
        self.blur = grid.blur(_SMOOTHING, self._state[0])

    def at(self, temperature: float) -> "GridFunctional":
        """The same at another temperature, sharing the kernels."""
        other = copy.copy(self)
        other.temperature = temperature
        other._state = self.functional.tensor([temperature]), self._state[1]
        return other

    def evaluate(self, density: Tensor) -> tuple[Tensor, Tensor]:
        """F_exc / T in double precision, and c1 = -(1 / dV) d(F_exc / T) / d rho."""
        compiled, energies = self._code.find(), {}

        def slopes(start: int, weighted: Tensor) -> Tensor:
            phi, slopes = self._slopes(weighted, compiled)
            energies[start] = phi.sum(dtype=torch.float64)
            return slopes

        begun = time.perf_counter()
        c1 = -self._through_kernels(slopes, density, compiled=compiled is not None)
        if not compiled:
            self._code.count(time.perf_counter() - begun)
        in_order = torch.stack([energies[start] for start in sorted(energies)])
        return in_order.sum() * self.grid.voxel_volume, c1

    def c2_product(self, density: Tensor, change: Tensor) -> Tensor:
        """The first-order change of c1 when ``change`` is added to the density."""

        def curvature(start: int, weighted: Tensor, direction: Tensor) -> Tensor:
            return self.functional.local_curvature(weighted, direction, *self._state)

        return -self._through_kernels(curvature, density, change)

    def uniform_c2(
        self, density: float, fractions: Tensor | None = None, rough: bool = False
    ) -> Tensor:
        """c2(k) of the uniform fluid, in the layout of a real FFT. A ``rough`` one is faster."""

        def difference(weighted: Tensor, direction: Tensor) -> Tensor:
            step = 0.01 * density * direction
            both = torch.cat([weighted + step, weighted - step], dim=-1)
            ahead, behind = self._slopes(both, self._code.find())[1].chunk(2, dim=-1)
            return (ahead - behind) / (0.02 * density)

        state = self.functional.tensor([density]), *self._state
        options = {"fractions": fractions, "curvature": difference if rough else None}
        c2 = self.functional.uniform_c2(self.spectra.flatten(-3), *state, **options)  # type: ignore[arg-type]
        return c2.view(self.spectra.shape[-3:])

    def _slopes(self, weighted: Tensor, compiled: Function | None) -> Sequence[Tensor]:
        temperature, spacing = self._state
        if compiled and weighted.shape[-1] > 1:  # it assumes that no open size is 1
            return compiled(weighted.contiguous(), temperature, spacing.sides)
        return self.functional.local_slopes(weighted, temperature, spacing)

    def _through_kernels(
        self, local: Callable[..., Tensor], *fields: Tensor, compiled: bool = False
    ) -> Tensor:
        """Threads share out first the kernels, then the voxels, then the kernels again."""
        device, voxels = self.spectra.device.type, math.prod(self.grid.shape)
        threads = min(CORES.count, math.ceil(voxels / _LEAST_SHARE)) if device == "cpu" else 1
        chunk = _CHUNK[compiled] if device == "cpu" else _LARGE_CHUNK
        size = math.ceil(voxels / threads / math.ceil(voxels / threads / chunk) / 32) * 32 + 16
        # An accelerator takes all kernels at once. With one group and one thread, all the work
        # stays on the calling thread, and so on the caller's CUDA stream.
        count = max(threads, min(voxels // _GROUP, 6)) if device == "cpu" else 1
        groups = self.spectra.tensor_split(count, dim=-4)
        stacked = torch.stack(fields).detach()
        weighted = CORES.map(lambda group: correlate(stacked, group).flatten(-3), groups)

        def transform(part: slice) -> None:
            pieces = [rows[..., part] for rows in weighted]
            result = local(part.start, *torch.cat(pieces, dim=-2))
            sizes = [group.shape[-4] for group in groups]
            for piece, rows in zip(pieces, result.split(sizes, dim=-2), strict=True):
                piece[0] = rows

        def adjoint(index: int) -> Tensor:
            return correlate_adjoint(
                weighted[index][0].unflatten(-1, self.grid.shape), groups[index]
            )

        parts = [slice(start, start + size) for start in range(0, voxels, size)]
        CORES.map(transform, parts, threads)
        return torch.stack(CORES.map(adjoint, range(len(groups)))).sum(0)
