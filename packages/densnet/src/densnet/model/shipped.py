"""Finding and loading models."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import ase
import numpy as np
import torch

import sim_data
from sim_data.compute import Device, checked_device
from sim_data.storage import PathLike, find_model, models_in

from .domain import ExtrapolationError
from .surroundings import survey_frames
from .trained import Model

GENERAL = "organics"
_FOLDER = Path(__file__).parents[1] / "models"


def shipped_names() -> list[str]:
    """The models that come with the package."""
    return models_in(_FOLDER)


def special_names() -> list[str]:
    """The shipped models of particular molecules."""
    return [name for name in shipped_names() if name != GENERAL]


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
    """The shipped model of this very molecule if it can treat this geometry, or else organics."""
    sim_data.check_molecule(atoms)
    return model_for_all([atoms], ["the molecule"], device)


def model_for_all(frames: Sequence[ase.Atoms], names: Sequence[str], device: Device) -> Model:
    """One model for all ``frames``, whose energies can then be compared. Errors use ``names``."""
    elements = {number for atoms in frames for number in atoms.numbers.tolist()}
    for model in _special_models(device):
        if elements <= set(model.elements):
            with suppress(ExtrapolationError):
                model.check(frames, names)
                return model
    general = load(GENERAL, device=device)
    general.check(frames, names)
    return general


def nearest_model(atoms: ase.Atoms) -> Model:
    """The model to start training from: one that knows all the atom types, or else organics."""
    types = survey_frames([atoms]).types
    fitting = (each for each in _special_models("cpu") if np.isin(types, each.domain.types).all())
    return next(fitting, None) or load(GENERAL)


def _special_models(device: Device) -> Iterator[Model]:
    return (load(name, device=device) for name in special_names())
