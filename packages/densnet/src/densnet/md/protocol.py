"""The settings of an MD run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral
from typing import Any

from .integrator import Integrator

ENSEMBLES = ("nve", "langevin")
_WARM_UP_FRICTION = 0.01  # 1/fs; X-H stretches get their energy from the bath alone
_LONGEST_WARM_UP_STEP = 1.0  # fs
_COUNTS = "steps", "replicas", "sample_every", "frame_every", "seed"
_UNITS = {"temperature": "K", "timestep": "fs", "warm_up": "fs", "friction": "/fs"}
_MAY_BE_ZERO = "seed", "temperature", "warm_up"


def check_settings(settings: Mapping[str, Any], spelt: Callable[[str], str] = str) -> None:
    """Raise for a number that is out of range. ``spelt`` gives its name as the user typed it."""
    for name, value in settings.items():
        may_be_zero = name in _MAY_BE_ZERO
        least = 0 if may_be_zero else 1
        if name in _COUNTS and not (isinstance(value, Integral) and int(value) >= least):
            raise ValueError(
                f"{spelt(name)} must be a whole number of at least {least}, got {value}"
            )
        if not (0 < value < inf or (may_be_zero and value == 0)):
            raise ValueError(
                f"{spelt(name)} must be finite and {'at least' if may_be_zero else 'above'} "
                f"0 {_UNITS[name]}, got {value}"
            )


@dataclass(frozen=True)
class Protocol:
    """The arguments of `densnet.simulate` that decide the trajectory."""

    temperature: float
    steps: int
    timestep: float
    replicas: int
    seed: int
    ensemble: str
    warm_up: float
    friction: float
    sample_every: int
    frame_every: int

    def __post_init__(self) -> None:
        check_settings({name: getattr(self, name) for name in (*_COUNTS, *_UNITS)})
        for name in (*_COUNTS, *_UNITS):
            object.__setattr__(self, name, (int if name in _COUNTS else float)(getattr(self, name)))
        if self.ensemble not in ENSEMBLES:
            raise ValueError(f"ensemble must be one of {ENSEMBLES}, got {self.ensemble!r}")

    @property
    def warm_up_integrator(self) -> Integrator:
        # BAOAB samples harmonic positions exactly at any stable step, so this one may be longer.
        step = max(self.timestep, min(2 * self.timestep, _LONGEST_WARM_UP_STEP))
        return Integrator(step, _WARM_UP_FRICTION, self.temperature)

    @property
    def warm_up_steps(self) -> int:
        return round(self.warm_up / self.warm_up_integrator.timestep)

    @property
    def integrator(self) -> Integrator:
        friction = self.friction if self.ensemble == "langevin" else 0.0
        return Integrator(self.timestep, friction, self.temperature)
