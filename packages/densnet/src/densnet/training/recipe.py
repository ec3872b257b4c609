"""The settings of a training run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """How long and how fast to train.

    Attributes:
        batch: molecules in a step.
        points: places in each molecule at which a step compares densities.
        dipole_weight: the worth of 1 e A of dipole error, against the fractional density error.
        energy_weight: the worth of 1 eV of energy error, against 1 eV/A of force error.
    """

    density_steps: int = 10_000
    energy_steps: int = 15_000
    batch: int = 8
    points: int = 384
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    dipole_weight: float = 0.1
    energy_weight: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in ("batch", "points", "learning_rate") and not value > 0:
                raise ValueError(f"{name} must be positive, got {value}")
            if not value >= 0:
                raise ValueError(f"{name} must not be negative, got {value}")
