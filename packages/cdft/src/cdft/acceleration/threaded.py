"""The wrapper that evaluates a `GridFunctional` on several threads, and with compiled code."""

import math
import time
from collections.abc import Sequence

import torch
from torch import Tensor

from cace_grid import correlate, correlate_adjoint
from sim_data.compute import Cores, Function

from ..functionals.base import Functional
from ..functionals.on_grid import GridFunctional, LocalFunction
from ..grid import Grid
from .compiled import CompiledSlopes

CORES = Cores(8)
# How many voxels are processed at once, so that the work stays in the processor's cache.
_EAGER_CHUNK, _COMPILED_CHUNK = 16384, 4096
_ACCELERATOR_CHUNK = 2**21
_VOXELS_PER_KERNEL_GROUP = 2**15  # larger grids split their kernels into more groups
_VOXELS_PER_THREAD = 4096  # fewer are not worth a thread


class FastGridFunctional(GridFunctional):
    """Gives the results of a `GridFunctional`, within rounding, but faster.

    It uses compiled code when the cache has some, and starts a build after enough work without.
    """

    def __init__(self, functional: Functional, grid: Grid, temperature: float) -> None:
        super().__init__(functional, grid, temperature)
        self._code = CompiledSlopes(functional, self._spacing.typical)
        self._compiled: Function | None = self._code.find()

    def evaluate(self, density: Tensor) -> tuple[Tensor, Tensor]:
        self._compiled, begun = self._code.find(), time.perf_counter()
        result = super().evaluate(density)
        if not self._compiled:
            self._code.record_eager_time(time.perf_counter() - begun)
        return result

    def _slopes(self, weighted: Tensor) -> Sequence[Tensor]:
        if self._compiled and weighted.shape[-1] > 1:  # compiled code assumes more than one voxel
            return self._compiled(weighted.contiguous(), self._temperature, self._spacing.sides)
        return super()._slopes(weighted)

    def _through_kernels(self, local: LocalFunction, *fields: Tensor) -> tuple[Tensor, Tensor]:
        """Threads share out first the kernels, then the voxels, then the kernels again."""
        # Only the slopes are compiled. The curvature, which takes a second field, is always eager.
        threads, count, chunks = self._plan(compiled=bool(self._compiled) and len(fields) == 1)
        groups = self.spectra.tensor_split(count, dim=-4)
        stacked = torch.stack(fields).detach()
        weighted = CORES.map(lambda group: correlate(stacked, group).flatten(-3), groups)

        def transform(chunk: slice) -> Tensor:
            """Overwrite the first field's weighted densities with the result of ``local``."""
            pieces = [rows[..., chunk] for rows in weighted]
            result, total = local(*torch.cat(pieces, dim=-2))
            sizes = [group.shape[-4] for group in groups]
            for piece, rows in zip(pieces, result.split(sizes, dim=-2), strict=True):
                piece[0] = rows
            return total

        def adjoint(index: int) -> Tensor:
            rows = weighted[index][0].unflatten(-1, self.grid.shape)
            return correlate_adjoint(rows, groups[index])

        total = torch.stack(CORES.map(transform, chunks, threads)).sum()
        return torch.stack(CORES.map(adjoint, range(len(groups)))).sum(0), total

    def _plan(self, compiled: bool) -> tuple[int, int, list[slice]]:
        """The number of threads, the number of groups of kernels, and the chunks of voxels."""
        voxels = math.prod(self.grid.shape)
        if self.spectra.device.type == "cpu":
            threads = min(CORES.count, math.ceil(voxels / _VOXELS_PER_THREAD))
            groups = max(threads, min(voxels // _VOXELS_PER_KERNEL_GROUP, 6))
            chunk = _COMPILED_CHUNK if compiled else _EAGER_CHUNK
        else:  # all the work stays on the calling thread, and so on the caller's CUDA stream
            threads, groups, chunk = 1, 1, _ACCELERATOR_CHUNK
        share = voxels / threads / math.ceil(voxels / threads / chunk)
        size = math.ceil(share / 32) * 32 + 16  # a power of two would cause cache conflicts
        chunks = [slice(start, start + size) for start in range(0, voxels, size)]
        return threads, min(groups, self.spectra.shape[-4]), chunks
