"""The settings of an MD run."""

from dataclasses import dataclass
from math import inf
from numbers import Integral

from .integrator import Integrator

ENSEMBLES = ("nve", "langevin")
_WARM_UP_FRICTION = 0.01  # 1/fs; X-H stretches get their energy from the bath alone
_LONGEST_WARM_UP_STEP = 1.0  # fs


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
        for name in ("steps", "replicas", "sample_every", "frame_every", "seed"):
            value, least = getattr(self, name), int(name != "seed")
            if not isinstance(value, Integral) or value < least:
                raise ValueError(f"{name} must be a whole number of at least {least}, got {value}")
            object.__setattr__(self, name, int(value))
        for name in ("temperature", "timestep", "warm_up", "friction"):
            value, zero = getattr(self, name), name in ("temperature", "warm_up")
            if not (0 < value < inf or (zero and value == 0)):
                raise ValueError(
                    f"{name} must be finite and {'>=' if zero else '>'} 0, got {value}"
                )
            object.__setattr__(self, name, float(value))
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
