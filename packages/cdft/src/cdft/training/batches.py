"""Drawing batches of fields, which are kept on disk until they are drawn."""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from sim_data import process_pool
from sim_data.compute import to_device
from sim_data.jobs import spread
from sim_data.storage import DiskCache

from ..functionals.base import Functional
from ..functionals.on_grid import GridFunctional
from ..grid import Grid
from .balance import LOSSES
from .examples import Field
from .prepared import Example

_STEP_COST, _BATCH_COST = 9000, 2500  # as `Example.cost`
_BATCH_FIELDS, _FIELDS_PER_TASK = 12, 24


class Views:
    """The fields at one nominal spacing. Only their ``grids`` are held in memory."""

    def __init__(self) -> None:
        self.grids: list[Grid] = []
        self.kinds: list[tuple[bool, bool]] = []  # only fields of one kind can share a batch
        self._fields = DiskCache()

    def append(self, field: Field) -> None:
        self._fields[len(self.grids)] = vars(field).values()
        self.grids.append(field.grid)
        self.kinds.append((field.susceptibility is not None, bool(field.definitions)))

    def __getitem__(self, index: int) -> Field:
        return Field(*self._fields[index])

    def __iter__(self) -> Iterator[Field]:
        return map(self.__getitem__, range(len(self.grids)))


class Batches:
    """Draws batches, and prepares each field when it is first drawn.

    The preparation uses a copy of the ``functional`` with its initial weights.
    """

    def __init__(self, views: Views, functional: Functional) -> None:
        self._views, self._initial = views, copy.deepcopy(functional)
        device: torch.device = functional.tensor([]).device
        self.examples = DiskCache(partial(to_device, device=device))
        self._bind = lru_cache(16)(partial(GridFunctional, self._initial, temperature=1))
        self._shapes: dict[object, list[int]] = defaultdict(list)
        self._alike: dict[object, list[int]] = defaultdict(list)
        for index, grid in enumerate(views.grids):
            self._shapes[grid.shape, views.kinds[index]].append(index)
            self._alike[grid, views.kinds[index]].append(index)

    def draw(self, rng: np.random.Generator) -> list[list[int]]:
        """One batch for each grid shape. Grids too large for their budget take part less often.

        The shapes share a step's cost by the square roots of their numbers of fields.
        """
        batches: list[list[int]] = []
        roots = np.sqrt([len(pool) for pool in self._shapes.values()])
        budgets = np.minimum(_STEP_COST * roots / roots.sum(), _BATCH_COST)
        for left, pool in zip(range(len(roots), 0, -1), self._shapes.values(), strict=True):
            index = pool[rng.integers(len(pool))]
            first = self[index]
            count = int(min(budgets[-left] / first.cost, _BATCH_FIELDS) + rng.random())
            if count or (left == 1 and not batches):
                alike = [n for n in self._alike[first.grid, self._views.kinds[index]] if n != index]
                others = rng.choice(alike, min(max(count - 1, 0), len(alike)), replace=False)
                copies = len(first.densities)
                batches.append(
                    [index, *(n for n in others.tolist() if len(self[n].densities) == copies)]
                )
        return batches

    @property
    def voxels(self) -> int:
        return sum(math.prod(grid.shape) for grid in self._views.grids)

    def __len__(self) -> int:
        return len(self._views.grids)

    def __getitem__(self, index: int) -> Example:
        return Example(*self.examples.get(index, partial(self._prepare, index)))

    def prepare_all(self) -> None:
        """Prepare every field now, on all of the host's cores."""
        starts = range(0, len(self), _FIELDS_PER_TASK)
        indices = [range(len(self))[start : start + _FIELDS_PER_TASK] for start in starts]
        work = partial(_prepared_arrays, copy.deepcopy(self._initial).cpu())
        with process_pool(tasks=len(indices)) if len(indices) > 1 else nullcontext() as pool:
            tasks = ([self._views[index] for index in some] for some in indices)
            for index, row in enumerate(itertools.chain(*spread(work, tasks, pool))):
                self.examples[index] = row

    def _prepare(self, index: int) -> list[Any]:
        field = self._views[index]
        return _prepared(field, self._bind(field.grid))


def _prepared(field: Field, model: GridFunctional) -> list[Any]:
    halves = LOSSES[model.functional.loss].needs_halves
    return list(vars(Example.prepare(field, model.at(field.temperature), halves)).values())


def _prepared_arrays(functional: Functional, fields: list[Field]) -> list[list[Any]]:
    rows = (_prepared(field, GridFunctional(functional, field.grid, 1)) for field in fields)
    return [[each.numpy() if torch.is_tensor(each) else each for each in row] for row in rows]
