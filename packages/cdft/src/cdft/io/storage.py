"""Models on disk."""

import dataclasses
from pathlib import Path

import torch

from sim_data.compute import Device, checked_device
from sim_data.storage import PathLike, find_model, read_model, write_model

from ..functionals.base import Functional
from ..functionals.hybrid import HybridFunctional
from ..functionals.mixture import MixtureFunctional
from ..functionals.paper import PaperFunctional
from ..functionals.validity import TrainedRange

FORMS: dict[str, type[Functional]] = {
    f.form: f for f in (HybridFunctional, MixtureFunctional, PaperFunctional)
}
_KIND, _VERSION = "cdft", 1
_SHIPPED = Path(__file__).parents[1] / "models"


def load(
    name: PathLike = "ljts", *, device: Device = "cpu", dtype: torch.dtype = torch.float32
) -> Functional:
    """Open a shipped model by name, or a model folder by path."""
    path = find_model(name, _SHIPPED)
    settings, arrays = read_model(path, _KIND, _VERSION)
    try:
        functional = create(settings["form"], 0, **settings["settings"])
        functional.load_state_dict({key: torch.from_numpy(a) for key, a in arrays.items()})
        functional.trained = TrainedRange(**settings["trained"])
        functional.provenance = settings["provenance"]
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged: its settings do not fit ({error})") from None
    if not all(parameter.isfinite().all() for parameter in functional.parameters()):
        raise ValueError(f"{path} is damaged: its weights hold NaN")
    functional.name = str(name)
    return functional.to(checked_device(device), dtype).requires_grad_(False)


def save(functional: Functional, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a folder that `load` opens."""
    settings = {
        "form": functional.form,
        "settings": functional.settings,
        "trained": dataclasses.asdict(functional.trained),
        "provenance": functional.provenance,
    }
    write_model(path, _KIND, _VERSION, settings, functional.state_dict(), overwrite=overwrite)


def create(form: str, seed: int, **settings: object) -> Functional:
    """An untrained functional on the CPU. Torch's random state is left as it was."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return FORMS[form](**settings)
