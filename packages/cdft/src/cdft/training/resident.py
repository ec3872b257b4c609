"""Training on an accelerator: all fields stay on it, and their loss is one CUDA graph."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sim_data.compute import to_device
from sim_data.training import ReplayedLoss

from ..functionals.base import Functional
from .balance import LOSSES, imbalances
from .batches import Batches
from .prepared import Batch, Example

_STEP_COST, _BATCH_FIELDS = 300_000, 48  # the cost is as `Example.cost`
_BYTES_PER_VOXEL = 200  # of a field, at the moment when it is stacked
_BYTES_PER_STEP = 2**33


def fits_on_device(functional: Functional, batches: Batches) -> bool:
    """Whether `ResidentLoss` can serve: it needs a two-grid form, and a GPU with room."""
    device = functional.tensor([]).device
    if not (functional.band and device.type == "cuda"):
        return False
    needed = functional.species * (_BYTES_PER_VOXEL * batches.voxels + _BYTES_PER_STEP)
    return needed < torch.cuda.mem_get_info(device)[0]


class ResidentLoss:
    """The fields' loss. Every step draws a fixed number from each pool of fields of one shape.

    The batches are about thirty times as large as on the CPU, and mix fields of different cells.
    """

    def __init__(self, functional: Functional, batches: Batches, weights: Sequence[Tensor]) -> None:
        groups: dict[object, list[Example]] = defaultdict(list)
        for each in map(batches.__getitem__, range(len(batches))):
            groups[each.densities.shape, each.shares.shape, each.susceptibility is None].append(
                each
            )
        self.functional, self.weights = functional, weights
        self.pools = [Batch.of(group, own_cells=True) for group in groups.values()]
        self.sizes = list(map(len, groups.values()))
        roots = np.sqrt(self.sizes)
        self.shares = (roots / roots.sum()).tolist()
        self.counts = [
            min(
                math.ceil(_STEP_COST * share / max(e.cost for e in group)),
                _BATCH_FIELDS,
                len(group),
            )
            for share, group in zip(self.shares, groups.values(), strict=True)
        ]
        self.replayed = ReplayedLoss(self.loss, weights, self.draw(np.random.default_rng(0)))

    def draw(self, rng: np.random.Generator) -> Tensor:
        """The rows of one step's fields in their pools, one pool after another."""
        rows = [
            rng.choice(*pair, replace=False) for pair in zip(self.sizes, self.counts, strict=True)
        ]
        return to_device(np.concatenate(rows), self.weights[0].device)

    def loss(self, rows: Tensor) -> Tensor:
        batches = list(map(Batch.take, self.pools, rows.split(self.counts)))
        terms = zip(self.shares, batches, imbalances(self.functional, batches), strict=True)
        loss = LOSSES[self.functional.loss].of_batch
        return torch.stack([share * loss(b, r, False).mean() for share, b, r in terms]).sum()

    def __call__(self, rng: np.random.Generator) -> Tensor:
        return self.replayed(self.draw(rng))
