"""The learned part of the hybrid functional that only inhomogeneous fluid feels."""

import itertools

import torch
from torch import Tensor, nn

from .weights import SHELL_RADII, FixedKernels

_FIRST_RADII = ((1.0, 1.5, 0.7, 1.9), (1.1, 1.6, 0.8), (0.8, 1.3))  # by degree
_FIXED_SCALARS = 5
_MOMENT_SCALE = 3.0
_SATURATION = 6.0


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
    """phi = sum_f g_f(state, z) z_f, over cubic invariants z of the weighted densities.

    Each z is a difference of two scalars, or the square of a vector or of a part of a tensor. So
    phi and c1 vanish in a uniform fluid. The invariants saturate, so phi is bounded.

    The weighted densities are the five scalars of the analytic functional, learned scalars, its
    vector, learned vectors, and learned traceless tensors; ``channels`` counts the learned ones.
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

        # Every scalar less the smooth one. A voxel's own density varies far more than the rest.
        differences = torch.eye(_FIXED_SCALARS + scalars)
        differences[:, 2] = -1
        differences[0] /= _MOMENT_SCALE
        self.register_buffer("differences", torch.cat([differences[:2], differences[3:]]), False)
        self.vector_mix = nn.Parameter(_pairs(vectors + 1))
        self.tensor_mix = nn.Parameter(_pairs(tensors))
        parts = [
            torch.ones(1, n) for n in [3] * len(self.vector_mix) + [2, 3] * len(self.tensor_mix)
        ]
        self.register_buffer("squares", torch.block_diag(*parts), False)
        count = len(self.differences) + len(parts)
        self.gates = Perceptron(3 + count, *widths, count)

    def kernels(self, fixed: FixedKernels[Tensor]) -> Tensor:
        """The analytic functional's kernels, reshaped, among the learned ones. Scalars sum to 1."""
        factors = torch.exp(self.reshaping[1:] @ fixed.bumps)
        scalars = fixed.scalars[2:] * factors
        totals = scalars.sum(1, keepdim=True)
        scalars, normal = scalars / totals, fixed.normal * factors[2] / totals[2]
        radial = torch.cat([0.2 * self.reshaping[:1], self.radial]) @ fixed.shells
        even, odd, second = radial.split([1 + self.channels[0], *self.channels[1:]])
        even = torch.cat([fixed.scalars[1:2] + even[:1], even[1:]])
        even = even + (1 - even.sum(1, keepdim=True)) * scalars[0]
        vectors, tensors = odd[:, None] * fixed.angular[:3], second[:, None] * fixed.angular[3:]
        rows = fixed.scalars[:1], even[:1], scalars, even[1:], normal
        return torch.cat([*rows, vectors.flatten(0, 1), tensors.flatten(0, 1)])

    def forward(self, even: Tensor, odd: Tensor, state: Tensor) -> Tensor:
        eye = torch.eye(5, dtype=even.dtype, device=even.device)
        blocks = torch.kron(self.vector_mix, eye[:3, :3].clone()), torch.kron(self.tensor_mix, eye)
        linear = (_MOMENT_SCALE * self.differences) @ even
        tensors = (_MOMENT_SCALE * torch.block_diag(*blocks)) @ odd
        quadratic = self.squares @ (tensors * tensors)
        size = (linear * linear).sum(0) + quadratic.sum(0)
        damping = torch.rsqrt(1 + size / _SATURATION**2)
        invariants = torch.cat([linear, quadratic * damping]) * damping
        return (self.gates(torch.cat([state, invariants])) * invariants).sum(0) / _MOMENT_SCALE


def _pairs(count: int) -> Tensor:
    """Each channel, and the difference of each pair: the squares of these hold all products."""
    eye, (first, second) = torch.eye(count), torch.triu_indices(count, count, 1)
    return torch.cat([eye, (eye[first] - eye[second]) / 2**0.5])
