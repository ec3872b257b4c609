"""The density network: from elements and geometry to Gaussians, usually on top of free atoms."""

from typing import NamedTuple

import torch
from ase.units import Bohr
from torch import Tensor, nn

import gto_basis

from .architecture import Architecture
from .edges import Edges
from .graph import Graph
from .layers import Interaction
from .sphere import Sphere


class Encoded(NamedTuple):
    """A batch after the message passing. ``positions`` are in A."""

    features: Tensor
    edges: Edges
    sphere: Sphere
    graph: Graph
    positions: Tensor
    bonds: Tensor


class Correction(NamedTuple):
    """The learned part of the density, in atomic units."""

    on_atoms: gto_basis.Expansion
    on_bonds: gto_basis.Expansion
    owners: Tensor  # the atom of each bond site
    bare_charges: Tensor | float = 0.0  # [atoms, 1]: nuclear charges, if no free atoms are added

    def dipoles(self) -> Tensor:
        """Each atom's contribution to the dipole, in e A. The free atoms have no dipole."""
        on_bonds = self.on_bonds.site_dipoles()
        electrons = self.on_atoms.site_dipoles().index_add(0, self.owners, on_bonds)
        return Bohr * (self.bare_charges * self.on_atoms.centres - electrons)


class DensityNetwork(nn.Module):
    """The message passing that all bases share. An atom has ``width`` parameters per component."""

    width: int

    def __init__(self, species: int, sizes: Architecture) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(species, sizes.channels))
        self.layers = nn.ModuleList(
            Interaction(sizes, lmax_in=2 if n else 0) for n in range(sizes.density_layers)
        )
        self.constrained = True  # whether the charge is projected, where a basis needs that

    def features(self, species: Tensor, edges: Edges, sphere: Sphere) -> Tensor:
        features = self.embedding.index_select(0, species)[None]
        for layer in self.layers:
            features = layer(features, edges, sphere)
        return features

    def fill(self, free_atoms: dict[int, gto_basis.FreeAtom]) -> None:
        """Set up the basis of a new network."""
        raise NotImplementedError

    def parameters_on_atoms(self, features: Tensor, species: Tensor) -> Tensor:
        """The energy network's input: the s, p and d parameters, as [9, atoms, species * width].

        Each element has its own columns. An atom's values in the other columns are zero.
        """
        raise NotImplementedError

    def bonds(self, graph: Graph, positions: Tensor) -> Tensor:
        """The flat indices of the edges that carry a site."""
        return graph.species[:0]

    def correction(self, batch: Encoded, dipole_only: bool) -> Correction:
        """The density, or just its degrees 0 and 1, in the precision of the positions."""
        raise NotImplementedError

    def _own_columns(self, values: Tensor, species: Tensor) -> Tensor:
        """``values`` [components, atoms, species * k], zero outside each atom's own k columns."""
        columns = torch.arange(values.shape[2], device=species.device)
        return values * (columns // (values.shape[2] // len(self.embedding)) == species[:, None])

    def compact(self, values: Tensor) -> Tensor:
        """Each atom's own k columns of [components, atoms, species * k]; the rest must be zero."""
        return values.unflatten(2, (len(self.embedding), -1)).sum(dim=2)
