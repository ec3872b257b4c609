"""The hybrid functional of a binary mixture."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sim_data.compute import to_device

from .base import Spacing
from .hard_spheres import hard_sphere_energy
from .hybrid import HybridFunctional, gate_state
from .weights import FixedKernels, coldness, fixed_kernels

_TRACE = 0.02  # below this density, the composition fades to even
_BULK_TERMS = 6, 4


class MixtureFunctional(HybridFunctional):
    """Each species has the pure fluid's weighted densities, and one for the other's attraction.

    Hard spheres mix by their mean diameters. Each pair has its own mean field and bulk term. Each
    species has a `Correction`, which reads a learned blend of both and counts by its local share.
    """

    form = "mixture"
    axes = (2,)
    sizes: Tensor

    def __init__(
        self, fluid: str, channels: Sequence[int] = (2, 1, 1), widths: Sequence[int] = (32, 32)
    ) -> None:
        super().__init__(channels, widths, fluid)
        self.bulk = nn.Parameter(torch.zeros(3, *_BULK_TERMS))
        self.register_buffer("sizes", torch.tensor(self.volumes), persistent=False)
        self.blends = nn.ModuleList(
            nn.ParameterList([nn.Parameter(torch.zeros(2, 2))]) for _ in self.spacings
        )

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        reach, pairs, rows = max(each.reach for each in self.terms), self.fluid.pairs, []
        offsets, cross = fixed_kernels(steps, pairs[1], reach)
        for correction, pair in zip(self._corrections(max(steps))[0], pairs[::2], strict=True):
            fixed = FixedKernels(*map(self.tensor, fixed_kernels(steps, pair, reach)[1]))
            own = correction.kernels(fixed)
            learned = own[1:2] - fixed.scalars[1]  # what the attraction's kernel has gained
            rows.append(torch.cat([own, learned + self.tensor(cross.scalars[1])]))
        return to_device(offsets, rows[0].device), torch.stack(rows)

    def part(self, spacing: float) -> nn.Module:
        corrections, nominal = self._corrections(spacing)
        return nn.ModuleList([*corrections, self.blends[self.spacings.index(nominal)]])

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        corrections, nominal = self._corrections(spacing.typical)
        count = corrections[0].differences.shape[1]
        normal = weighted[:, count : count + 3].sum(0)
        scalars = (*weighted[:, :5].unbind(1), weighted[:, -1])
        phi, filled, shares = self._mixed(scalars, (normal * normal).sum(0), temperature)
        state = gate_state(filled, temperature, spacing.sides / nominal)
        (blend,) = self.blends[self.spacings.index(nominal)].parameters()
        sizes = self.sizes
        blended = torch.tensordot((1 + blend) * sizes, weighted[:, :-1], 1)
        for correction, rows, share in zip(
            corrections, blended, shares / sizes[:, None], strict=True
        ):
            phi = phi + share * correction(rows[:count], rows[count:], state)
        return phi

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """``density`` is (species, points)."""
        return self._mixed([density] * 6, torch.zeros_like(density[0]), temperature)[0]

    def _mixed(
        self, scalars: Sequence[Tensor], normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """phi without the corrections, how full space is, and each species' share of that."""
        density, attraction, smooth, ball, surface, cross = scalars
        cold = coldness(temperature)
        d = torch.stack([each.size * each.diameter(cold) for each in self.terms[::2]])
        weights = surface.clamp(min=0) + 1e-4
        weights = weights / weights.sum(0)
        volume = math.pi / 6 * (weights * d).sum(0) * (weights * d * d).sum(0)
        phi = hard_sphere_energy(
            math.pi / 6 * (d**3 * ball).sum(0), surface.sum(0), normal2, volume
        )

        taken = smooth * self.sizes[:, None]
        filled = torch.tanh(taken.sum(0))
        (a, b), (at_a, at_b) = density, smooth
        fields = a * attraction[0], a * cross[1] + b * cross[0], b * attraction[1]
        pairs = at_a * at_a, 2 * at_a * at_b, at_b * at_b
        for terms, table, field, pair in zip(self.terms, self.bulk, fields, pairs, strict=True):
            energy = terms.cohesion / temperature * field
            phi = phi + terms.size**3 * (energy + pair * terms.bulk(table, filled, temperature))
        return phi, filled, (taken + _TRACE) / (taken + _TRACE).sum(0)
