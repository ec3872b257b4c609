"""The training loop."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sim_data.compute import Device
from sim_data.fields import LENNARD_JONES, Fluid
from sim_data.jobs import fingerprint
from sim_data.storage import PathLike, path_list
from sim_data.training import Clock, Ranks, Soap, Training, training

from ..functionals.base import Functional
from ..functionals.hybrid import HybridFunctional
from ..io.storage import FORMS, create, load, save
from .balance import imbalances, response_loss, variance_loss
from .batches import Batches, Views
from .examples import covered_range, read_fields
from .stability import instability
from .uniform import States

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
        if self.steps < 1:
            raise ValueError(f"steps must be positive, got {self.steps}")
        if not 0 < self.learning_rate < 1:
            raise ValueError(f"the learning rate must be between 0 and 1, got {self.learning_rate}")
        if not 0 <= self.weight_decay < 1:
            raise ValueError(f"the weight decay must be from 0 to below 1, got {self.weight_decay}")
        if self.seed < 0:
            raise ValueError(f"the seed must be 0 or more, got {self.seed}")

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
    clock: Clock | None = None,
    progress: bool = False,
) -> Functional:
    """Fit a functional to `read_fields` of ``data`` and save it as ``output``.

    Call again to resume. Shards name their ``fluid``; for other files it is Lennard-Jones unless
    given. ``init`` is a model whose corrections to start from. ``clock`` gives the share of the
    allowed time that is used, and ends the run early by reaching 1. Under ``torchrun`` the
    processes share out each batch.
    """
    data, ranks = path_list(data), Ranks(device)
    functional, views, fluid = _untrained(data, recipe, fluid)
    parent = init if isinstance(init, Functional | None) else load(init)
    if parent is not None:
        _inherit(functional, parent)
    states = States.read(data, fluid) if isinstance(functional, HybridFunctional) else None
    functional.provenance["states"] = states.table.sizes["sample"] if states else 0
    start = None if parent is None else parent.state_dict()
    precision = next(functional.parameters()).dtype
    job = [functional.provenance, functional.settings, states, start, precision, clock is not None]
    with training(
        output, job, ranks, progress, lambda path: load(path).provenance.get("job")
    ) as run:
        if not run.done:
            _fit(run, Objective(functional.to(ranks.device), views, states), recipe, clock)
            if run.writes:
                functional.provenance["job"] = run.job
                save(functional, output)
    return load(Path(output), device=ranks.device)


def _inherit(functional: Functional, parent: Functional) -> None:
    """Take all the weights of the same mixture's model, or else a pure fluid's corrections."""
    if not isinstance(functional, HybridFunctional):
        raise ValueError("the paper's form cannot start from another model: leave out --init")
    if parent.form == functional.form == "mixture" and parent.settings == functional.settings:
        functional.load_state_dict(parent.state_dict())
    else:
        functional.inherit(parent)


def _untrained(
    data: list[Path], recipe: Recipe, fluid: Fluid | None
) -> tuple[Functional, dict[float, Views], Fluid]:
    """One pass over the fields."""
    form, digests, means = FORMS[recipe.form], [], []
    named, axes, views = {fluid}, set(), {spacing: Views() for spacing in form.spacings}
    for field in read_fields(data):
        named.add(field.fluid)
        axes.add(field.potential.shape[:-3])
        digests.append(fingerprint(field))
        means.append((field.density.mean(), field.temperature))
        for spacing, group in views.items() if field.density.max() > 2e-3 else ():
            for view in field.views(spacing, form.slack):
                group.append(view)
    fluid, *others = [each for each in named if each] or [LENNARD_JONES]
    if others:
        raise ValueError(
            f"a model is of one fluid, but the data and settings name {1 + len(others)}: "
            "give the shards of one fluid, and leave out --pair, since shards name their own"
        )
    if axes - {(2,) if fluid.species > 1 else ()}:
        raise ValueError(
            f"the pair potentials are for {fluid.species} species, but the data are not: "
            "give --pair one potential for a pure fluid, and two or three for a mixture"
        )
    if fluid.species > 1 and recipe.form == "paper":
        raise ValueError("the paper's form is for one species: use the hybrid form")
    if not (views := {spacing: group for spacing, group in views.items() if group.grids}):
        raise ValueError(
            f"no field has particles and a spacing among {form.spacings}, or half that: "
            "simulate fields with a spacing of 0.25"
        )
    scales = dict(
        zip(("mean_density", "mean_temperature"), np.mean(means, 0).tolist(), strict=True)
    )
    settings = scales if recipe.form == "paper" else {"fluid": fluid.to_json()}
    functional = create("mixture" if fluid.species > 1 else recipe.form, recipe.seed, **settings)
    functional.trained = covered_range(views, form.slack, functional.volumes)
    functional.provenance = dataclasses.asdict(recipe) | {
        "fields": len(means),
        "data": fingerprint(digests),
    }
    return functional, views, fluid


class Objective:
    """Uniform ``states`` fix the equation of state; without them, the fields train that too."""

    def __init__(
        self, functional: Functional, views: dict[float, Views], states: States | None
    ) -> None:
        self.functional, self.states = functional, states
        shared = []
        if isinstance(functional, HybridFunctional):
            if states:
                states.check_cover(functional.trained.temperatures)
                states.fit_equation_of_state(functional)
            shared = [] if states else [functional.bulk]
            functional.bulk.requires_grad_(not states)
        self.batches = {spacing: Batches(group, functional) for spacing, group in views.items()}
        self.weights = {h: [*functional.part(h).parameters(), *shared] for h in views}

    def spacing(self, step: int) -> float:
        return (min if step % _COARSE_EVERY else max)(self.batches)

    def __call__(self, step: int, seed: int, share: slice) -> Tensor | None:
        """A ``share`` of the step's terms: one for each field, and now and then two more."""
        functional, spacing = self.functional, self.spacing(step)
        rng, *streams = np.random.default_rng([seed, step]).spawn(3)
        drawn, paper = self.batches[spacing].draw(rng), functional.form == "paper"
        own = range(sum(map(len, drawn)) + 2)[share]
        batches, weights, place = [], [], 2
        for batch in drawn:
            if mine := [index for n, index in enumerate(batch, place) if n in own]:
                batches.append([self.batches[spacing][index] for index in mine])
                weights.append(1 / (len(batch) * len(drawn)))
            place += len(batch)
        terms, coarse = [], spacing == max(functional.spacings)
        results = imbalances(functional, batches) if batches else []
        for examples, imbalance, weight in zip(batches, results, weights, strict=True):
            pair = examples, imbalance
            terms.append(
                weight * (variance_loss(*pair) if paper else response_loss(*pair, coarse)).sum()
            )
        side = spacing * (1 - functional.slack * float(rng.choice([0, 0, 0.5, 1])))
        if not paper and step % _STABILITY_EVERY == 0 and 0 in own:
            terms.append(instability(functional, side, streams[0]))
        if self.states and step % _STRUCTURE_EVERY == 0 and 1 in own:
            error = self.states.structure_loss(functional, spacing, side, streams[1])
            terms.append(_STRUCTURE_WEIGHT * error)
        return torch.stack(terms).sum() if terms else None


def _fit(run: Training, objective: Objective, recipe: Recipe, clock: Clock | None) -> None:
    functional = objective.functional
    optimisers = {h: Soap(weights, recipe.weight_decay) for h, weights in objective.weights.items()}
    if run.saved:
        functional.load_state_dict(run.saved["weights"])
        for spacing, optimiser in optimisers.items():
            optimiser.state = run.saved["optimisers"][spacing]

    def state() -> dict[str, Any]:
        moments = {spacing: optimiser.state for spacing, optimiser in optimisers.items()}
        return {"weights": functional.state_dict(), "optimisers": moments}

    for step in run.steps(run.saved.get("step", 0), recipe.steps, state):
        if (elapsed := min(run.elapsed(clock), step / _FEWEST_STEPS)) >= 1:
            functional.provenance["steps"] = step
            break
        loss, rate = objective(step, recipe.seed, run.ranks.share), recipe.rate(step, elapsed)
        run.descend(optimisers[objective.spacing(step)], loss, rate, floor=_LARGEST_GRADIENT)
    run.check()
