"""The features that `run.py` times. Each imports what it needs, so that listing them is free."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

PACKAGES = Path(__file__).parents[2] / "packages"


class Unavailable(Exception):
    """This machine lacks what a feature needs."""


def dataset(name):
    """The folder of some committed training data."""
    if not (folder := PACKAGES / "sim-data" / "datasets" / name).is_dir():
        raise Unavailable(f"this checkout has no dataset {name}")
    return folder


def build(compile_):
    """Call a function that compiles a model."""
    try:
        compile_()
    except RuntimeError as error:
        raise Unavailable(error) from None


class Job(NamedTuple):
    """One input, as a Python ``call``, as a ``command`` in its folder, and given to a ``peer``."""

    call: Callable
    command: str | None = None
    peer: Callable | None = None


class Feature(NamedTuple):
    prepare: Callable[[int, Path, str], Job]
    sizes: tuple[int, ...]
    unit: str
    peer: str
    on_gpu: bool


FEATURES: dict[str, Feature] = {}


def feature(name, size, unit, peer="", larger=True, on_gpu=True):
    """Register ``prepare(size, folder, device)``, for ``size`` and ten times that."""

    def register(prepare):
        FEATURES[name] = Feature(prepare, (size, 10 * size)[: 1 + larger], unit, peer, on_gpu)
        return prepare

    return register


cpu_feature = partial(feature, on_gpu=False)
