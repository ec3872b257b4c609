"""The learned part of the two-grid functional, which vanishes in a uniform fluid."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cace_grid import RotationalInvariants

from .correction import Perceptron
from .pair_terms import WIDE
from .weights import Scalars

_MOMENT_SCALE = 3.0
_VOXEL_SCALE = 0.1  # the voxel's own density varies far more than the other scalars
_SATURATION = 8.0
_CENTRE, _STRETCH = 2 / 5.2, 5.2  # these bring the occupancy to about [-2, 2]


class Network(nn.Module):
    """phi = sum_f g_f(state, z) z_f, with rotational invariants z of the weighted densities.

    The smooth density is subtracted from every other scalar, so each z, and with it phi and c1,
    vanishes in a uniform fluid. The invariants saturate, so phi is bounded. The perceptron
    ``gates`` gives the factors g.
    """

    differences: Tensor

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        if not (len(widths) <= 8 and all(1 <= width <= 1024 for width in widths)):
            raise ValueError(f"the gate network may have 8 layers up to 1,024 wide, got {widths}")
        self.invariants = RotationalInvariants([channels[0] - 1, *channels[1:]])
        voxel, smooth = map(Scalars._fields.index, ("voxel", "smooth"))
        differences = torch.eye(channels[0])
        differences[:, smooth] = -1
        differences[voxel] *= _VOXEL_SCALE
        others = torch.cat([differences[:smooth], differences[smooth + 1 :]])
        self.register_buffer("differences", others, False)
        count = sum(self.invariants.counts)
        self.input_count = 3 + count
        self.gates = Perceptron(self.input_count, *widths, count)

    def forward(self, weighted: Tensor, occupancy: Tensor, temperature: Tensor) -> Tensor:
        """phi (points,), from the weighted densities (m, points) of particles of unit size."""
        inputs, invariants = self.inputs(weighted, occupancy, temperature)
        return (self.gates(inputs) * invariants).sum(0) / _MOMENT_SCALE

    def first_order(self, weighted: Tensor, temperature: Tensor) -> Tensor:
        """The part of phi that is linear in the density. Its integral over space is zero."""
        empty = weighted.new_zeros(len(weighted), len(temperature))
        gates = self.gates(self.inputs(empty, empty[0], temperature)[0])[: len(self.differences)]
        return (gates * (self.differences @ weighted[: self.differences.shape[1]])).sum(0)

    def inputs(
        self, weighted: Tensor, occupancy: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor]:
        """All that the gates read, and the invariants among that."""
        scalars, others = weighted.tensor_split([self.differences.shape[1]])
        moments = torch.cat([self.differences @ scalars, others])
        damping = torch.rsqrt(1 + (moments * moments).sum(0) * (_MOMENT_SCALE / _SATURATION) ** 2)
        invariants = torch.cat(self.invariants.groups(moments * (_MOMENT_SCALE * damping)))
        state = (occupancy - _CENTRE) * _STRETCH, 1.5 * WIDE.coldness(temperature), 3 - 3 * damping
        return torch.cat([torch.stack(torch.broadcast_tensors(*state)), invariants]), invariants

    @staticmethod
    def occupancy(inputs: Tensor) -> Tensor:
        """The occupancy from which these `inputs` were made."""
        return inputs[0] / _STRETCH + _CENTRE
