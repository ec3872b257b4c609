"""The training loop."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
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

from ..acceleration.training import TrainingSlopes
from ..functionals.base import Functional
from ..functionals.paper import PaperFunctional
from ..functionals.two_grid import TwoGridFunctional
from ..functionals.validity import WIDEST_SPACING
from ..io.storage import load, save, seeded
from .balance import LOSSES, imbalances
from .batches import Batches, Views
from .examples import covered_range, read_fields
from .limits import cavities
from .prepared import Batch
from .resident import ResidentLoss, fits_on_device
from .solutes import Solutes
from .stability import instability
from .uncertainty import fit_uncertainty
from .uniform import States

_FORMS: dict[str, type[Functional]] = {"hybrid": TwoGridFunctional, "paper": PaperFunctional}
_FIELDS_PER_CAVITY, _MOST_CAVITIES = 10, 400
_STABILITY_EVERY = 7
_STRUCTURE_EVERY = 3
_STRUCTURE_WEIGHT = 1.0
_SOLUTE_EVERY, _SOLUTE_WEIGHT = 8, 0.015
_COARSE_EVERY = 4  # the other steps train the finer grid, which has more to learn
_LONG_RUN = 3000  # steps; a run this long repays compiling, and solving for the solutes
_FEWEST_STEPS = 100  # even if the time is up
_LARGEST_GRADIENT = 1.0


@dataclass(frozen=True)
class Recipe:
    """The settings of `train`.

    ``form`` is "hybrid" for the two-grid form of ljts, "paper" for the network and label-free loss
    of Cheng's paper, or your own subclass of `Functional`.
    """

    form: str | type[Functional] = "hybrid"
    steps: int = 4000
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        is_class = isinstance(self.form, type) and issubclass(self.form, Functional)
        if not is_class and self.form not in _FORMS:
            raise ValueError(
                "the form must be one of hybrid, paper, or a subclass of Functional, "
                f"got {self.form!r}"
            )
        if self.steps < 1:
            raise ValueError(f"steps must be positive, got {self.steps}")
        if not 0 < self.learning_rate < 1:
            raise ValueError(f"the learning rate must be between 0 and 1, got {self.learning_rate}")
        if not 0 <= self.weight_decay < 1:
            raise ValueError(f"the weight decay must be from 0 to below 1, got {self.weight_decay}")
        if self.seed < 0:
            raise ValueError(f"the seed must be 0 or more, got {self.seed}")

    def rate(self, step: int, elapsed: float = 0.0) -> float:
        """The learning rate: a short warm-up, then a linear fall to zero.

        The fall follows the steps, or the fraction of the time that has ``elapsed`` if that is
        larger.
        """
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
    """Fit a functional to the fields that `read_fields` finds in ``data``; save it as ``output``.

    Call again to resume. Shards name their own fluid; for other files, ``fluid`` is Lennard-Jones
    unless given. ``init`` is a model to take starting weights from. ``clock`` returns the fraction
    of the allowed time that has been used, and ends the run early when it reaches 1. Under
    ``torchrun`` the processes share out each batch.
    """
    data, ranks = path_list(data), Ranks(device)
    functional, views, fluid = _untrained(data, recipe, fluid)
    # A built-in form is found by its stored name, and a user's own needs its class.
    reload = partial(load, form=None if isinstance(recipe.form, str) else recipe.form)
    parent = init if isinstance(init, Functional | None) else reload(init)
    if parent is not None:
        functional.inherit(parent)
    states = None if functional.bulk_coefficients() is None else States.read(data, fluid)
    functional.provenance["states"] = states.table.sizes["sample"] if states else 0
    start = None if parent is None else parent.state_dict()
    precision = next(functional.parameters()).dtype
    job = [functional.provenance, functional.settings, states, start, precision, clock is not None]
    with training(
        output, job, ranks, progress, lambda path: reload(path).provenance.get("job")
    ) as run:
        if not run.done:
            objective = Objective(functional.to(ranks.device), views, states)
            is_known = parent is not None and parent.fluid == fluid and functional.band
            if is_known and states and recipe.steps >= _LONG_RUN:
                objective.solutes = Solutes(functional, recipe.seed)
            _fit(run, objective, recipe, clock)
            if run.writes:
                functional.provenance["job"] = run.job
                save(functional, output)
    return reload(Path(output), device=ranks.device)


def _untrained(
    data: list[Path], recipe: Recipe, fluid: Fluid | None
) -> tuple[Functional, dict[float, Views], Fluid]:
    """Read the fields once. Return a new functional, the fields at each spacing, and the fluid."""
    form = _FORMS[recipe.form] if isinstance(recipe.form, str) else recipe.form
    digests, means = [], []
    named, species, views = {fluid}, set(), {spacing: Views() for spacing in form.spacings}
    for field in read_fields(data):
        named.add(field.fluid)
        species.add(field.species)
        digests.append(fingerprint(field))
        means.append((field.density.mean(), field.temperature))
        for spacing, group in views.items() if field.density.max() > 2e-3 else ():
            whole = [field] if max(field.grid.steps) < 1.001 * WIDEST_SPACING else []
            for view in whole if form.band else field.views(spacing, form.slack):
                group.append(view)
    fluid, *others = [each for each in named if each] or [LENNARD_JONES]
    if others:
        raise ValueError(
            f"a model is of one fluid, but the data and settings name {1 + len(others)}: "
            "give the shards of one fluid, and leave out --pair, since shards name their own"
        )
    if species - {fluid.species}:
        raise ValueError(
            f"the pair potentials are for {fluid.species} species, but the data are not: "
            "give --pair one potential for a pure fluid, and two or three for a binary mixture"
        )
    if not (views := {spacing: group for spacing, group in views.items() if group.grids}):
        raise ValueError(
            f"no field has particles and a spacing among {form.spacings}, or half that: "
            "simulate fields with a spacing of 0.25"
        )
    with seeded(recipe.seed):
        functional = form.untrained(fluid, *np.mean(means, 0).tolist())
    if functional.species != fluid.species:
        raise ValueError(
            f"the {form.form} form is for {functional.species} species, but the data have "
            f"{fluid.species}: use the hybrid form"
        )
    if not list(functional.parameters()):
        raise ValueError(f"{form.form} has no weights to train: use it as it is")
    functional.trained = covered_range(views, functional)
    if form.band and fluid.species == 1:
        ends = np.take(functional.trained.temperatures, [0, -1]).tolist()
        count = min(len(means) // _FIELDS_PER_CAVITY, _MOST_CAVITIES)
        for cavity in cavities(fluid, ends, count, recipe.seed):
            views[min(views)].append(cavity)
    functional.provenance = vars(recipe) | {
        "form": form.form,
        "fields": len(means),
        "data": fingerprint(digests),
    }
    return functional, views, fluid


class Objective:
    """The training loss of each step.

    Uniform ``states`` fix the equation of state beforehand. Without them, the fields train it too.
    """

    def __init__(
        self, functional: Functional, views: dict[float, Views], states: States | None
    ) -> None:
        self.functional, self.states = functional, states
        self.compiled: TrainingSlopes | None = None
        self.resident: ResidentLoss | None = None
        self.solutes: Solutes | None = None
        bulk = functional.bulk_coefficients()
        if bulk is not None:
            if states:
                states.check_cover(functional.trained.temperatures)
                states.fit_equation_of_state(functional)
            bulk.requires_grad_(not states)
        shared = [] if bulk is None or states else [bulk]
        self.batches = {spacing: Batches(group, functional) for spacing, group in views.items()}
        self.weights = {
            h: [w for w in functional.part(h).parameters() if w.requires_grad and w is not bulk]
            + shared
            for h in views
        }

    def spacing(self, step: int) -> float:
        return (min if step % _COARSE_EVERY else max)(self.batches)

    def __call__(self, step: int, seed: int, share: slice) -> Tensor | None:
        """Sum this process's ``share`` of the step's terms.

        There is one term for each field, and in some steps one for stability, S(k) or a solute.
        """
        functional, spacing = self.functional, self.spacing(step)
        rng, *streams = np.random.default_rng([seed, step]).spawn(3)
        loss, own = LOSSES[functional.loss], range(2)[share]
        terms = [self.resident(rng)] if self.resident else self._field_terms(spacing, rng, share)
        side = spacing * (1 - functional.slack * float(rng.choice([0, 0, 0.5, 1])))
        if loss.with_stability and step % _STABILITY_EVERY == 0 and 0 in own:
            terms.append(instability(functional, side, streams[0]))
        if self.states and step % _STRUCTURE_EVERY == 0 and 1 in own:
            error = self.states.structure_loss(functional, spacing, side, streams[1])
            terms.append(_STRUCTURE_WEIGHT * error)
        if self.solutes and self.solutes.states and step % _SOLUTE_EVERY == 1 and 0 in own:
            terms.append(_SOLUTE_WEIGHT * self.solutes.loss(functional, streams[0]))
        return torch.stack(terms).sum() if terms else None

    def _field_terms(self, spacing: float, rng: np.random.Generator, share: slice) -> list[Tensor]:
        functional, drawn = self.functional, self.batches[spacing].draw(rng)
        own = range(sum(map(len, drawn)) + 2)[share]
        batches, weights, place = [], [], 2
        for batch in drawn:
            if mine := [index for n, index in enumerate(batch, place) if n in own]:
                batches.append(Batch.of([self.batches[spacing][index] for index in mine]))
                weights.append(1 / (len(batch) * len(drawn)))
            place += len(batch)
        coarse = spacing == max(functional.spacings) and not functional.band
        results = imbalances(functional, batches, self.compiled) if batches else []
        loss, terms = LOSSES[functional.loss].of_batch, zip(weights, batches, results, strict=True)
        return [weight * loss(batch, imbalance, coarse).sum() for weight, batch, imbalance in terms]


def _fit(run: Training, objective: Objective, recipe: Recipe, clock: Clock | None) -> None:
    functional = objective.functional
    finest = min(objective.batches)
    if run.ranks.size == 1 and fits_on_device(functional, objective.batches[finest]):
        objective.batches[finest].prepare_all()
        request = functional, objective.batches[finest], objective.weights[finest]
        objective.resident = ResidentLoss(*request)
    elif recipe.steps >= _LONG_RUN and clock is None:
        objective.compiled = TrainingSlopes.attempt(functional)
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
    if run.writes and isinstance(functional, TwoGridFunctional):
        fit_uncertainty(functional, objective.batches[finest], recipe.seed)
