"""Drawing batches of fields, which are kept on disk until they are drawn."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import torch

from sim_data.compute import to_device
from sim_data.storage import DiskCache

from ..functionals.base import Functional
from ..functionals.on_grid import GridFunctional
from ..grid import Grid
from .balance import LOSSES, Example
from .examples import Field

# Counted in voxels that pass through the network. A voxel of an FFT costs an eighth as much.
_BATCH_COST = 1500
_BATCH_FIELDS = 16


class Views:
    """The fields at one nominal spacing. Only their ``grids`` are held in memory."""

    def __init__(self) -> None:
        self.grids: list[Grid] = []
        self._fields = DiskCache()

    def append(self, field: Field) -> None:
        self._fields[len(self.grids)] = vars(field).values()
        self.grids.append(field.grid)

    def __getitem__(self, index: int) -> Field:
        return Field(*self._fields[index])

    def __iter__(self) -> Iterator[Field]:
        return map(self.__getitem__, range(len(self.grids)))


class Batches:
    """Draws batches, and prepares each field when it is first drawn.

    The preparation uses a copy of the ``functional`` with its initial weights.
    """

    def __init__(self, views: Views, functional: Functional) -> None:
        self._views, self._halves = views, LOSSES[functional.loss].needs_halves
        device: torch.device = functional.tensor([]).device
        self.examples = DiskCache(partial(to_device, device=device))
        self._bind = lru_cache(16)(
            partial(GridFunctional, copy.deepcopy(functional), temperature=1)
        )
        self._shapes: dict[tuple[int, ...], list[int]] = defaultdict(list)
        self._alike: dict[Grid, list[int]] = defaultdict(list)
        for index, grid in enumerate(views.grids):
            self._shapes[grid.shape].append(index)
            self._alike[grid].append(index)

    def draw(self, rng: np.random.Generator) -> list[list[int]]:
        """One batch for each grid shape. Grids too large for a batch take part less often."""
        batches: list[list[int]] = []
        for left, pool in zip(range(len(self._shapes), 0, -1), self._shapes.values(), strict=True):
            first = self[index := pool[rng.integers(len(pool))]]
            share = min(_BATCH_COST / (len(first.chosen) + len(first.orbits) / 8), _BATCH_FIELDS)
            if rng.random() < 1.5 * share or (left == 1 and not batches):
                alike = self._alike[first.grid]
                others = rng.choice(
                    len(alike), min(math.ceil(share) - 1, len(alike)), replace=False
                )
                batches.append([index, *(alike[other] for other in others)])
        return batches

    def __getitem__(self, index: int) -> Example:
        return Example(*self.examples.get(index, partial(self._prepare, index)))

    def _prepare(self, index: int) -> list[object]:
        field = self._views[index]
        model = self._bind(field.grid).at(field.temperature)
        return list(vars(Example.prepare(field, model, self._halves)).values())
