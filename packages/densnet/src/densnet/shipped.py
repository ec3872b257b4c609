"""Finding and loading models."""

from pathlib import Path

import ase
import numpy as np
import torch

from sim_data.atomic import PathLike
from sim_data.tensors.devices import Device, checked_device
from sim_data.weights import find_model, models_in

from .domain import ExtrapolationError, survey
from .graph import Graph
from .model import Model

_FOLDER = Path(__file__).parent / "models"


def shipped_names() -> list[str]:
    """The models that come with the package."""
    return models_in(_FOLDER)


def load(
    name: PathLike,
    *,
    device: Device = "cpu",
    dtype: torch.dtype = torch.float32,
    extrapolate: bool = False,
) -> Model:
    """Load a shipped model by ``name``, or any model by its path.

    A string that is a shipped name always means that model: write ``./ethanol`` for a folder.
    With ``extrapolate``, the model also answers for geometries unlike its training data.
    """
    if dtype not in (torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32 or torch.float64, got {dtype}")
    model = Model.read(find_model(name, _FOLDER), checked_device(device), dtype)
    model.extrapolate = extrapolate
    return model


def model_for(atoms: ase.Atoms, *, device: Device = "cpu") -> Model:
    """The first shipped model that was trained on molecules like ``atoms``."""
    refusals = []
    for name in shipped_names():
        model = load(name, device=device)
        try:
            model.predict(atoms)
        except ExtrapolationError as error:
            refusals.append(f"{name}: {error}")
        else:
            return model
    formula = atoms.get_chemical_formula()
    raise ExtrapolationError(f"no shipped model covers this {formula}. " + "; ".join(refusals))


def nearest_model(atoms: ase.Atoms) -> Model:
    """The shipped model that knows most of the bonding patterns of ``atoms``, or elements."""
    graph = Graph.build([atoms.numbers], [atoms.positions], 3.0, "cpu")
    vectors = graph.vectors(torch.tensor(atoms.positions, device="cpu")).numpy()
    types = survey(atoms.numbers, graph.senders.numpy(), vectors, 3.0).types

    def likeness(model: Model) -> tuple[int, int, int]:
        shared = np.isin(types, model.domain.types).sum(), np.isin(atoms.numbers, model.elements)
        return shared[0], shared[1].sum(), sum(model.card["formulas"].values())

    return max(map(load, shipped_names()), key=likeness)


def compile_saved(path: Path, device: str, dtype: str) -> None:
    load(path, device=device, dtype=getattr(torch, dtype)).compile()
