"""The training loop."""

import dataclasses
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from sim_data.atomic import PathLike, exclusive, refuse_existing
from sim_data.weights import read_checkpoint, write_checkpoint

from ..functionals.base import Functional, GridFunctional
from ..grid import Grid
from ..storage import FORMS, Device, checked_device, create, load, save
from .balance import Example, imbalances, response_loss, variance_loss
from .examples import Field, covered_range, read_fields
from .soap import Soap
from .stability import instability

_BATCH_COST = 1500  # in voxels through the network, which cost eight times those through the FFT
_BATCH_FIELDS = 16
_STABILITY_EVERY = 7
_LARGEST_GRADIENT = 1.0


@dataclass(frozen=True)
class Recipe:
    """``form`` is "hybrid", or "paper" for that paper's network and its label-free loss."""

    form: str = "hybrid"
    steps: int = 4000
    learning_rate: float = 0.015
    weight_decay: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise ValueError(f"the form must be one of {', '.join(FORMS)}, got {self.form!r}")
        if self.steps < 1 or not 0 < self.learning_rate < 1 or not 0 <= self.weight_decay < 1:
            raise ValueError(f"steps must be positive, and rate and decay below 1: got {self}")

    def rate(self, step: int) -> float:
        """A short warm-up, then a linear fall to zero."""
        return self.learning_rate * min((step + 1) / 50, 1 - step / self.steps)


def train(
    data: PathLike | Iterable[PathLike],
    output: PathLike,
    recipe: Recipe = Recipe(),
    *,
    device: Device = "cpu",
    checkpoint_every: int = 100,
    progress: bool = False,
) -> Functional:
    """Fit a functional to sim-data fields and save it as ``output``. Call again to resume."""
    refuse_existing(output)
    fields = list(read_fields(data))
    functional, views = _untrained(fields, recipe)
    functional.to(checked_device(device))
    checkpoint = Path(f"{Path(output)}.checkpoint")
    digest = hashlib.sha256(b"".join(field.halves.tobytes() for field in fields)).hexdigest()
    functional.provenance = {**dataclasses.asdict(recipe), "fields": len(fields), "data": digest}
    with exclusive(output):
        pools = {spacing: _pools(functional, group) for spacing, group in views.items()}
        optimiser = Soap(functional.parameters())
        first = _restore(checkpoint, functional, optimiser) if checkpoint.exists() else 0
        bar = tqdm(
            range(first, recipe.steps), initial=first, total=recipe.steps, disable=not progress
        )
        for step in bar:
            _step(functional, optimiser, pools, recipe, step)
            if (step + 1) % checkpoint_every == 0:
                state = {"weights": functional.state_dict(), "optimiser": optimiser.state}
                write_checkpoint(
                    checkpoint, {**state, "step": step + 1, "job": functional.provenance}
                )
        save(functional, output)
        checkpoint.unlink(missing_ok=True)
    return load(Path(output), device=device)


def _untrained(fields: list[Field], recipe: Recipe) -> tuple[Functional, dict[float, list[Field]]]:
    form = FORMS[recipe.form]
    occupied = [field for field in fields if field.density.max() > 2e-3]
    views = {
        spacing: group
        for spacing in form.spacings
        if (group := [view for field in occupied for view in field.views(spacing, form.slack)])
    }
    if not views:
        raise ValueError(
            f"no field has particles and a spacing among {form.spacings}, or half that"
        )
    scales = {
        "mean_density": float(np.mean([field.density.mean() for field in fields])),
        "mean_temperature": float(np.mean([field.temperature for field in fields])),
    }
    functional = create(recipe.form, recipe.seed, **(scales if recipe.form == "paper" else {}))
    functional.trained = covered_range(views, form.slack)
    return functional, views


def _pools(functional: Functional, fields: list[Field]) -> list[list[Example]]:
    """For each grid shape, its examples."""
    pools: dict[tuple[int, ...], list[Example]] = defaultdict(list)
    models: dict[Grid, GridFunctional] = {}
    for field in fields:
        if field.grid not in models:
            models[field.grid] = GridFunctional(functional, field.grid, field.temperature)
        model = models[field.grid].at(field.temperature)
        pools[field.grid.shape].append(Example.prepare(field, model, functional.form != "paper"))
    return list(pools.values())


def _draw(pools: Sequence[list[Example]], rng: np.random.Generator) -> list[list[Example]]:
    """One batch for each grid shape. Grids too large for a batch take part less often."""
    batches: list[list[Example]] = []
    for pool in pools:
        first = pool[rng.integers(len(pool))]
        grid, cost = first.field.grid, len(first.chosen) + len(first.orbits) / 8
        share = min(_BATCH_COST / cost, _BATCH_FIELDS)
        if rng.random() < 1.5 * share or (pool is pools[-1] and not batches):
            alike = [example for example in pool if example.field.grid == grid]
            others = rng.permutation(len(alike))[: math.ceil(share) - 1]
            batches.append([first, *(alike[index] for index in others)])
    return batches


def _step(
    functional: Functional,
    optimiser: Soap,
    pools: dict[float, list[list[Example]]],
    recipe: Recipe,
    step: int,
) -> None:
    rng = np.random.default_rng([recipe.seed, step])
    spacings = list(pools)
    spacing = spacings[0] if step % 5 < 2 else spacings[-1]  # the finer grid has more to learn
    batches = _draw(pools[spacing], rng)
    measure = variance_loss if recipe.form == "paper" else response_loss
    losses = [measure(*pair) for pair in zip(batches, imbalances(functional, batches), strict=True)]
    loss = torch.stack([values.mean() for values in losses]).mean()
    if recipe.form != "paper" and step % _STABILITY_EVERY == 0:
        loss = loss + instability(functional, spacing, rng)
    loss.backward()
    if not torch.nn.utils.clip_grad_norm_(functional.parameters(), _LARGEST_GRADIENT).isfinite():
        raise RuntimeError(f"training diverged at step {step}: lower the learning rate")
    with torch.no_grad():
        for name, parameter in functional.named_parameters():
            if name.endswith(".weight") and parameter.grad is not None:
                parameter.mul_(1 - recipe.rate(step) * recipe.weight_decay)
    optimiser.step(recipe.rate(step))


def _restore(checkpoint: Path, functional: Functional, optimiser: Soap) -> int:
    state = read_checkpoint(checkpoint, functional.tensor)
    if state["job"] != functional.provenance:
        raise FileExistsError(
            f"{checkpoint} is from a run with other data or settings: repeat that, or remove it"
        )
    functional.load_state_dict(state["weights"])
    optimiser.state = state["optimiser"]
    return int(state["step"])
