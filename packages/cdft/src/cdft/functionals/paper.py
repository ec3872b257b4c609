"""The purely learned functional of Cheng's paper."""

import torch
from torch import Tensor, nn

from cace_grid import Features

from .base import Functional, Spacing
from .correction import Perceptron


class PaperFunctional(Functional):
    """F_exc = dV sum rho a(rho, 15 invariants, T), with 1,762 parameters, for spacing 0.5 only.

    Density and temperature are divided by their training means. The balance loss cannot see a
    term b(T) N, so b is calibrated at each temperature by the ideal gas: a = 0 in empty space.
    """

    form = "paper"
    spacings = (0.5,)
    slack = 0.0

    def __init__(self, mean_density: float = 0.4, mean_temperature: float = 1.1) -> None:
        super().__init__()
        self.settings = {"mean_density": mean_density, "mean_temperature": mean_temperature}
        self.features = Features()
        self.pointwise = Perceptron(2, 32, 16, 1)
        self.environment = Perceptron(2 + self.features.count, 32, 16, 1)

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        offsets, kernels = self.features.offsets, self.features.kernels
        centre = (offsets == 0).all(1)[None]
        kernels = torch.cat([centre, kernels / kernels.abs().sum(1, keepdim=True)])
        return offsets, self.tensor(kernels)

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        scaled = weighted / self.settings["mean_density"]
        warmth = (temperature / self.settings["mean_temperature"]).expand_as(scaled[:1])
        invariants = self.features.invariants(scaled[1:], dim=0)
        features = torch.cat([warmth, scaled[:1], invariants])
        empty = nn.functional.pad(warmth[:, : temperature.shape[0]], (0, 0, 0, len(features) - 1))
        return (
            weighted[0] * (self._per_particle(features) - self._per_particle(empty)) / temperature
        )

    def _per_particle(self, features: Tensor) -> Tensor:
        return (self.pointwise(features[:2]) + self.environment(features))[0]
