"""Finding and loading models."""

from pathlib import Path

import ase
import numpy as np
import torch
from ase.data import chemical_symbols

import sim_data
from sim_data.compute import Device, checked_device
from sim_data.storage import PathLike, find_model, models_in

from .domain import ExtrapolationError
from .surroundings import survey_frames
from .trained import Model

_FOLDER = Path(__file__).parents[1] / "models"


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
    With ``extrapolate``, the model also predicts geometries that are unlike its training data.
    """
    if dtype not in (torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32 or torch.float64, got {dtype}")
    path = find_model(name, _FOLDER)
    model = Model.read(path, checked_device(device), dtype)
    model.extrapolate, model.name = extrapolate, _name(path, Path(name))
    return model


def _name(folder: Path, given: Path) -> str:
    """The model's name. A relative path keeps its ./, so it cannot pass for a shipped name."""
    if folder.parent == _FOLDER:
        return folder.name
    return " ".join(f"{'' if given.is_absolute() else './'}{given.as_posix()}".splitlines())


def model_for(atoms: ase.Atoms, *, device: Device = "cpu") -> Model:
    """The shipped model that was trained on this molecule, if it can treat this geometry."""
    sim_data.check_molecule(atoms)
    formula, elements = atoms.get_chemical_formula(), set(atoms.numbers.tolist())
    unseen, refusal = elements, None
    for name in shipped_names():
        model = load(name, device=device)
        unseen = unseen - set(model.elements)
        if not elements <= set(model.elements):
            continue
        if not (faults := model.faults(*model.batch([atoms]))):
            return model
        if faults[0].kind in ("contact", "geometry"):
            raise model.refusal("the molecule", faults[0])
        if formula in model.card["formulas"]:
            refusal = model.refusal("the molecule", faults[0])
    symbols = ", ".join(chemical_symbols[number] for number in sorted(unseen))
    cause = f"never saw the element {symbols}" if unseen else "were trained on other molecules"
    raise refusal or ExtrapolationError(
        f"no model for this {formula}: the shipped ones ({', '.join(shipped_names())}) {cause}. "
        "Train one with `densnet learn FILE -o NAME`, and pass --model NAME"
    )


def nearest_model(atoms: ase.Atoms) -> Model:
    """The shipped model that knows the most atom types of ``atoms``, then the most elements."""
    types = survey_frames([atoms]).types

    def likeness(model: Model) -> tuple[int, int, int]:
        shared = np.isin(types, model.domain.types).sum(), np.isin(atoms.numbers, model.elements)
        return shared[0], shared[1].sum(), sum(model.card["formulas"].values())

    return max(map(load, shipped_names()), key=likeness)
