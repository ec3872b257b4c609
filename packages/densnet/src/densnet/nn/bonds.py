"""Density on sites along bonds, which atom-centred functions reach only at high degree."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .architecture import Architecture
from .edges import Edges
from .layers import Linear
from .sphere import Sphere

SITE = 1 / 3  # of the way from an atom (the owner) to its neighbour, so each bond has two sites
FADE = (1.25, 1.55)  # a site fades out between these bond lengths, in sums of covalent radii


def fade(stretch: Tensor) -> Tensor:
    """1 for a bond and 0 for no bond, twice differentiable in between."""
    x = ((FADE[1] - stretch) / (FADE[1] - FADE[0])).clamp(0, 1)
    return x**3 * (10 + x * (6 * x - 15))


class BondHead(nn.Module):
    """Predicts the density coordinates of each directed bond's site, and a charge transfer."""

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        channels, k = sizes.channels, sizes.bond_exponents
        self.owner = Linear(channels, channels)
        self.partner = Linear(channels, channels)
        self.invariants = nn.Sequential(
            nn.Linear(2 * channels + sizes.radial, 2 * channels),
            nn.SiLU(),
            nn.Linear(2 * channels, 3 * channels),
        )
        self.turn = Linear(channels, channels)
        self.out = Linear(2 * channels, k + 1, gain=0.0)

    def forward(
        self, features: Tensor, edges: Edges, bonds: Tensor, owners: Tensor, sphere: Sphere
    ) -> tuple[Tensor, Tensor]:
        """For the flat edge indices ``bonds``: coordinates [9, bonds, k] and transfers [bonds]."""
        harmonics = edges.harmonics.flatten(0, 1)[bonds].T[..., None]
        pair = self.owner(features).index_select(1, owners)
        pair = pair + self.partner(features).index_select(1, edges.senders[bonds])
        along = (pair[1:] * harmonics[1:]).sum(dim=0) / 3
        scalars = self.invariants(
            torch.cat([pair[0], along, edges.radial.flatten(0, 1)[bonds]], dim=1)
        )
        axial, gate, mix = scalars.chunk(3, dim=1)
        turned = sphere.product(self.turn(pair), harmonics * mix)
        out = self.out(torch.cat([harmonics * silu(axial), pair * (1 + gate) + turned], dim=2))
        return out[..., :-1], out[0, :, -1]
