"""The training run: set-up, the two stages, checkpoints and the finished model."""

import time
from collections import Counter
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

from ..domain import Domain
from ..evaluation import score
from ..labels import Labels, Paths, check_theory
from ..model import Model
from ..nn.architecture import Architecture
from ..nn.network import Network
from ..nn.site_basis import fill_bases
from ..nn.sphere import e3nn_tables
from ..shipped import available, load
from .losses import DensityLoss, EnergyLoss
from .recipe import Recipe
from .soap import Soap

_CHECKPOINT_SECONDS = 30.0
_WARM_UP = 100  # steps
_WHITENING_MOLECULES = 512

Loss = Callable[[np.ndarray, np.random.Generator], Tensor]


def train(
    data: Paths,
    output: PathLike,
    *,
    validation: Paths | None = None,
    recipe: Recipe | None = None,
    architecture: Architecture | None = None,
    device: torch.device | str = "cpu",
    progress: bool = False,
) -> Model:
    """Train the density network on ``data``, then the energy network, and save the model.

    Errors on ``validation`` go into the model's card. Without it, the last tenth of the data is
    held out, in one piece since neighbouring frames resemble each other. The same call after an
    interruption goes on from ``<output>.checkpoint``, and ends with the same weights.
    """
    recipe, architecture = recipe or Recipe(), architecture or Architecture()
    sim_data.refuse_existing(output)
    labels, held_out = _split(data, validation)
    with sim_data.exclusive(output):
        model = _untrained(labels, architecture, recipe.seed, available(device))
        for item in held_out.items:
            model.batch([item.atoms])  # an unseen element should fail now, not hours from now
        job = [labels.digest(), asdict(recipe), asdict(architecture)]
        run = _Run(model, labels, recipe, Path(f"{Path(output)}.checkpoint"), job, progress)
        run.resume()
        run.stage(
            0, model.network.density, DensityLoss(model, labels, recipe), recipe.density_steps
        )
        if run.saved.get("stage", 0) == 0:
            _whiten(model, labels)
        run.stage(1, model.network.energy, EnergyLoss(model, labels, recipe), recipe.energy_steps)

        model.extrapolate = True
        found = model.predict([item.atoms for item in labels.items])
        model.offsets = model.offsets + _offsets(labels, np.array([each.energy for each in found]))
        model.card |= {"recipe": asdict(recipe), "validation": score(model, held_out)}
        model.save(output)
        run.checkpoint.unlink(missing_ok=True)
    return load(Path(output), device=device)


@dataclass
class _Run:
    model: Model
    labels: Labels
    recipe: Recipe
    checkpoint: Path
    job: list[Any]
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

    def stage(self, number: int, part: torch.nn.Module, loss: Loss, steps: int) -> None:
        """Train ``part`` with the rest frozen. A step depends only on its number and the state."""
        if self.saved.get("stage", 0) > number:
            return
        recipe, start = self.recipe, 0
        optimiser = Soap(part.requires_grad_().parameters(), recipe.weight_decay)
        if self.saved.get("stage") == number:
            optimiser.state, start = self.saved["optimiser"], self.saved["step"]
        bar = trange(
            start, steps, initial=start, total=steps, desc=("density", "energy")[number],
            disable=not self.progress, mininterval=1,
        )  # fmt: skip
        written = time.monotonic()
        recent: list[float] = []
        for step in bar:
            random = np.random.default_rng([recipe.seed, number, step])
            size = len(self.labels.items)
            value = loss(random.choice(size, min(recipe.batch, size), replace=False), random)
            gradients = torch.autograd.grad(value, optimiser.parameters)
            norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
            if not norm.isfinite():
                raise RuntimeError(f"training diverged at step {step}: lower the learning rate")
            # Only the direction counts: with absolute errors, a rare large gradient is an outlier.
            rate = recipe.learning_rate * min((step + 1) / _WARM_UP, 1 - step / steps)
            optimiser.step([each / norm.clamp_min(1e-12) for each in gradients], rate, step + 1)
            recent = [*recent[-99:], value.item()]
            bar.set_postfix_str(f"loss {np.mean(recent):.3g}", refresh=False)
            if time.monotonic() - written > _CHECKPOINT_SECONDS or step + 1 == steps:
                state = {"job": self.job, "stage": number, "step": step + 1}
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


def _untrained(labels: Labels, sizes: Architecture, seed: int, device: torch.device) -> Model:
    molecules = [item.atoms for item in labels.items]
    elements = _elements(labels)
    free_atoms = {number: labels.free_atoms[number] for number in elements}
    with torch.device("cpu"), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = Network(elements, sizes, e3nn_tables())
    fill_bases(network.density.atom_basis, network.density.bond_basis, free_atoms, sizes)
    network.to(device, torch.float32).requires_grad_(False)

    formulas = Counter(atoms.get_chemical_formula() for atoms in molecules)
    main = formulas.most_common(1)[0][0]
    example = min(
        (item for item in labels.items if item.atoms.get_chemical_formula() == main),
        key=lambda item: item.energy,
    ).atoms
    card = {
        "theory": labels.theory,
        "formulas": dict(formulas),
        "example": {"numbers": example.numbers.tolist(), "positions": example.positions.tolist()},
    }
    model = Model(network, free_atoms, _offsets(labels, 0.0), Domain([], []), card)
    model.domain = Domain.around(model.survey(*model.batch(molecules)))
    return model


def _elements(labels: Labels) -> list[int]:
    return np.unique(np.concatenate([item.atoms.numbers for item in labels.items])).tolist()


def _offsets(labels: Labels, predicted: np.ndarray | float) -> np.ndarray:
    """The constant for each element that best closes the gap to the labels' energies."""
    elements = np.array(_elements(labels))
    counts = [(item.atoms.numbers[:, None] == elements).sum(axis=0) for item in labels.items]
    gaps = np.array([item.energy for item in labels.items]) - predicted
    return np.linalg.lstsq(np.array(counts), gaps, rcond=1e-9)[0]


def _whiten(model: Model, labels: Labels) -> None:
    # Evenly spread molecules, and the first with each element, so that none is left out.
    chosen = labels.items[:: 1 + len(labels.items) // _WHITENING_MOLECULES]
    chosen += [next(i for i in labels.items if n in i.atoms.numbers) for n in model.elements]
    graph, positions = model.batch([item.atoms for item in chosen])
    features, _ = model.network.encode(graph, graph.vectors(positions))
    parameters = model.network.density.parameters_on_atoms(features, graph.kinds)
    model.network.energy.whiten(parameters, graph.kinds)
