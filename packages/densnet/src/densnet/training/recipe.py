"""The settings of a training run."""

from dataclasses import dataclass
from typing import Any, Self

_MOST_POINTS = 2**20


@dataclass(frozen=True)
class Recipe:
    """The length, learning rate and loss weights of a training run.

    Attributes:
        batch: the number of molecules in a step.
        points: the number of points in each molecule at which a step compares densities.
        dipole_weight: the weight of 1 e A of dipole error, relative to the density's absolute
            fractional error (AFE).
        charge_weight: the weight of 1 e of error in the charge within about 2 A of a point.
        energy_weight: the weight of 1 eV of energy error, relative to 1 eV/A of force error.
        unconstrained: the fraction of the density steps before the paper's basis gets its charge
            projection and softplus. The bonded basis conserves charge throughout.
        joint_steps: the steps of a last stage, which trains both networks on the sum of their
            losses. It gives better forces where the molecules are many.
        density_weight: the weight of the density's loss in that stage.
        general: whether the model is for molecules beyond those of its data. It then refuses by
            an estimate of its error, which is calibrated on the validation labels.
    """

    density_steps: int = 10_000
    energy_steps: int = 15_000
    batch: int = 8
    points: int = 384
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    dipole_weight: float = 0.1
    charge_weight: float = 0.0
    energy_weight: float = 0.1
    unconstrained: float = 0.8
    seed: int = 0
    joint_steps: int = 0
    density_weight: float = 20.0
    general: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in ("batch", "points", "learning_rate") and not value > 0:
                raise ValueError(f"{name} must be positive, got {value}")
            if not value >= 0:
                raise ValueError(f"{name} must not be negative, got {value}")
        if self.batch * self.points > _MOST_POINTS:
            raise ValueError(f"batch times points is past the limit of {_MOST_POINTS:,}")
        if self.unconstrained >= 1:
            raise ValueError(f"unconstrained must be below 1, got {self.unconstrained}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's losses: the AFE alone, then energy and forces weighted 0.001 to 0.999."""
        return cls(**{"dipole_weight": 0.0, "energy_weight": 0.001 / 0.999, **changes})
