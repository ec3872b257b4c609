"""The default density: Gaussians of fixed exponents on atoms and along bonds."""

from collections.abc import Sequence

import torch
from ase.data import covalent_radii
from ase.units import Bohr
from torch import Tensor, nn

import gto_basis

from .architecture import Architecture
from .bonds import FADE, SITE, BondHead, fade
from .density import Correction, DensityNetwork, Encoded
from .edges import Edges
from .graph import Graph
from .layers import Linear
from .site_basis import ATOM_LMAX, BOND_LMAX, SiteBasis, fill_bases
from .sphere import Sphere


class BondedDensity(DensityNetwork):
    """Predicts Gaussians up to l = 3 on atoms and l = 2 on bonds, with no net charge."""

    radii: Tensor

    def __init__(self, elements: Sequence[int], sizes: Architecture) -> None:
        super().__init__(len(elements), sizes)
        species, channels, k = len(elements), sizes.channels, sizes.atom_exponents
        self.width = k
        self.atom_head = Linear(channels, species * k, gain=0.0)
        self.octupole_factors = Linear(channels, 2 * sizes.messages)
        self.octupole_sender = nn.Linear(channels, 4)
        self.octupole_head = nn.Parameter(
            torch.zeros(sizes.messages + 4 * sizes.radial, species * k)
        )
        self.bond_head = BondHead(sizes)
        self.atom_basis = SiteBasis(species, k, ATOM_LMAX)
        self.bond_basis = SiteBasis(1, sizes.bond_exponents, BOND_LMAX)
        self.register_buffer("radii", torch.tensor(covalent_radii[list(elements)]).float())

    def fill(self, free_atoms: dict[int, gto_basis.FreeAtom]) -> None:
        fill_bases(self.atom_basis, self.bond_basis, free_atoms)

    def parameters_on_atoms(self, features: Tensor, species: Tensor) -> Tensor:
        """Density coefficients that carry no net charge."""
        return self._own_columns(self.atom_head(features) * self.atom_basis.free[:9], species)

    def bonds(self, graph: Graph, positions: Tensor) -> Tensor:
        return (self._stretch(graph, graph.vectors(positions)) < FADE[1]).nonzero()[:, 0]

    def correction(self, batch: Encoded, dipole_only: bool) -> Correction:
        features, edges, sphere, graph, positions, bonds = batch
        species, vectors = graph.species, graph.vectors(positions)
        owners = bonds.div(graph.senders.shape[1], rounding_mode="floor")
        strength = fade(self._stretch(graph, vectors)[bonds])
        on_bonds, transfers = self.bond_head(features, edges, bonds, owners, sphere)
        on_bonds, transfers = on_bonds * strength[:, None], transfers * strength

        on_atoms = self.parameters_on_atoms(features, species)
        if not dipole_only:
            on_atoms = torch.cat([on_atoms, self._octupoles(features, species, edges, sphere)])
        on_atoms = self.compact(on_atoms).to(positions.dtype)
        # Charge is conserved locally: an atom loses the charge on its own bond sites, and otherwise
        # only transfers charge along bonds. So every molecule in a frame stays neutral.
        charges = torch.zeros_like(positions[:, 0]).index_add(
            0, owners, transfers - on_bonds[0, :, 0]
        )
        on_atoms[0, :, 0] = charges.index_add(0, edges.senders[bonds], -transfers)

        def in_pyscf_order(coordinates: Tensor) -> Tensor:
            size = 4 if dipole_only else len(coordinates)
            matrix = sphere.to_pyscf[:size, :size].to(positions.dtype)
            return torch.tensordot(matrix, coordinates[:size], dims=1)

        sites = positions[owners] + SITE * vectors.flatten(0, 1)[bonds]
        return Correction(
            self.atom_basis(positions / Bohr, species, in_pyscf_order(on_atoms)),
            self.bond_basis(sites / Bohr, torch.zeros_like(owners), in_pyscf_order(on_bonds)),
            owners,
        )

    def _stretch(self, graph: Graph, vectors: Tensor) -> Tensor:
        """Each edge's length divided by the sum of its atoms' covalent radii, as a flat array."""
        radii = self.radii[graph.species]
        return (vectors.norm(dim=2) / (radii[:, None] + radii[graph.senders])).flatten()

    def _octupoles(self, features: Tensor, species: Tensor, edges: Edges, sphere: Sphere) -> Tensor:
        """Degree 3, read from products of features and from edges: [7, atoms, species * k]."""
        left, right = self.octupole_factors(features).chunk(2, dim=2)
        products = sphere.product(left, right, lmax=3)[9:]
        sent = self.octupole_sender(features[0])[edges.senders].view(*edges.radial.shape[:2], 4, 1)
        scalars = (sent * (edges.radial * edges.envelope)[:, :, None]).flatten(2)
        sums = (sphere.third_harmonics(edges.harmonics).mT @ scalars).transpose(0, 1)
        return self._own_columns(torch.cat([products, sums], dim=2) @ self.octupole_head, species)
