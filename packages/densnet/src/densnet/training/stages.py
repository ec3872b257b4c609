"""The training run: set-up, the stages and the finished model."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sim_data.compute import Device
from sim_data.storage import PathLike
from sim_data.training import Clock, Ranks, Soap, Training, training

from ..model.shipped import load
from ..model.trained import Model
from ..nn.architecture import Architecture
from .calibration import fit_estimate, fit_offsets
from .density_loss import DensityLoss
from .energy_loss import EnergyLoss
from .evaluation import score
from .joint_loss import JointLoss
from .labels import Labels, Paths, check_theory
from .recipe import Recipe
from .start import first_model, whiten

_WARM_UP = 100  # steps
_STAGES = "density", "energy", "joint"
_STEP_COSTS = 1.36, 1.0, 3.0  # by which the stages share out an allowed time

Loss = Callable[[np.ndarray, slice, np.random.Generator], Tensor]


def train(
    data: Paths,
    output: PathLike,
    *,
    validation: Paths | None = None,
    recipe: Recipe | None = None,
    architecture: Architecture | None = None,
    init: Model | PathLike | None = None,
    device: Device = "cpu",
    clock: Clock | None = None,
    progress: bool = False,
) -> Model:
    """Train the density network on ``data``, then the energy network, and save the model.

    ``init`` is a model to start from, which may have other elements. With it, ``data`` may also be
    files of energies and forces that ASE reads; only the energy network is then trained.

    Errors on ``validation`` go into the model's card. Without it, the last tenth of the data is
    held out, in one piece since neighbouring frames resemble each other. The same call after an
    interruption goes on from ``<output>.checkpoint``, and ends with the same weights. Under
    ``torchrun``, each batch is divided among the processes.

    ``clock`` is a function that returns the fraction of the allowed time used so far. Each stage
    then ends when its part of that time is over, unless the recipe's steps run out first.
    """
    recipe, parent = recipe or Recipe(), init if isinstance(init, Model | None) else load(init)
    if parent and architecture not in (None, parent.network.sizes):
        raise ValueError("a model that starts from another has that one's architecture")
    architecture = parent.network.sizes if parent else architecture or Architecture()
    (labels, held_out), ranks = _split(data, validation), Ranks(device)
    if labels.basis is None:
        recipe = replace(recipe, density_steps=0, joint_steps=0, general=False)
    elif recipe.density_steps and not len(labels.with_density):
        raise ValueError(
            "no label holds a density: add some that do, or "
            "start from a trained model with no density steps"
        )
    lineage = [*parent.card.get("lineage", []), _origin(parent)] if parent else []
    start = parent and [parent.network.state_dict(), parent.free_atoms, parent.domain.limits]
    settings = [recipe, architecture, lineage, clock is not None]
    job = [labels.digest(), held_out.digest(), start, settings]

    with training(output, job, ranks, progress, lambda path: load(path).card.get("job")) as run:
        if not run.done:
            model = first_model(labels, architecture, recipe, ranks.device, parent)
            for item in held_out.items:
                model.batch([item.atoms])  # an unseen element should fail now, not hours from now
            _Stages(run, model, labels, recipe, clock).all(inherited=parent is not None)
            if run.writes:
                fit_offsets(model, labels)
                if recipe.general:
                    fit_estimate(model, labels, held_out)
                model.card |= {"recipe": asdict(recipe), "lineage": lineage, "job": run.job}
                model.card["validation"] = score(model, held_out)
                model.save(output)
    return load(Path(output), device=ranks.device)


def _origin(model: Model) -> dict[str, Any]:
    return {key: model.card.get(key) for key in ("formulas", "recipe", "validation")}


class _Stages:
    """Runs the stages. A step depends only on its number and the state, so resuming is exact."""

    def __init__(
        self, run: Training, model: Model, labels: Labels, recipe: Recipe, clock: Clock | None
    ) -> None:
        self.run, self.model, self.labels, self.recipe, self.clock = (
            run,
            model,
            labels,
            recipe,
            clock,
        )

    def all(self, inherited: bool) -> None:
        model, labels, recipe, saved = self.model, self.labels, self.recipe, self.run.saved
        if saved:
            model.network.load_state_dict(saved["network"])
            model.offsets = saved["offsets"]
        density, everything = DensityLoss(model, labels, recipe), np.arange(len(labels.items))
        if saved.get("stage", 0) == 0:
            self._train(0, model.network.density, density, labels.with_density)
            whiten(model, labels, inherited)
            fit_offsets(model, labels)
        if saved.get("stage", 0) <= 1:
            self._train(1, model.network.energy, EnergyLoss(model, labels, recipe), everything)
        if recipe.joint_steps:
            self._train(2, model.network, JointLoss(density), everything)

    def _train(self, stage: int, part: torch.nn.Module, loss: Loss, pool: np.ndarray) -> None:
        """Train ``part`` with the rest frozen, on the labels whose indices are in the ``pool``."""
        run, recipe, network, first = self.run, self.recipe, self.model.network, 0
        counts = recipe.density_steps, recipe.energy_steps, recipe.joint_steps
        steps, times = counts[stage], np.cumsum([0, *np.multiply(counts, _STEP_COSTS)])
        if not steps:
            return
        optimiser = Soap(part.requires_grad_().parameters(), recipe.weight_decay)
        if run.saved.get("stage") == stage:
            optimiser.state, first = run.saved["optimiser"], run.saved["step"]

        def state() -> dict[str, Any]:
            weights = {"network": network.state_dict(), "offsets": self.model.offsets}
            return weights | {"stage": stage, "optimiser": optimiser.state}

        begin, end = (times[stage : stage + 2] / times[-1]).tolist()
        for step in run.steps(first, steps, state, _STAGES[stage]):
            time_used = min(
                (run.elapsed(self.clock) - begin) / (end - begin), step / (2 * _WARM_UP)
            )
            if time_used >= 1:
                break
            random, share = np.random.default_rng([recipe.seed, stage, step]), run.ranks.share
            network.density.constrained = stage > 0 or step >= int(recipe.unconstrained * steps)
            batch = random.choice(pool, min(recipe.batch, len(pool)), replace=False)
            rate = recipe.learning_rate * min(
                (step + 1) / _WARM_UP, 1 - max(step / steps, time_used)
            )
            # The gradient is normalised, since with absolute errors a large one is an outlier.
            value = loss(batch, share, random) if len(batch[share]) else None
            run.descend(optimiser, value, rate, floor=1e-12)
        run.check()
        network.density.constrained = True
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
