"""An analytic functional with learned corrections: the form of the shipped ``ljts``."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .base import Functional
from .correction import Correction
from .hard_spheres import VIRIAL, hard_sphere_energy
from .weights import (
    FixedKernels,
    attraction_integral,
    coldness,
    fixed_kernels,
    second_virial_series,
)

_BULK_TERMS = 8, 6  # powers of density and of coldness


class HybridFunctional(Functional):
    """Hard spheres + mean-field attraction + a learned bulk term + a `Correction` per spacing.

    The first three are shared, so that both spacings have one equation of state. The bulk term
    keeps the second virial coefficient exact.
    """

    form = "hybrid"
    spacings = (0.5, 0.25)
    slack = 0.2

    def __init__(
        self, channels: Sequence[int] = (2, 1, 1), widths: Sequence[int] = (32, 32)
    ) -> None:
        super().__init__()
        self.settings = {"channels": list(channels), "widths": list(widths)}
        self.bulk = nn.Parameter(torch.zeros(_BULK_TERMS))
        self.corrections = nn.ModuleList(Correction(**self.settings) for _ in self.spacings)

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        offsets, fixed = fixed_kernels(steps)
        kernels = self._correction(max(steps))[0].kernels(FixedKernels(*map(self.tensor, fixed)))
        return torch.tensor(offsets, device=kernels.device), kernels

    def part(self, spacing: float) -> nn.Module:
        return self._correction(spacing)[0]

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Tensor) -> Tensor:
        correction, nominal = self._correction(float(spacing[0]))
        count = correction.differences.shape[1]
        scalars, tensors = weighted.split([count, len(weighted) - count])
        normal = tensors[:3]
        phi, fullness, cold = self._shared(scalars[:5], (normal * normal).sum(0), temperature)
        state = torch.broadcast_tensors(2 * fullness, cold, 5 * (spacing / nominal - 1))
        return phi + correction(scalars, tensors, torch.stack(state))

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        return self._shared([density] * 5, torch.zeros_like(density), temperature)[0]

    def _shared(
        self, scalars: Tensor | list[Tensor], normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """phi without the correction, and the fullness and coldness, each about -1 to 1."""
        density, attraction, smooth, ball, surface = scalars
        filled, cold = torch.tanh(smooth), coldness(temperature)
        fullness = 2.6 * filled - 1
        volume = math.pi / 6 * (0.99 + 0.017 * cold) ** 3
        cohesion = attraction_integral() / 2 / temperature
        phi = hard_sphere_energy(volume * ball, surface, normal2, volume)
        phi = phi + density * attraction * cohesion

        series = cold.new_tensor(second_virial_series())
        powers = torch.linalg.vander(cold, N=len(series))
        missing_b2 = powers @ series - VIRIAL * volume - cohesion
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
