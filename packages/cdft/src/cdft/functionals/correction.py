"""The learned part of the hybrid functional that only inhomogeneous fluid feels."""

import itertools

import torch
from torch import Tensor, nn

from cace_grid import Invariants

from .weights import MONOMIALS, SHELL_RADII

_FIRST_RADII = {0: (0.0, 0.5, 1.0, 1.5, 0.75, 2.0), 1: (0.5, 1.1, 1.6), 2: (0.8, 1.3)}
_MOMENT_SCALE = 3.0
_SATURATION = 4.0


class Perceptron(nn.Module):
    """SiLU layers on (features, points). The last starts at zero."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, values: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, nn.Linear)
            values = nn.functional.silu(values) if index else values
            values = torch.addmm(layer.bias[:, None], layer.weight, values)
        return values


class Correction(nn.Module):
    """phi = sum_f g_f(state, invariants) q_f, over the second-order invariants q of CACE moments.

    The moments' kernels are learned but sum to zero, so phi and its first derivative vanish in a
    uniform fluid. The moments saturate, so phi is bounded.
    """

    monomials: Tensor
    rows: Tensor

    def __init__(self, degrees: list[int], width: int) -> None:
        super().__init__()
        self.invariants = Invariants(degrees, 2)
        linear, quadratic = self.invariants.counts
        self.gates = Perceptron(3 + linear + quadratic, width, width, quadratic)
        # Moments that the cubic group maps onto each other share a radial function.
        kinds = [(channel, tuple(sorted(powers))) for channel, powers in self.invariants.moments]
        distinct = list(dict.fromkeys(kinds))
        first = torch.tensor([_FIRST_RADII[sum(powers)][channel] for channel, powers in distinct])
        radial = torch.exp(-(((first[:, None] - torch.tensor(SHELL_RADII.tolist())) / 0.2) ** 2))
        self.radial = nn.Parameter(radial / radial.sum(1, keepdim=True))
        self.pair = nn.Parameter(torch.zeros(len(SHELL_RADII)))
        monomials = [MONOMIALS.index(powers) for _, powers in self.invariants.moments]
        self.register_buffer("monomials", torch.tensor(monomials), False)
        self.register_buffer("rows", torch.tensor(list(map(distinct.index, kinds))), False)

    def kernels(self, shells: Tensor, angular: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        """The moments' kernels, and an addition to the attraction. ``mean`` cancels their sums."""
        moments = _MOMENT_SCALE * (self.radial @ shells)[self.rows] * angular[self.monomials]
        pair = 3 * self.pair @ shells
        return moments - moments.sum(1, keepdim=True) * mean, pair - pair.sum() * mean

    def forward(self, moments: Tensor, state: Tensor) -> Tensor:
        damping = torch.rsqrt(1 + (moments * moments).sum(0) / _SATURATION**2)
        invariants = self.invariants(moments * damping, dim=0)
        gates = self.gates(torch.cat([state, invariants]))
        return (gates * invariants[self.invariants.counts[0] :]).sum(0) / _MOMENT_SCALE
