"""The features that `run.py` times. Each imports what it needs, so that listing them is free."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PACKAGES = Path(__file__).parents[2] / "packages"
DATASETS = PACKAGES / "sim-data" / "datasets"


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


FEATURES: dict[str, Feature] = {}


def feature(name, size, unit, peer="", larger=True):
    """Register ``prepare(size, folder, device)``, for ``size`` and ten times that."""

    def register(prepare):
        FEATURES[name] = Feature(prepare, (size, 10 * size)[: 1 + larger], unit, peer)
        return prepare

    return register
