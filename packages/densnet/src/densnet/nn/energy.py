"""The energy network: from the density's parameters to atomic energies."""

import torch
from torch import Tensor, nn

from .architecture import Architecture
from .edges import Edges
from .layers import Interaction, Linear
from .sphere import Sphere

_SCALE = 10.0  # eV; untrained forces are then about as large as thermal ones
_FLOOR = 0.01  # of the largest variance; whitening does not scale weaker directions up to 1


class EnergyNetwork(nn.Module):
    """Predicts atomic energies from density parameters and edges, with no element embedding."""

    whitening: Tensor

    def __init__(self, inputs: int, sizes: Architecture) -> None:
        super().__init__()
        channels = sizes.channels
        self.register_buffer("whitening", torch.eye(inputs).repeat(3, 1, 1))
        self.embed = Linear(inputs, channels)
        self.layers = nn.ModuleList(
            Interaction(sizes, lmax_out=2 if n else 0) for n in reversed(range(sizes.energy_layers))
        )
        self.readout = nn.Sequential(
            nn.Linear(channels, 2 * channels), nn.SiLU(), nn.Linear(2 * channels, 1, bias=False)
        )

    def forward(self, parameters: Tensor, edges: Edges, sphere: Sphere) -> Tensor:
        """Atomic energies [atoms] in eV, without the constant offset of each element."""
        weights = torch.bmm(self.whitening, self.embed.weight).index_select(0, self.embed.degrees)
        features = torch.bmm(parameters, weights)
        for layer in self.layers:
            features = layer(features, edges, sphere)
        return _SCALE * self.readout(features[0])[:, 0]

    def whiten(self, parameters: Tensor, species: Tensor) -> None:
        """Set the whitening matrix of each element and degree from training ``parameters``."""
        k = parameters.shape[2] // (int(species.max()) + 1)
        for index in species.unique().tolist():
            own = slice(index * k, (index + 1) * k)
            for l in range(3):
                rows = (
                    parameters[l * l : (l + 1) ** 2, species == index, own].flatten(0, 1).double()
                )
                values, vectors = torch.linalg.eigh(rows.T @ rows / len(rows))
                scales = (values + _FLOOR * values.max() + 1e-12).rsqrt()
                self.whitening[l, own, own] = vectors * scales @ vectors.T
