"""What a dipole file says, before its gaps are filled from the user's arguments."""

from dataclasses import dataclass, field

import numpy as np

STEPS = "steps"


@dataclass(frozen=True)
class Recording:
    dipoles: np.ndarray  # (time, 3) or (replica, time, 3), in ``unit``
    unit: str | None = None
    clock: np.ndarray | None = None  # (time,), in ``clock_unit``
    clock_unit: str | None = None  # a time unit, STEPS, or None if the file does not say
    # (time, 3, 3) in ``unit``: a Berry-phase dipole is defined modulo these columns.
    quanta: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    attrs: dict[str, float] = field(default_factory=dict)  # timestep and temperature, if known
    usual_unit: str | None = None  # what the format defines, unless the user knows better
