"""Saving and loading models."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from sim_data.compute import Device, checked_device
from sim_data.storage import PathLike, find_model, read_model, write_model

from ..functionals.base import Functional
from ..functionals.hybrid import HybridFunctional
from ..functionals.mixture import MixtureFunctional
from ..functionals.paper import PaperFunctional
from ..functionals.two_grid import TwoGridFunctional
from ..functionals.validity import TrainedRange

FORMS: dict[str, type[Functional]] = {
    f.form: f for f in (TwoGridFunctional, HybridFunctional, MixtureFunctional, PaperFunctional)
}
_KIND, _VERSION = "cdft", 1
_SHIPPED = Path(__file__).parents[1] / "models"


def load(
    name: PathLike = "ljts",
    *,
    device: Device = "cpu",
    dtype: torch.dtype = torch.float32,
    form: type[Functional] | None = None,
) -> Functional:
    """Open a shipped model by name, or a model folder by path.

    A model of your own subclass of `Functional` needs that class as ``form``.
    """
    path = find_model(name, _SHIPPED)
    settings, arrays = read_model(path, _KIND, _VERSION)
    try:
        saved = settings["form"]
        form = form or FORMS.get(saved)
        if form is None or form.form != saved:
            raise ValueError(
                f"{path} holds a functional of the form {saved!r}: open it in Python with "
                "cdft.load(path, form=...), giving the class that defines that form"
            )
        functional = create(form, 0, **settings["settings"])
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


def create(form: str | type[Functional], seed: int, **settings: object) -> Functional:
    """An untrained functional on the CPU."""
    with seeded(seed):
        return class_of(form)(**settings)


def class_of(form: str | type[Functional]) -> type[Functional]:
    """The class of a form that is given either by its built-in name or as a class."""
    return FORMS[form] if isinstance(form, str) else form


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw initial weights on the CPU from this seed, and leave torch's random state as it was."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield
