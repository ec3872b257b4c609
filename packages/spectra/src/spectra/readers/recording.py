"""The content of a dipole file, before the user's arguments supply what it does not state."""

from dataclasses import dataclass, field

import numpy as np

STEPS = "steps"


@dataclass(frozen=True)
class Recording:
    dipoles: np.ndarray  # (time, 3) or (replica, time, 3), in ``unit``
    unit: str | None = None
    clock: np.ndarray | None = None  # (time,): each row's time or step number, in ``clock_unit``
    clock_unit: str | None = None  # a time unit, STEPS, or None if the file does not say
    # (time, 3, 3) in ``unit``: a Berry-phase dipole is defined modulo these columns.
    quanta: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    attrs: dict[str, float] = field(default_factory=dict)  # timestep and temperature, if known
    usual_unit: str | None = None  # the format's conventional unit, which the user may override
    groups: np.ndarray | None = None  # (replica,): replicas of one group are not independent
