"""The training run: set-up, the two stages, checkpoints and the finished model."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

import sim_data
from sim_data.atomic import PathLike
from sim_data.soap import Soap

from ..evaluation import score
from ..labels import Labels, Paths, check_theory
from ..model import Model
from ..nn.architecture import Architecture
from ..shipped import available, load
from .density_loss import DensityLoss
from .energy_loss import EnergyLoss
from .recipe import Recipe
from .start import first_model, fit_offsets, whiten

_CHECKPOINT_SECONDS = 30.0
_WARM_UP = 100  # steps
_TIME_SHARES = 0.0, 0.45, 1.0

Loss = Callable[[np.ndarray, np.random.Generator], Tensor]


def train(
    data: Paths,
    output: PathLike,
    *,
    validation: Paths | None = None,
    recipe: Recipe | None = None,
    architecture: Architecture | None = None,
    init: Model | PathLike | None = None,
    device: torch.device | str = "cpu",
    clock: Callable[[], float] = lambda: 0.0,
    progress: bool = False,
) -> Model:
    """Train the density network on ``data``, then the energy network, and save the model.

    ``init`` is a model to start from, which may have other elements. With it, ``data`` may also be
    files of energies and forces that ASE reads; only the energy network is then trained.

    Errors on ``validation`` go into the model's card. Without it, the last tenth of the data is
    held out, in one piece since neighbouring frames resemble each other. The same call after an
    interruption goes on from ``<output>.checkpoint``, and ends with the same weights.

    ``clock`` gives the share of the allowed time that is used. The stages then end with their parts
    of it, unless the recipe's steps run out first.
    """
    sim_data.refuse_existing(output)
    recipe, parent = recipe or Recipe(), init if isinstance(init, Model | None) else load(init)
    if parent and architecture not in (None, parent.network.sizes):
        raise ValueError("a model that starts from another has that one's architecture")
    architecture = parent.network.sizes if parent else architecture or Architecture()
    labels, held_out = _split(data, validation)
    if labels.basis is None:
        recipe = replace(recipe, density_steps=0)
    with sim_data.exclusive(output):
        model = first_model(labels, architecture, recipe.seed, available(device), parent)
        for item in held_out.items:
            model.batch([item.atoms])  # an unseen element should fail now, not hours from now
        lineage = [*parent.card.get("lineage", []), _origin(parent)] if parent else []
        job = [labels.digest(), asdict(recipe), asdict(architecture), lineage]
        run = _Run(model, labels, recipe, Path(f"{Path(output)}.checkpoint"), job, clock, progress)
        run.resume()
        network = model.network
        run.stage(0, network.density, DensityLoss(model, labels, recipe), recipe.density_steps)
        if run.saved.get("stage", 0) == 0:
            whiten(model, labels, inherited=parent is not None)
            fit_offsets(model, labels)
        run.stage(1, network.energy, EnergyLoss(model, labels, recipe), recipe.energy_steps)

        fit_offsets(model, labels)
        model.extrapolate = True
        model.card |= {"recipe": asdict(recipe), "lineage": lineage}
        model.card["validation"] = score(model, held_out)
        model.save(output)
        run.checkpoint.unlink(missing_ok=True)
    return load(Path(output), device=device)


def _origin(model: Model) -> dict[str, Any]:
    return {key: model.card.get(key) for key in ("formulas", "recipe", "validation")}


@dataclass
class _Run:
    model: Model
    labels: Labels
    recipe: Recipe
    checkpoint: Path
    job: list[Any]
    clock: Callable[[], float]
    progress: bool

    def resume(self) -> None:
        self.saved: dict[str, Any] = {}
        if self.checkpoint.exists():
            self.saved = sim_data.read_checkpoint(
                self.checkpoint, lambda array: torch.tensor(array, device=self.model.device)
            )
            if self.saved.get("job") != self.job:
                raise FileExistsError(
                    f"{self.checkpoint} belongs to a run with other data or settings: "
                    "repeat that run to finish it, or choose another output"
                )
            self.model.network.load_state_dict(self.saved["network"])
            self.model.offsets = np.array(self.saved["offsets"])

    def stage(self, number: int, part: torch.nn.Module, loss: Loss, steps: int) -> None:
        """Train ``part`` with the rest frozen. A step depends only on its number and the state."""
        if self.saved.get("stage", 0) > number:
            return
        recipe, start, density = self.recipe, 0, self.model.network.density
        optimiser = Soap(part.requires_grad_().parameters(), recipe.weight_decay, torch)
        if self.saved.get("stage") == number:
            optimiser.state, start = self.saved["optimiser"], self.saved["step"]
        bar = trange(
            start, steps, initial=start, total=steps, desc=("density", "energy")[number],
            disable=not self.progress, mininterval=1,
        )  # fmt: skip
        written, (begin, end) = time.monotonic(), _TIME_SHARES[number : number + 2]
        recent: list[float] = []
        for step in bar:
            late = min((self.clock() - begin) / (end - begin), step / (2 * _WARM_UP))
            if late >= 1:
                break
            random = np.random.default_rng([recipe.seed, number, step])
            size = len(self.labels.items)
            density.constrained = number > 0 or step >= int(recipe.unconstrained * steps)
            value = loss(random.choice(size, min(recipe.batch, size), replace=False), random)
            gradients = torch.autograd.grad(value, optimiser.parameters, materialize_grads=True)
            norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
            if not norm.isfinite():
                raise RuntimeError(f"training diverged at step {step}: lower the learning rate")
            # Only the direction counts: with absolute errors, a rare large gradient is an outlier.
            rate = recipe.learning_rate * min((step + 1) / _WARM_UP, 1 - max(step / steps, late))
            optimiser.step([each / norm.clamp_min(1e-12) for each in gradients], rate)
            recent = [*recent[-99:], value.item()]
            bar.set_postfix_str(f"loss {np.mean(recent):.3g}", refresh=False)
            if time.monotonic() - written > _CHECKPOINT_SECONDS or step + 1 == steps:
                state = {"job": self.job, "stage": number, "step": step + 1}
                state["offsets"] = self.model.offsets.tolist()
                state |= {"network": self.model.network.state_dict(), "optimiser": optimiser.state}
                sim_data.write_checkpoint(self.checkpoint, state)
                written = time.monotonic()
        part.requires_grad_(False)


def _split(data: Paths, validation: Paths | None) -> tuple[Labels, Labels]:
    labels = Labels.read(data)
    if validation is not None:
        held_out = Labels.read(validation)
        check_theory(held_out.theory, labels.theory)
        return labels, held_out
    if len(labels.items) < 2:
        raise ValueError("training needs at least two labels, one of them for validation")
    cut = len(labels.items) - max(1, len(labels.items) // 10)
    return replace(labels, items=labels.items[:cut]), replace(labels, items=labels.items[cut:])
