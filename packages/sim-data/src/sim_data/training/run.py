"""What both trainers do around their losses: steps on all ranks, checkpoints, and the output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..compute.devices import to_device
from ..jobs.checkpoints import Pace, discard_checkpoint, resume, write_checkpoint
from ..jobs.identity import fingerprint
from ..storage.atomic import PathLike, beside, exclusive, refuse_existing
from .ranks import Ranks
from .soap import Soap

Clock = Callable[[], float]
_CHECK_EVERY = 25  # steps between looks at the loss, each of which waits for the device


class Training:
    """One run towards the model folder ``output``. ``saved`` is its last checkpoint, if any."""

    def __init__(self, output: Path, job: str, ranks: Ranks, progress: bool) -> None:
        self.output, self.job, self.ranks = output, job, ranks
        self.checkpoint, self.writes = beside(output, "checkpoint"), ranks.rank == 0
        convert = partial(to_device, device=ranks.device)
        self.saved = {} if output.exists() else resume(self.checkpoint, job, convert)
        self.done = bool(ranks.agreed(output.exists()))  # also: all have read before one writes
        self._pace, self._progress = Pace(), progress and self.writes
        self._losses: list[Tensor] = []

    def steps(
        self, first: int, count: int, state: Callable[[], dict[str, Any]], name: str = ""
    ) -> Iterator[int]:
        """Count to ``count``, now and then storing the ``state`` and the next step's number."""
        with tqdm(desc=name, initial=first, total=count, disable=not self._progress) as bar:
            for step in range(first, count):
                yield step
                bar.update()
                store = self.writes and self._pace.due()
                if store or (step + 1) % _CHECK_EVERY == 0:
                    bar.set_postfix_str(f"loss {self.check():.3g}", refresh=False)
                if store:
                    write_checkpoint(self.checkpoint, state() | {"job": self.job, "step": step + 1})

    def elapsed(self, clock: Clock | None) -> float:
        """The share of the allowed time that is used, the same on all ranks."""
        return self.ranks.agreed(clock()) if clock else 0.0

    def descend(self, optimiser: Soap, loss: Tensor | None, rate: float, floor: float) -> None:
        """One step on the sum of the ranks' losses, its gradient divided by max(norm, floor)."""
        weights = optimiser.parameters
        if loss is None:  # more ranks than samples
            loss = 0 * weights[0].sum()
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        total, *summed = self.ranks.total([loss.detach().to(weights[0].dtype), *gradients])
        norm = torch.nn.utils.get_total_norm(summed)
        self._losses.append(total + 0 * norm)
        scale = 1 / norm.clamp_min(floor)
        optimiser.step([gradient * scale for gradient in summed], rate)

    def check(self) -> float:
        """The mean loss since the last look. It raises if any step went astray."""
        losses, self._losses = self._losses, []
        mean = torch.stack(losses).mean() if losses else torch.zeros((), device="cpu")
        if not mean.isfinite():
            discard_checkpoint(self.checkpoint, self.job)  # it could only repeat this
            raise RuntimeError("training diverged: lower the learning rate")
        return float(mean)


@contextmanager
def training(
    output: PathLike, job: Any, ranks: Ranks, progress: bool, job_of: Callable[[Path], Any]
) -> Iterator[Training]:
    """Claim ``output`` for the inputs ``job``. A model there is refused, unless it is theirs."""
    with exclusive(output) if ranks.rank == 0 else nullcontext():
        path, key = Path(output), fingerprint(job)
        if not (path / "model.json").exists():
            refuse_existing(output)
        elif job_of(path) != key:
            raise FileExistsError(
                f"{output} already exists, and holds a model trained with other data or settings: "
                "choose another name, or remove it"
            )
        run = Training(path, key, ranks, progress)
        yield run
        if run.writes:
            discard_checkpoint(run.checkpoint, key)
        ranks.agreed(0)  # the others load what the first has saved
