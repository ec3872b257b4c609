"""An analytic functional with learned corrections: the form of the shipped ``ljts``."""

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
from .weights import FixedKernels, coldness, fixed_kernels

_BULK_TERMS = 8, 6  # powers of density and of coldness


class HybridFunctional(Functional):
    """Hard spheres + mean-field attraction + a learned bulk term + a `Correction` per spacing.

    The first three are shared, so that both spacings have one equation of state. The bulk term
    keeps the second virial coefficient exact. ``fluid`` is the JSON of a `sim_data.Fluid`, and by
    default Lennard-Jones. Inside, lengths count in the particle's size.
    """

    form = "hybrid"
    spacings = (0.5, 0.25)
    slack = 0.2

    def __init__(
        self,
        channels: Sequence[int] = (2, 1, 1),
        widths: Sequence[int] = (32, 32),
        fluid: str | None = None,
    ) -> None:
        super().__init__()
        if not (len(widths) <= 8 and all(1 <= width <= 1024 for width in widths)):
            raise ValueError(f"the gates may have 8 layers of up to 1,024, got {widths}")
        self.settings = {"channels": list(channels), "widths": list(widths), "fluid": fluid}
        self.fluid = Fluid.from_json(fluid) if fluid else LENNARD_JONES
        self.terms = list(map(PairTerms.of, self.fluid.pairs))
        self.volumes = [each.size**3 for each in self.terms[::2]]
        self.bulk = nn.Parameter(torch.zeros(_BULK_TERMS))
        self.corrections = nn.ModuleList(
            Correction(list(channels), list(widths)) for _ in self.spacings for _ in self.volumes
        )

    def inherit(self, other: Functional) -> None:
        """Take the corrections of a pure fluid's model, which mostly hold how spheres pack."""
        if not isinstance(other, HybridFunctional) or other.axes:
            raise ValueError("the model to start from must be a hybrid one of a pure fluid")
        for index, correction in enumerate(self.corrections):
            correction.load_state_dict(other.corrections[index // len(self.volumes)].state_dict())

    def stencil(self, steps: tuple[float, ...]) -> tuple[Tensor, Tensor]:
        offsets, fixed = fixed_kernels(steps, self.fluid.pairs[0], self.terms[0].reach)
        (correction,), _ = self._corrections(max(steps))
        kernels = correction.kernels(FixedKernels(*map(self.tensor, fixed)))
        return to_device(offsets, kernels.device), kernels

    def part(self, spacing: float) -> nn.Module:
        return self._corrections(spacing)[0][0]

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        ((correction,), nominal), (scale,) = self._corrections(spacing.typical), self.volumes
        count = correction.differences.shape[1]
        weighted = weighted if scale == 1 else scale * weighted
        scalars, tensors = weighted.split([count, len(weighted) - count])
        normal = tensors[:3]
        phi, filled = self._shared(scalars[:5], (normal * normal).sum(0), temperature)
        state = gate_state(filled, temperature, spacing.sides / nominal)
        return (phi + correction(scalars, tensors, state)) / scale

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        (scale,) = self.volumes
        return self._shared([scale * density] * 5, 0 * density.detach(), temperature)[0] / scale

    def _shared(
        self, scalars: Tensor | list[Tensor], normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor]:
        """phi without the correction, and how full space is, from 0 to about 0.8."""
        (density, attraction, smooth, ball, surface), (terms,) = scalars, self.terms
        filled, volume = (
            torch.tanh(smooth),
            math.pi / 6 * terms.diameter(coldness(temperature)) ** 3,
        )
        phi = hard_sphere_energy(volume * ball, surface, normal2, volume)
        phi = phi + density * attraction * (terms.cohesion / temperature)
        return phi + smooth * smooth * terms.bulk(self.bulk, filled, temperature), filled

    def _corrections(self, spacing: float) -> tuple[list[Correction], float]:
        """Each species', and their nominal spacing."""
        index, count = int(spacing < 1.2 * self.spacings[1]), len(self.volumes)
        every = [each for each in self.corrections if isinstance(each, Correction)]
        return every[index * count : (index + 1) * count], self.spacings[index]


def gate_state(filled: Tensor, temperature: Tensor, relative_spacing: Tensor) -> Tensor:
    """What a correction knows beside the invariants, each about -1 to 1."""
    state = 5.2 * filled - 2, coldness(temperature), 5 * (relative_spacing - 1)
    return torch.stack(torch.broadcast_tensors(*state))
