"""The training loop that densnet and cdft share: steps on all ranks, checkpoints and the output."""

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
_CHECK_EVERY = 25  # steps between checks of the loss, since each check waits for the device


class Training:
    """One run towards the model folder ``output``. ``saved`` is its last checkpoint, if any."""

    def __init__(self, output: Path, job: str, ranks: Ranks, progress: bool) -> None:
        self.output, self.job, self.ranks = output, job, ranks
        self.checkpoint, self.writes = beside(output, "checkpoint"), ranks.rank == 0
        convert = partial(to_device, device=ranks.device)
        self.saved = {} if output.exists() else resume(self.checkpoint, job, convert)
        # As a barrier, this also lets every rank read the checkpoint before the first writes one.
        self.done = bool(ranks.agreed(output.exists()))
        self._pace, self._progress = Pace(), progress and self.writes
        self._losses: list[Tensor] = []

    def steps(
        self, first: int, count: int, state: Callable[[], dict[str, Any]], name: str = ""
    ) -> Iterator[int]:
        """Yield the steps from ``first`` to ``count``, and checkpoint ``state`` at intervals."""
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
        """The fraction of the allowed time used so far, which is the same on all ranks."""
        return self.ranks.agreed(clock()) if clock else 0.0

    def descend(self, optimiser: Soap, loss: Tensor | None, rate: float, floor: float) -> None:
        """Take one step on the ranks' summed loss, with the gradient over max(norm, ``floor``)."""
        weights = optimiser.parameters
        if loss is None:  # more ranks than samples
            loss = 0 * weights[0].sum()
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        total, *summed = self.ranks.total([loss.detach().to(weights[0].dtype), *gradients])
        norm = torch.nn.utils.get_total_norm(summed)
        self._losses.append(total + 0 * norm)  # NaN if the gradient is not finite
        scale = 1 / norm.clamp_min(floor)
        optimiser.step([gradient * scale for gradient in summed], rate)

    def check(self) -> float:
        """The mean loss since the last check. Raise if any loss or gradient was not finite."""
        losses, self._losses = self._losses, []
        mean = torch.stack(losses).mean() if losses else torch.zeros((), device="cpu")
        if not mean.isfinite():
            discard_checkpoint(self.checkpoint, self.job)  # resuming would diverge again
            raise RuntimeError("training diverged: lower the learning rate")
        return float(mean)


@contextmanager
def training(
    output: PathLike, job: Any, ranks: Ranks, progress: bool, job_of: Callable[[Path], Any]
) -> Iterator[Training]:
    """Claim ``output`` for a run whose inputs are ``job``.

    An existing model there is refused, unless ``job_of`` shows that it has the same inputs.
    """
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
