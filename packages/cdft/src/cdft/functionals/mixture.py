"""The hybrid functional of a mixture, as stored models hold it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sim_data.compute import to_device

from .base import Spacing
from .hard_spheres import hard_sphere_energy
from .hybrid import HybridFunctional, gate_state
from .pair_terms import pair_energy
from .weights import FixedKernels, Scalars, fixed_kernels, scaled_beta

_TRACE = 0.02  # below this density, the local composition fades to equal parts
_BULK_TERMS = 6, 4  # powers of the occupancy and of `scaled_beta`


class MixtureFunctional(HybridFunctional):
    """The hybrid functional for two or more species.

    Each species has the pure fluid's weighted densities, followed by one for its attraction to
    each other species. Hard spheres mix by their mean diameters. Each pair of species has its own
    mean field and bulk term. Each species has a `Correction`, which reads a learned blend of all
    species' weighted densities, and is weighted by that species' local volume fraction.
    """

    form = "mixture"
    sizes: Tensor

    def __init__(
        self, fluid: str, channels: Sequence[int] = (2, 1, 1), widths: Sequence[int] = (32, 32)
    ) -> None:
        super().__init__(channels, widths, fluid)
        self._pair_index = self.fluid.pair_index.tolist()
        self._like_terms = [self.terms[index] for index in self.fluid.pair_index.diagonal()]
        self.volumes = [each.size**3 for each in self._like_terms]
        self.bulk = nn.Parameter(torch.zeros(len(self.terms), *_BULK_TERMS))
        self.register_buffer("sizes", torch.tensor(self.volumes), persistent=False)
        self.blends = nn.ModuleList(
            nn.ParameterList([nn.Parameter(torch.zeros(self.species, self.species))])
            for _ in self.spacings
        )

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        reach, rows = max(each.reach for each in self.terms), []
        offsets, of_pairs = zip(
            *(fixed_kernels(steps, pair, reach) for pair in self.fluid.pairs), strict=True
        )
        attractions = [self.tensor(Scalars(*each.scalars).attraction) for each in of_pairs]
        for i, correction in enumerate(self._corrections(max(steps))[0]):
            pairs = self._pair_index[i]
            own = correction.kernels(FixedKernels(*map(self.tensor, of_pairs[pairs[i]])))
            # The attraction to other species gets the same learned change as the species' own.
            learned = correction.named(own).scalars.attraction - attractions[pairs[i]]
            cross = [learned + attractions[pair] for j, pair in enumerate(pairs) if j != i]
            rows.append(torch.cat([own, torch.stack(cross)]))
        return to_device(offsets[0], rows[0].device), torch.stack(rows)

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        corrections, nominal = self._corrections(spacing.typical)
        others = self.species - 1
        own, cross = weighted.split([weighted.shape[1] - others, others], dim=1)
        rows = corrections[0].named(own)
        normal = rows.normal.sum(0)
        phi, occupancy, fractions = self._mixed(
            rows.scalars, cross, (normal * normal).sum(0), temperature
        )
        state = gate_state(occupancy, temperature, spacing.sides / nominal)
        (blend,) = self.blends[self.spacings.index(nominal)].parameters()
        blended = torch.tensordot((1 + blend) * self.sizes, own, 1)
        shares = fractions / self.sizes[:, None]
        for correction, inputs, share in zip(corrections, blended, shares, strict=True):
            phi = phi + share * correction(correction.named(inputs), state)
        return phi

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """``density`` is (species, points)."""
        uniform = Scalars(*[density] * len(Scalars._fields))
        cross = density[:, None].expand(-1, self.species - 1, -1)
        return self._mixed(uniform, cross, torch.zeros_like(density[0]), temperature)[0]

    def _mixed(
        self, n: Scalars[Tensor], cross: Tensor, normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """phi without the corrections, the occupancy, and each species' local volume fraction.

        ``cross[i]`` holds the density of species i, weighted with its attraction to each of the
        other species in turn.
        """
        beta = scaled_beta(temperature)
        d = torch.stack([each.size * each.diameter(beta) for each in self._like_terms])
        weights = n.surface.clamp(min=0) + 1e-4
        weights = weights / weights.sum(0)
        volume = math.pi / 6 * (weights * d).sum(0) * (weights * d * d).sum(0)
        packing = math.pi / 6 * (d**3 * n.ball).sum(0)
        phi = hard_sphere_energy(packing, n.surface.sum(0), normal2, volume)

        occupied = n.smooth * self.sizes[:, None]
        occupancy = torch.tanh(occupied.sum(0))
        phi = phi + pair_energy(self.terms, self.bulk, n, cross, occupancy, temperature)
        return phi, occupancy, (occupied + _TRACE) / (occupied + _TRACE).sum(0)
