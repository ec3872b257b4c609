"""Both networks together, on a batch of molecules."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from .architecture import Architecture
from .atomic import AtomicDensity
from .bonded import BondedDensity
from .density import Correction, DensityNetwork, Encoded
from .edges import Edges, expand_edges
from .energy import EnergyNetwork
from .graph import Graph
from .sphere import Sphere


class Network(nn.Module):
    """The density network and the energy network. Positions are [atoms, 3] in A.

    Positions may be in double precision while the weights are not: differences of positions and
    sums over atoms are then in double precision too.
    """

    def __init__(
        self, elements: Sequence[int], sizes: Architecture, tables: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        self.elements, self.sizes = list(elements), sizes
        self.sphere = Sphere(tables)
        density_class = BondedDensity if sizes.basis == "bonded" else AtomicDensity
        self.density: DensityNetwork = density_class(elements, sizes)
        self.energy = EnergyNetwork(len(elements) * self.density.width, sizes)

    @classmethod
    def from_arrays(
        cls, elements: Sequence[int], sizes: Architecture, arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """A frozen network on the CPU, with the values that `arrays` gave for storing."""
        state = {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}
        with torch.device("cpu"), torch.random.fork_rng([]):  # leave the caller's seed alone
            network = cls(elements, sizes, state)
        network.load_state_dict({name: state[name] for name in network.state_dict()})
        return network.requires_grad_(False)

    def arrays(self) -> dict[str, Tensor]:
        """The weights and constant tables that a stored network consists of."""
        return self.state_dict() | self.sphere.tables

    @property
    def dtype(self) -> torch.dtype:
        return self.density.embedding.dtype

    def edges(self, graph: Graph, vectors: Tensor) -> Edges:
        return expand_edges(vectors.to(self.dtype), graph.senders, self.sphere, self.sizes)

    def encode(self, graph: Graph, vectors: Tensor) -> tuple[Tensor, Edges]:
        """The density network's final features, and the edges that they came from."""
        edges = self.edges(graph, vectors)
        return self.density.features(graph.species, edges, self.sphere), edges

    def bonds(self, graph: Graph, positions: Tensor) -> Tensor:
        """The flat indices of the edges that carry a bond site.

        On an accelerator every edge gets a site, since selecting edges would make the host wait. A
        site that has faded out contributes exactly zero.
        """
        if positions.is_cpu or self.sizes.basis != "bonded":
            return self.density.bonds(graph, positions)
        return torch.arange(graph.senders.numel(), device=positions.device)

    def correction(self, graph: Graph, positions: Tensor, bonds: Tensor) -> Correction:
        """The learned part of the density."""
        features, edges = self.encode(graph, graph.vectors(positions))
        batch = Encoded(features, edges, self.sphere, graph, positions, bonds)
        return self.density.correction(batch, dipole_only=False)

    def forward(
        self,
        graph: Graph,
        positions: Tensor,
        bonds: Tensor | None = None,
        differentiable: bool = False,
    ) -> tuple[Tensor, ...]:
        """Each atom's energy and force and, given `bonds`, its contribution to the dipole.

        The forces are differentiated through both networks. If ``differentiable``, they can be
        differentiated again. No tensor's shape depends on a value, so the whole pass can be
        compiled.
        """
        energies, forces, features, edges = self.with_features(graph, positions, differentiable)
        if bonds is None:
            return energies, forces
        batch = Encoded(features, edges, self.sphere, graph, positions, bonds)
        return energies, forces, self.density.correction(batch, dipole_only=True).dipoles()

    def with_features(
        self, graph: Graph, positions: Tensor, differentiable: bool
    ) -> tuple[Tensor, Tensor, Tensor, Edges]:
        """Each atom's energy and force, and the results of `encode`."""
        with torch.enable_grad():
            vectors = graph.vectors(positions).requires_grad_()
            features, edges = self.encode(graph, vectors)
            parameters = self.density.parameters_on_atoms(features, graph.species)
            energies = self.energy(parameters, edges, self.sphere)
            (gradient,) = torch.autograd.grad(energies.sum(), vectors, create_graph=differentiable)
        return energies, graph.forces(gradient), features, edges
