"""The learned part of the hybrid functional, which vanishes in a uniform fluid."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .weights import SHELL_RADII, FixedKernels, Scalars

_FIRST_RADII = ((1.0, 1.5, 0.7, 1.9), (1.1, 1.6, 0.8), (0.8, 1.3))  # initial shell radii, by degree
_FIXED_SCALARS = len(Scalars._fields)
_MOMENT_SCALE = 3.0
_SATURATION = 6.0


class Perceptron(nn.Module):
    """A SiLU network on arrays (features, points), whose last layer starts at zero."""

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


class WeightedDensities(NamedTuple):
    """The rows that `Correction.kernels` measure, each group as (..., rows, points)."""

    even: Tensor  # the `Scalars`, then the learned scalars
    directional: Tensor  # the normal vector, then the learned vectors and traceless tensors

    @property
    def scalars(self) -> Scalars[Tensor]:
        return Scalars(*self.even[..., :_FIXED_SCALARS, :].unbind(-2))

    @property
    def normal(self) -> Tensor:
        """The density averaged over a hard sphere's surface, times the normal vector."""
        return self.directional[..., :3, :]


class Correction(nn.Module):
    """phi = sum_f g_f(state, z) z_f, with invariants z of the weighted densities.

    Each z is a difference of two scalars, or the square of a vector or of a part of a tensor, and
    is unchanged by the symmetries of a cube. So phi and c1 vanish in a uniform fluid. The
    invariants saturate, so phi is bounded. The network ``gates`` gives the factors g.

    ``channels`` counts the learned scalars, vectors and tensors among the `WeightedDensities`.
    """

    differences: Tensor
    squares: Tensor

    def __init__(self, channels: list[int], widths: list[int]) -> None:
        super().__init__()
        self.channels = scalars, vectors, tensors = channels
        radii = [r for first, n in zip(_FIRST_RADII, channels, strict=True) for r in first[:n]]
        radial = torch.exp(
            -(((torch.tensor(radii)[:, None] - torch.tensor(SHELL_RADII)) / 0.2) ** 2)
        )
        self.radial = nn.Parameter(radial / radial.sum(1, keepdim=True))
        self.reshaping = nn.Parameter(torch.zeros(4, len(SHELL_RADII)))

        # The smooth density is subtracted from each other scalar. The voxel's own density varies
        # far more than the rest, and is scaled down.
        voxel, smooth = map(Scalars._fields.index, ("voxel", "smooth"))
        differences = torch.eye(_FIXED_SCALARS + scalars)
        differences[:, smooth] = -1
        differences[voxel] /= _MOMENT_SCALE
        others = torch.cat([differences[:smooth], differences[smooth + 1 :]])
        self.register_buffer("differences", others, False)
        self.vector_mix = nn.Parameter(_pairs(vectors + 1))
        self.tensor_mix = nn.Parameter(_pairs(tensors))
        parts = [
            torch.ones(1, n) for n in [3] * len(self.vector_mix) + [2, 3] * len(self.tensor_mix)
        ]
        self.register_buffer("squares", torch.block_diag(*parts), False)
        count = len(self.differences) + len(parts)
        self.gates = Perceptron(3 + count, *widths, count)

    def kernels(self, fixed: FixedKernels[Tensor]) -> Tensor:
        """The analytic functional's kernels, reshaped by training, and the learned kernels.

        The rows are in the order of `WeightedDensities`, and each scalar kernel sums to 1.
        """
        plain = Scalars(*fixed.scalars)
        attraction_change, log_factors = self.reshaping[:1], self.reshaping[1:]
        factors = torch.exp(log_factors @ fixed.bumps)
        reshaped = torch.stack([plain.smooth, plain.ball, plain.surface]) * factors
        totals = reshaped.sum(1, keepdim=True)
        smooth, ball, surface = reshaped / totals
        normal = fixed.normal * factors[-1] / totals[-1]  # reshaped like the surface

        radial = torch.cat([0.2 * attraction_change, self.radial]) @ fixed.shells
        added, even, vectors, tensors = radial.split([1, *self.channels])
        even = torch.cat([plain.attraction + added, even])
        attraction, *learned = even + (1 - even.sum(1, keepdim=True)) * smooth
        scalars = torch.stack([*Scalars(plain.voxel, attraction, smooth, ball, surface), *learned])
        vectors = (vectors[:, None] * fixed.vector_harmonics).flatten(0, 1)
        tensors = (tensors[:, None] * fixed.tensor_harmonics).flatten(0, 1)
        return torch.cat([scalars, normal, vectors, tensors])

    def named(self, weighted: Tensor) -> WeightedDensities:
        """Name the rows of the weighted densities (..., m, points)."""
        count = self.differences.shape[1]
        return WeightedDensities(*weighted.split([count, weighted.shape[-2] - count], dim=-2))

    def forward(self, weighted: WeightedDensities, state: Tensor) -> Tensor:
        eye = torch.eye(5, dtype=state.dtype, device=state.device)
        blocks = torch.kron(self.vector_mix, eye[:3, :3].clone()), torch.kron(self.tensor_mix, eye)
        linear = (_MOMENT_SCALE * self.differences) @ weighted.even
        tensors = (_MOMENT_SCALE * torch.block_diag(*blocks)) @ weighted.directional
        quadratic = self.squares @ (tensors * tensors)
        size = (linear * linear).sum(0) + quadratic.sum(0)
        damping = torch.rsqrt(1 + size / _SATURATION**2)
        invariants = torch.cat([linear, quadratic * damping]) * damping
        return (self.gates(torch.cat([state, invariants])) * invariants).sum(0) / _MOMENT_SCALE


def _pairs(count: int) -> Tensor:
    """Each channel, and each difference of two. Their squares span all products of channels."""
    eye, (first, second) = torch.eye(count), torch.triu_indices(count, count, 1)
    return torch.cat([eye, (eye[first] - eye[second]) / 2**0.5])
