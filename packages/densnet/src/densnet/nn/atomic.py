"""The paper's density: uncontracted Gaussians on atoms, whose exponents and scales may be learned.

    rho = sum over atoms and shells of beta A(alpha) r^l exp(-alpha r^2) (gamma . Y_l)

with alpha = alpha0 (1 + tanh(linear(scalars))) and beta = 1 + linear(scalars). `jkfit.json` holds
alpha0: the exponents of aug-cc-pVQZ-JKFIT (F. Weigend, Phys. Chem. Chem. Phys. 4, 4285, 2002).
"""

import json
from collections.abc import Sequence
from math import pi, sqrt
from pathlib import Path

import numpy as np
import torch
from ase.data import chemical_symbols
from ase.units import Bohr
from torch import Tensor, nn

import gto_basis

from .architecture import Architecture
from .density import Correction, DensityNetwork, Encoded
from .edges import Edges
from .graph import Graph
from .layers import Linear, degrees

_LMAX = 5
_UNIT = 0.01  # the L2 norm of a unit gamma
_STIFFNESS = 0.1  # slows the learning of alpha and beta, which each affect a whole shell
_SENT_SCALARS = 8


class AtomicDensity(DensityNetwork):
    """Predicts Gaussians up to l = 5 on atoms, and projects the charge of each whole molecule."""

    exponents: Tensor  # [species, shells]
    shell_degrees: Tensor  # [species, shells]; -1 pads
    present: Tensor  # [36, species, shells]: which harmonics each shell has
    start: Tensor  # [species, shells]: without free atoms, the s coefficients that fit them
    numbers: Tensor

    def __init__(self, elements: Sequence[int], sizes: Architecture) -> None:
        super().__init__(len(elements), sizes)
        self.delta, self.flexible = sizes.delta, sizes.basis == "flexible"
        exponents, shell_degrees = _shells(elements)
        species, shells = exponents.shape
        self.width = 2 * shells
        self.atom_head = Linear(sizes.channels, species * shells, gain=0.0)
        self.radial_head = nn.Parameter(torch.zeros(2, sizes.channels, species * shells))
        self.sender = nn.Linear(sizes.channels, _SENT_SCALARS)
        self.receiver = nn.Linear(sizes.channels, _SENT_SCALARS)
        self.edge_head = Linear(_SENT_SCALARS * sizes.radial, species * shells, _LMAX, gain=0.0)
        self.register_buffer("exponents", exponents)
        self.register_buffer("shell_degrees", shell_degrees)
        self.register_buffer("start", torch.zeros_like(exponents))
        self.register_buffer("present", degrees(_LMAX)[:, None, None] == shell_degrees, False)
        self.register_buffer("numbers", torch.tensor(elements), False)

    def fill(self, free_atoms: dict[int, gto_basis.FreeAtom]) -> None:
        """If the whole density is learned, start from s functions fitted to the free atoms."""
        if self.delta:
            return
        r = np.geomspace(1e-4, 12, 800)
        origin = torch.zeros(1, 3, dtype=torch.float64, device="cpu")
        for index, number in enumerate(sorted(free_atoms)):
            rho = gto_basis.Promolecule(free_atoms, [number], origin)(np.outer(r, [0, 0, 1]))
            exponents = self.exponents[index, self.shell_degrees[index] == 0].double()
            functions = _norm(exponents, 0 * exponents).numpy() * np.exp(
                -np.outer(r * r, exponents.numpy())
            )
            weights = r**1.5 * (rho.numpy() + 1e-4) ** -0.3
            fit = np.linalg.lstsq(functions * weights[:, None], rho.numpy() * weights)[0]
            self.start[index, : len(fit)] = torch.from_numpy(fit * sqrt(4 * pi))

    def parameters_on_atoms(self, features: Tensor, species: Tensor) -> Tensor:
        gamma = self.atom_head(features) * self.present[:9].flatten(1)[:, None]
        stretch, scale = self._radial(features)
        scalars = nn.functional.pad(stretch[None] / _STIFFNESS, (0, 0, 0, 0, 0, 8))
        parts = [each.unflatten(2, self.exponents.shape) for each in (gamma * scale, scalars)]
        return self._own_columns(torch.cat(parts, dim=3).flatten(2), species)

    def correction(self, batch: Encoded, dipole_only: bool) -> Correction:
        features, edges, sphere, graph, positions, bonds = batch
        species = graph.species
        gamma = torch.tensordot(sphere.to_pyscf[:9, :9], self.atom_head(features), dims=1)
        gamma = (
            gamma[:4] if dipole_only else torch.cat([gamma, self._high_degrees(features, edges)])
        )
        rows = self._own_columns(torch.cat([gamma, torch.stack(self._radial(features))]), species)
        rows = self.compact(rows).to(positions.dtype)
        gamma, (stretch, scale) = _UNIT * rows[:-2] * self.present[: len(gamma), species], rows[-2:]
        gamma = torch.cat([gamma[:1] + self.start[species], gamma[1:]]) * scale
        exponents = self.exponents[species] * (1 + stretch)
        norms = _norm(exponents, self.shell_degrees[species].clamp(min=0).to(exponents))
        if self.constrained:
            integrals = norms * (pi / exponents) ** 1.5 / sqrt(4 * pi) * self.present[0, species]
            gamma = torch.cat([self._project(gamma[0], integrals, graph)[None], gamma[1:]])
        centres, coefficients = positions / Bohr, (gamma * norms).permute(1, 2, 0)
        return Correction(
            gto_basis.Expansion(centres, exponents, coefficients),
            gto_basis.Expansion(centres[:0], exponents[:0], coefficients[:0]),
            bonds,
            0.0 if self.delta else self.numbers[species, None],
        )

    def _radial(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """alpha / alpha0 - 1 and beta, each [atoms, species * shells]."""
        stiffness = _STIFFNESS if self.flexible else 0.0
        stretch, scale = stiffness * features[0] @ self.radial_head
        return 0.999 * stretch.tanh(), 1 + scale  # the factor keeps alpha above 0

    def _high_degrees(self, features: Tensor, edges: Edges) -> Tensor:
        """Degrees 3 to 5, read from the edges in PySCF's order: [27, atoms, species * shells]."""
        sent = self.sender(features[0])[edges.senders].view(*edges.radial.shape[:2], -1)
        sent = sent * (1 + self.receiver(features[0]))[:, None]
        scalars = (sent[..., None] * (edges.radial * edges.envelope)[:, :, None]).flatten(2)
        harmonics = gto_basis.solid_harmonics(edges.harmonics[..., 1:4] / sqrt(3), _LMAX)
        return self.edge_head((harmonics.mT @ scalars).transpose(0, 1))[9:]

    def _project(self, coefficients: Tensor, integrals: Tensor, graph: Graph) -> Tensor:
        """Correct the s coefficients, so that each molecule has the right number of electrons.

        A deformation density is projected to zero charge, and a whole density is rescaled.
        """

        def total(values: Tensor) -> Tensor:
            return graph.sum(values.sum(dim=1, keepdim=True))[graph.molecule]

        charge = total(coefficients * integrals)
        if self.delta:
            return coefficients - integrals * charge / total(integrals * integrals)
        return coefficients * total(self.numbers[graph.species, None]) / charge


def _norm(exponents: Tensor, l: Tensor) -> Tensor:
    """A(alpha), which gives r^l exp(-alpha r^2) Y_lm an L2 norm of 1."""
    return (2 * (2 * exponents) ** (l + 1.5) / torch.lgamma(l + 1.5).exp()).sqrt()


def _shells(elements: Sequence[int]) -> tuple[Tensor, Tensor]:
    table = json.loads(Path(__file__).with_name("jkfit.json").read_bytes())
    symbols = [chemical_symbols[number] for number in elements]
    if missing := sorted(set(symbols) - set(table)):
        raise ValueError(f"the paper's basis covers {', '.join(table)}, but not {missing[0]}")
    rows = [[(a, l) for l, own in enumerate(table[symbol]) for a in own] for symbol in symbols]
    most = max(map(len, rows))
    shells = torch.tensor([row + [(1.0, -1)] * (most - len(row)) for row in rows])
    return shells[..., 0].contiguous(), shells[..., 1].long()
