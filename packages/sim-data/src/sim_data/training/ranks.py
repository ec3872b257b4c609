"""The processes ("ranks") of one ``torchrun``, which divide each batch and keep equal weights."""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta

import torch
from torch import Tensor, distributed

from ..compute.devices import Device, checked_device

_TIMEOUT = timedelta(days=1)  # the others wait while the first validates the model


def is_first() -> bool:
    """Whether this process is alone, or the one that writes and prints."""
    return int(os.environ.get("WORLD_SIZE", "1")) == 1 or os.environ.get("RANK") == "0"


class Ranks:
    """This process's place among the ranks. The device ``cuda`` means each rank's own GPU."""

    def __init__(self, device: Device) -> None:
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", "1")), 0
        if self.size > 1 and str(device) == "cuda":
            device = f"cuda:{os.environ['LOCAL_RANK']}"
        self.device = checked_device(device)
        if self.size == 1:
            return
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        if not distributed.is_initialized():
            backend = "nccl" if self.device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=_TIMEOUT)
            atexit.register(distributed.destroy_process_group)
        self.rank = distributed.get_rank()

    @property
    def share(self) -> slice:
        """This process's part of a batch."""
        return slice(self.rank, None, self.size)

    def total(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The sums over all processes, in one message."""
        if self.size == 1:
            return tensors
        distributed.all_reduce(flat := torch.cat([each.flatten() for each in tensors]))
        parts = flat.split([each.numel() for each in tensors])
        return [part.view_as(like) for part, like in zip(parts, tensors, strict=True)]

    def agreed(self, value: float) -> float:
        """The first rank's ``value``, on every rank. This is also a barrier."""
        if self.size == 1:
            return value
        own = torch.tensor(float(value) if self.rank == 0 else 0.0, device=self.device)
        return float(self.total([own])[0])
