"""An analytic functional of voxel means with learned corrections, as stored models hold it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sim_data.compute import to_device
from sim_data.fields import LENNARD_JONES, Fluid

from .base import Functional, Spacing
from .correction import Correction
from .hard_spheres import hard_sphere_energy
from .pair_terms import PairTerms
from .weights import FixedKernels, Scalars, fixed_kernels, scaled_beta

_BULK_TERMS = 8, 6  # powers of the occupancy and of `scaled_beta`


class HybridFunctional(Functional):
    """Hard spheres + mean-field attraction + a learned bulk term + a `Correction` per spacing.

    Both spacings share the first three terms, and so have one equation of state. The bulk term
    keeps the second virial coefficient exact. ``fluid`` is the JSON of a `sim_data.Fluid`, and is
    Lennard-Jones by default. Inside, lengths are in units of the particle's size.
    """

    form = "hybrid"
    spacings = (0.5, 0.25)
    slack = 0.2
    fluid: Fluid

    def __init__(
        self,
        channels: Sequence[int] = (2, 1, 1),
        widths: Sequence[int] = (32, 32),
        fluid: str | None = None,
    ) -> None:
        super().__init__()
        if not (len(widths) <= 8 and all(1 <= width <= 1024 for width in widths)):
            raise ValueError(f"the gate network may have 8 layers up to 1,024 wide, got {widths}")
        self.settings = {"channels": list(channels), "widths": list(widths), "fluid": fluid}
        self.fluid = Fluid.from_json(fluid) if fluid else LENNARD_JONES
        self.terms = list(map(PairTerms.of, self.fluid.pairs))
        self.bulk = nn.Parameter(torch.zeros(_BULK_TERMS))
        self.corrections = nn.ModuleList(
            Correction(list(channels), list(widths))
            for _ in range(len(self.spacings) * self.fluid.species)
        )

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        offsets, fixed = fixed_kernels(steps, self.fluid.pairs[0], self.terms[0].reach)
        (correction,), _ = self._corrections(max(steps))
        kernels = correction.kernels(FixedKernels(*map(self.tensor, fixed)))
        return to_device(offsets, kernels.device), kernels

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        (correction,), nominal = self._corrections(spacing.typical)
        scale = self.terms[0].size ** 3
        rows = correction.named(weighted if scale == 1 else scale * weighted)
        normal = rows.normal
        phi, occupancy = self._shared(rows.scalars, (normal * normal).sum(0), temperature)
        state = gate_state(occupancy, temperature, spacing.sides / nominal)
        return (phi + correction(rows, state)) / scale

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        scale = self.terms[0].size ** 3
        uniform = Scalars(*[scale * density] * len(Scalars._fields))
        return self._shared(uniform, 0 * density.detach(), temperature)[0] / scale

    def _shared(
        self, n: Scalars[Tensor], normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor]:
        """phi without the correction, and the occupancy tanh(smooth density), up to about 0.8."""
        (terms,) = self.terms
        occupancy = torch.tanh(n.smooth)
        volume = math.pi / 6 * terms.diameter(scaled_beta(temperature)) ** 3
        phi = hard_sphere_energy(volume * n.ball, n.surface, normal2, volume)
        phi = phi + n.voxel * n.attraction * (terms.cohesion / temperature)
        return phi + n.smooth * n.smooth * terms.bulk(self.bulk, occupancy, temperature), occupancy

    def _corrections(self, spacing: float) -> tuple[list[Correction], float]:
        """Each species' correction for voxels of this size, and the nominal spacing they serve."""
        index, count = int(spacing < 1.2 * self.spacings[1]), self.species
        every = [each for each in self.corrections if isinstance(each, Correction)]
        return every[index * count : (index + 1) * count], self.spacings[index]


def gate_state(occupancy: Tensor, temperature: Tensor, relative_spacing: Tensor) -> Tensor:
    """The inputs of a correction's gates besides the invariants, each scaled to about [-1, 1]."""
    state = 5.2 * occupancy - 2, scaled_beta(temperature), 5 * (relative_spacing - 1)
    return torch.stack(torch.broadcast_tensors(*state))
