"""Both networks together, on a batch of molecules."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from ..graph import Graph
from .architecture import Architecture
from .density import Correction, DensityNetwork
from .edges import Edges, expand_edges
from .energy import EnergyNetwork
from .sphere import Sphere


class Network(nn.Module):
    """The density network and the energy network. Positions are [atoms, 3] in A.

    Positions may be in double precision while the weights are not: differences of positions and
    sums over atoms then keep it.
    """

    def __init__(
        self, elements: Sequence[int], sizes: Architecture, tables: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        self.sizes = sizes
        self.sphere = Sphere(tables)
        self.density = DensityNetwork(elements, sizes)
        self.energy = EnergyNetwork(len(elements), sizes)

    @property
    def dtype(self) -> torch.dtype:
        return self.density.embedding.dtype

    def encode(self, graph: Graph, vectors: Tensor) -> tuple[Tensor, Edges]:
        """The density network's final features, and the edges that they came from."""
        edges = expand_edges(vectors.to(self.dtype), graph.senders, self.sphere, self.sizes)
        return self.density.features(graph.kinds, edges, self.sphere), edges

    def correction(self, graph: Graph, positions: Tensor) -> Correction:
        """The learned part of the density."""
        features, edges = self.encode(graph, graph.vectors(positions))
        bonds = self.density.bonds(graph, positions)
        return self.density.correction(
            features, edges, self.sphere, graph, positions, bonds, lmax=3
        )

    def forward(
        self, graph: Graph, positions: Tensor, bonds: Tensor | None = None, training: bool = False
    ) -> tuple[Tensor, ...]:
        """Each atom's energy and force and, given `DensityNetwork.bonds`, its share of the dipole.

        The forces differentiate through both networks. With ``training``, they can be
        differentiated again. No shape here depends on a value, so the whole can be compiled.
        """
        with torch.enable_grad():
            vectors = graph.vectors(positions).detach().requires_grad_()
            features, edges = self.encode(graph, vectors)
            parameters = self.density.parameters_on_atoms(features, graph.kinds)
            energies = self.energy(parameters, edges, self.sphere)
            (slopes,) = torch.autograd.grad(energies.sum(), vectors, create_graph=training)
        if bonds is None:
            return energies, graph.forces(slopes)
        low = self.density.correction(features, edges, self.sphere, graph, positions, bonds, lmax=1)
        return energies, graph.forces(slopes), low.dipoles()
