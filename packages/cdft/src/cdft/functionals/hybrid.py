"""An analytic functional with learned corrections: the form of the shipped ``ljts``."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .base import Functional
from .correction import Correction
from .hard_spheres import VIRIAL, hard_sphere_energy
from .weights import attraction_integral, coldness, fixed_kernels, second_virial_series

_BULK_TERMS = 6, 4  # powers of density and of 1 / T


class HybridFunctional(Functional):
    """Hard spheres + mean-field attraction + a learned bulk term + a `Correction` per spacing.

    The first three are shared, so that both spacings have one equation of state. The bulk term
    keeps the second virial coefficient exact.
    """

    form = "hybrid"
    spacings = (0.5, 0.25)
    slack = 0.2

    def __init__(self, degrees: Sequence[int] = (2, 1, 0, 0), width: int = 32) -> None:
        super().__init__()
        self.settings = {"degrees": list(degrees), "width": width}
        self.diameter = nn.Parameter(torch.zeros(2))
        self.bulk = nn.Parameter(torch.zeros(_BULK_TERMS))
        self.corrections = nn.ModuleList(Correction(list(degrees), width) for _ in self.spacings)

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        fixed = fixed_kernels(steps)
        analytic, shells, angular = map(self.tensor, (fixed.analytic, fixed.shells, fixed.angular))
        correction, _ = self._correction(max(steps))
        moments, pair = correction.kernels(shells, angular, analytic[2])
        kernels = torch.cat([analytic[:1], analytic[1:2] + pair, analytic[2:], moments])
        return torch.tensor(fixed.offsets, device=kernels.device), kernels

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Tensor) -> Tensor:
        scalars, normal, moments = weighted.split([5, 3, len(weighted) - 8])
        phi, fullness, cold = self._shared(scalars, (normal * normal).sum(0), temperature)
        correction, nominal = self._correction(float(spacing[0]))
        state = torch.broadcast_tensors(2 * fullness, cold, 5 * (spacing / nominal - 1))
        return phi + correction(moments, torch.stack(state))

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        scalars = [density, attraction_integral() * density, density, density, density]
        return self._shared(scalars, torch.zeros_like(density), temperature)[0]

    def _shared(
        self, scalars: Tensor | list[Tensor], normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """phi without the correction, and density and 1 / T scaled to about [-1, 1]."""
        density, attraction, smooth, ball, surface = scalars
        filled, cold = torch.tanh(smooth), coldness(temperature)
        fullness = 2.6 * filled - 1
        shift, slope = 0.03 * self.diameter
        volume = math.pi / 6 * (0.985 + shift + (0.028 + slope) * cold) ** 3
        phi = hard_sphere_energy(volume * ball, surface, normal2, volume)
        phi = phi + density * attraction * (0.5 / temperature)

        series = cold.new_tensor(second_virial_series())
        powers = torch.linalg.vander(cold, N=len(series))
        missing_b2 = powers @ series - VIRIAL * volume - attraction_integral() / 2 / temperature
        polynomial, *lower = (self.bulk.to(cold) @ powers[:, : _BULK_TERMS[1]].T).flip(0)
        for coefficient in lower:
            polynomial = torch.addcmul(coefficient, polynomial, fullness)
        bulk = missing_b2 * (1 - filled) ** 3 + 2 * filled * polynomial
        return phi + smooth * smooth * bulk, fullness, cold

    def _correction(self, spacing: float) -> tuple[Correction, float]:
        index = int(spacing < 1.2 * self.spacings[1])
        correction = self.corrections[index]
        assert isinstance(correction, Correction)
        return correction, self.spacings[index]
