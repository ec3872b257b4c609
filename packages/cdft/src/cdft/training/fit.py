"""The training loop."""

import dataclasses
import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from sim_data.atomic import PathLike, exclusive, path_list, refuse_existing
from sim_data.fields.pairs import LENNARD_JONES, Fluid
from sim_data.soap import Soap
from sim_data.weights import read_checkpoint, write_checkpoint

from ..functionals.base import Functional, GridFunctional
from ..functionals.hybrid import HybridFunctional
from ..grid import Grid
from ..storage import FORMS, Device, checked_device, create, load, save
from .balance import Example, imbalances, response_loss, variance_loss
from .examples import Field, covered_range, read_fields
from .stability import instability
from .uniform import States

_BATCH_COST = 1500  # in voxels through the network, which cost eight times those through the FFT
_BATCH_FIELDS = 16
_STABILITY_EVERY = 7
_STRUCTURE_EVERY = 3
_STRUCTURE_WEIGHT = 2.0
_COARSE_EVERY = 4  # the finer grid has more to learn
_FEWEST_STEPS = 100  # even if the time is up
_LARGEST_GRADIENT = 1.0


@dataclass(frozen=True)
class Recipe:
    """``form`` is "hybrid", or "paper" for that paper's network and its label-free loss."""

    form: str = "hybrid"
    steps: int = 4000
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        if self.form not in ("hybrid", "paper"):
            raise ValueError(f"the form must be one of hybrid, paper, got {self.form!r}")
        if self.steps < 1 or not 0 < self.learning_rate < 1 or not 0 <= self.weight_decay < 1:
            raise ValueError(f"steps must be positive, and rate and decay below 1: got {self}")

    def rate(self, step: int, elapsed: float = 0.0) -> float:
        """A short warm-up, then a linear fall to zero, by steps or by the share ``elapsed``."""
        return self.learning_rate * min((step + 1) / 50, 1 - step / self.steps, 1 - elapsed)


def train(
    data: PathLike | Iterable[PathLike],
    output: PathLike,
    recipe: Recipe = Recipe(),
    *,
    fluid: Fluid | None = None,
    init: Functional | PathLike | None = None,
    device: Device = "cpu",
    clock: Callable[[], float] = lambda: 0.0,
    checkpoint_every: int = 100,
    progress: bool = False,
) -> Functional:
    """Fit a functional to `read_fields` of ``data`` and save it as ``output``.

    Call again to resume. Shards name their ``fluid``; for other files it is Lennard-Jones unless
    given. ``init`` is a model whose corrections to start from. ``clock`` gives the share of the
    allowed time that is used, and ends the run early by reaching 1.
    """
    refuse_existing(output)
    data = path_list(data)
    fields = list(read_fields(data))
    named = {field.fluid for field in fields if field.fluid} | ({fluid} if fluid else set())
    if len(named) > 1:
        raise ValueError(f"a model is of one fluid, but the data and settings name {len(named)}")
    fluid = named.pop() if named else LENNARD_JONES
    functional, views = _untrained(fields, recipe, fluid)
    if init is not None:
        if not isinstance(functional, HybridFunctional):
            raise ValueError("the paper's form cannot start from another model")
        functional.inherit(init if isinstance(init, Functional) else load(init))
    functional.to(checked_device(device))
    checkpoint = Path(f"{Path(output)}.checkpoint")
    digest = hashlib.sha256(b"".join(field.halves.tobytes() for field in fields)).hexdigest()
    states = States.read(data, fluid) if isinstance(functional, HybridFunctional) else None
    sizes = {"fields": len(fields), "states": states.table.sizes["sample"] if states else 0}
    functional.provenance = {**dataclasses.asdict(recipe), **sizes, "data": digest}
    with exclusive(output):
        run = _Run(functional, views, states, recipe)
        first = run.restore(checkpoint) if checkpoint.exists() else 0
        bar = tqdm(
            range(first, recipe.steps), initial=first, total=recipe.steps, disable=not progress
        )
        for step in bar:
            if (elapsed := min(clock(), step / _FEWEST_STEPS)) >= 1:
                functional.provenance["steps"] = step
                break
            run.step(step, recipe.rate(step, elapsed))
            if (step + 1) % checkpoint_every == 0:
                run.store(checkpoint, step + 1)
        save(functional, output)
        checkpoint.unlink(missing_ok=True)
    return load(Path(output), device=device)


def _untrained(
    fields: list[Field], recipe: Recipe, fluid: Fluid
) -> tuple[Functional, dict[float, list[Field]]]:
    if {field.potential.shape[:-3] for field in fields} - {(2,) if fluid.species > 1 else ()}:
        raise ValueError(f"the pair potentials are for {fluid.species} species, but the data not")
    if fluid.species > 1 and recipe.form == "paper":
        raise ValueError("the paper's form is for one species")
    form = FORMS["mixture" if fluid.species > 1 else recipe.form]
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
    settings = scales if recipe.form == "paper" else {"fluid": fluid.to_json()}
    functional = create(form.form, recipe.seed, **settings)
    functional.trained = covered_range(views, form.slack, functional.volumes)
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


class _Run:
    """Uniform ``states`` fix the equation of state; without them, the fields train that too."""

    def __init__(
        self,
        functional: Functional,
        views: dict[float, list[Field]],
        states: States | None,
        recipe: Recipe,
    ) -> None:
        self.functional, self.states, self.recipe = functional, states, recipe
        shared = []
        if isinstance(functional, HybridFunctional):
            if states:
                states.check_cover(functional.trained.temperatures)
                states.fit_equation_of_state(functional)
            shared = [] if states else [functional.bulk]
            functional.bulk.requires_grad_(not states)
        self.pools = {spacing: _pools(functional, group) for spacing, group in views.items()}
        self.optimisers = {
            spacing: Soap(
                [*functional.part(spacing).parameters(), *shared], recipe.weight_decay, torch
            )
            for spacing in views
        }

    def step(self, step: int, rate: float) -> None:
        functional, recipe = self.functional, self.recipe
        rng = np.random.default_rng([recipe.seed, step])
        spacing = (min if step % _COARSE_EVERY else max)(self.pools)
        batches = _draw(self.pools[spacing], rng)
        measure = variance_loss if recipe.form == "paper" else response_loss
        pairs = zip(batches, imbalances(functional, batches), strict=True)
        loss = torch.stack([measure(*pair).mean() for pair in pairs]).mean()
        side = spacing * (1 - functional.slack * float(rng.choice([0, 0, 0.5, 1])))
        if recipe.form != "paper" and step % _STABILITY_EVERY == 0:
            loss = loss + instability(functional, side, rng)
        if self.states and step % _STRUCTURE_EVERY == 0:
            error = self.states.structure_loss(functional, spacing, side, rng)
            loss = loss + _STRUCTURE_WEIGHT * error
        optimiser = self.optimisers[spacing]
        gradients = torch.autograd.grad(loss, optimiser.parameters, materialize_grads=True)
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if not norm.isfinite():
            raise RuntimeError(f"training diverged at step {step}: lower the learning rate")
        shrink = (_LARGEST_GRADIENT / norm).clamp(max=1)
        optimiser.step([gradient * shrink for gradient in gradients], rate)

    def store(self, checkpoint: Path, step: int) -> None:
        optimisers = [optimiser.state for optimiser in self.optimisers.values()]
        state = {"weights": self.functional.state_dict(), "optimisers": optimisers, "step": step}
        write_checkpoint(checkpoint, {**state, "job": self.functional.provenance})

    def restore(self, checkpoint: Path) -> int:
        state = read_checkpoint(checkpoint, self.functional.tensor)
        if state["job"] != self.functional.provenance:
            raise FileExistsError(
                f"{checkpoint} is from a run with other data or settings: repeat that, or remove it"
            )
        self.functional.load_state_dict(state["weights"])
        for optimiser, stored in zip(self.optimisers.values(), state["optimisers"], strict=True):
            optimiser.state = stored
        return int(state["step"])
