"""Equivariant layers that both networks are made of."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .architecture import Architecture
from .edges import Edges
from .sphere import Sphere


def degrees(lmax: int) -> Tensor:
    """The degree of each component up to ``lmax``."""
    return torch.tensor([l for l in range(lmax + 1) for _ in range(2 * l + 1)])


class Linear(nn.Module):
    """Mixes the channels of each degree: [components, n, inputs] to [components, n, outputs]."""

    degrees: Tensor

    def __init__(self, inputs: int, outputs: int, lmax: int = 2, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(lmax + 1, inputs, outputs) * gain / inputs**0.5)
        self.register_buffer("degrees", degrees(lmax), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return torch.bmm(features, self.weight.index_select(0, self.degrees))


class Gather(nn.Module):
    """Sums messages from an atom's neighbours.

    A message has two parts. The first is a few scalars, which the edge's filters expand to all
    degrees in one matrix product. The second is the sender's own tensors, times a weight. Both
    depend on the distance, the receiver's scalars and the sender's features along the edge.
    """

    def __init__(self, sizes: Architecture, lmax: int) -> None:
        super().__init__()
        self.width = width = sizes.messages
        self.tensors = lmax > 0
        self.send = Linear(sizes.channels, width, lmax)
        self.sender = nn.Linear(width + sizes.radial, 2 * width)
        self.receiver = nn.Linear(sizes.channels, 2 * width, bias=False)
        self.message = nn.Linear(2 * width, 2 * width if self.tensors else width)
        self.spread = Linear(sizes.radial * width, sizes.channels)
        self.carry = Linear(width, sizes.channels) if self.tensors else None

    def forward(self, features: Tensor, edges: Edges) -> Tensor:
        atoms, neighbours, _ = edges.radial.shape
        sent = self.send(features).transpose(0, 1).contiguous()
        received = sent.index_select(0, edges.senders).unflatten(0, (atoms, neighbours))
        along = (received * edges.harmonics[..., : len(features), None]).sum(dim=2)
        hidden = self.sender(torch.cat([along, edges.radial], dim=2))
        scalars, *weights = self.message(silu(hidden + self.receiver(features[0])[:, None])).split(
            self.width, dim=2
        )
        result = self.spread(torch.bmm(edges.filters, scalars).view(atoms, 9, -1).transpose(0, 1))
        if self.carry is None:
            return result
        carried = (received * (weights[0] * edges.envelope)[:, :, None]).sum(dim=1)
        return result + self.carry(carried.transpose(0, 1))


class Couple(nn.Module):
    """Multiplies an atom's features with each other, which adds angular, many-body terms."""

    def __init__(self, channels: int, lmax: int) -> None:
        super().__init__()
        self.lmax = lmax
        self.left = Linear(channels, channels)
        self.right = Linear(channels, channels)
        self.hidden = nn.Linear(2 * channels, 2 * channels)
        self.gate = nn.Linear(2 * channels, channels)
        self.out = Linear(channels, channels, lmax, gain=0.5)

    def forward(self, features: Tensor, sphere: Sphere) -> Tensor:
        # Each atom is normalised alone, so that nothing depends on the rest of a batch.
        normal = features * ((features * features).mean(dim=(0, 2), keepdim=True) + 0.25).rsqrt()
        left = self.left(normal)
        product = sphere.product(left, self.right(normal), self.lmax)
        gate = self.gate(silu(self.hidden(torch.cat([normal[0], product[0]], dim=1))))
        if self.lmax == 0:
            features, left = features[:1], left[:1]
        return features + self.out(torch.addcmul(product, left, gate))


class Interaction(nn.Module):
    """One round of message passing. Its input and output have degrees up to 0 or 2."""

    def __init__(self, sizes: Architecture, lmax_in: int = 2, lmax_out: int = 2) -> None:
        super().__init__()
        self.gather = Gather(sizes, lmax_in)
        self.couple = Couple(sizes.channels, lmax_out)

    def forward(self, features: Tensor, edges: Edges, sphere: Sphere) -> Tensor:
        messages = self.gather(features, edges)
        if len(features) == 1:
            features = nn.functional.pad(features, (0, 0, 0, 0, 0, 8))
        return self.couple(features + messages, sphere)
