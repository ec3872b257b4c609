"""The purely learned functional of Cheng's paper."""

import torch
from torch import Tensor, nn

from cace_grid import Features
from sim_data.fields import Fluid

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
    loss = "variance"

    def __init__(self, mean_density: float = 0.4, mean_temperature: float = 1.1) -> None:
        super().__init__()
        self.settings = {"mean_density": mean_density, "mean_temperature": mean_temperature}
        self.features = Features()
        self.pointwise = Perceptron(2, 32, 16, 1)
        self.environment = Perceptron(2 + self.features.count, 32, 16, 1)

    @classmethod
    def untrained(cls, fluid: Fluid, mean_density: float, mean_temperature: float) -> Functional:
        return cls(mean_density, mean_temperature)

    def inherit(self, other: Functional) -> None:
        raise ValueError("the paper's form cannot start from another model: leave out --init")

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        offsets, kernels = self.features.offsets, self.features.kernels
        centre = (offsets == 0).all(1)[None]
        kernels = torch.cat([centre, kernels / kernels.abs().sum(1, keepdim=True)])
        return offsets, self.tensor(kernels)

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        density, moments = weighted.split([1, len(weighted) - 1])
        scale = self.settings["mean_density"]
        scaled_temperature = (temperature / self.settings["mean_temperature"]).expand_as(density)
        invariants = self.features.invariants(moments / scale, dim=0)
        features = torch.cat([scaled_temperature, density / scale, invariants])
        # The features of empty space are zero, apart from the temperature.
        padding = 0, 0, 0, len(features) - 1
        empty = nn.functional.pad(scaled_temperature[:, : temperature.shape[0]], padding)
        return density[0] * (self._per_particle(features) - self._per_particle(empty)) / temperature

    def _per_particle(self, features: Tensor) -> Tensor:
        return (self.pointwise(features[:2]) + self.environment(features))[0]
