"""Products of spherical moments that no rotation or reflection changes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .spherical import solid_harmonics


class RotationalInvariants(nn.Module):
    """Invariants of the `SphericalMoments` that have these ``channels``, in three groups.

    Order 1 is the scalar moments. Order 2 adds the dot product of every two channels of one degree
    above 0. Order 3 adds v . T . v for each vector v and each tensor T of degree 2, and each such
    tensor's determinant. ``counts[n - 1]`` is the number of invariants of order n.
    """

    def __init__(self, channels: Sequence[int], order: int = 3) -> None:
        super().__init__()
        if not channels or min(channels) < 1 or order not in (1, 2, 3):
            raise ValueError(
                "need 1 or more channels of each degree, and an order of 1 to 3, "
                f"got {channels} and {order}"
            )
        self.channels = list(channels)
        self.sizes = [n * (2 * degree + 1) for degree, n in enumerate(channels)]
        pairs = sum(n * (n + 1) // 2 for n in channels[1:])
        triples = (channels[1] + 1) * channels[2] if len(channels) > 2 else 0
        self.counts = [channels[0], pairs, triples][:order]

    def groups(self, moments: Tensor) -> list[Tensor]:
        """The invariants of each order, as (count, points), from ``moments`` (moments, points)."""
        parts = zip(moments.split(self.sizes), self.channels, strict=True)
        scalars, *others = (rows.unflatten(0, (n, -1)) for rows, n in parts)
        pairs, triples = [moments[:0]], [moments[:0]]
        for rows in others if len(self.counts) > 1 else ():
            each = rows.unbind()
            products = [first * second for n, first in enumerate(each) for second in each[n:]]
            pairs.append(torch.stack([product.sum(0) for product in products]))
        if len(self.counts) > 2 and len(others) > 1:
            vectors, tensors = others[:2]
            squares = torch.stack(solid_harmonics(2, *vectors.unbind(1)), dim=1)
            triples += [(squares * tensor).sum(1) for tensor in tensors]
            triples.append(_determinant(*tensors.unbind(1)))
        return [scalars[:, 0], torch.cat(pairs), torch.cat(triples)][: len(self.counts)]

    def forward(self, moments: Tensor, dim: int = -4) -> Tensor:
        """The invariants of ``moments``. Along the axis ``dim``, they take the moments' place."""
        if moments.shape[dim] != sum(self.sizes):
            raise ValueError(
                f"axis {dim} must hold {sum(self.sizes)} moments, got shape {list(moments.shape)}"
            )
        rows = moments.movedim(dim, 0)
        invariants = torch.cat(self.groups(rows.reshape(len(rows), -1)))
        return invariants.view(len(invariants), *rows.shape[1:]).movedim(0, dim)


def _determinant(a: Tensor, b: Tensor, c: Tensor, d: Tensor, e: Tensor) -> Tensor:
    """The determinant of a traceless tensor, scaled to 1 for the harmonics of a unit vector."""
    dd, ee = d * d, e * e
    axial = b * b - 3 * (a * a + c * c) + 1.5 * (dd + ee)
    return b * axial + 27**0.5 * (0.5 * a * (ee - dd) + c * d * e)
