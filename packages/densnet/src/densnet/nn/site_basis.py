"""The Gaussians that carry the learned density, and the coordinates that they are learned in.

Gaussians with neighbouring exponents overlap almost completely, so raw coefficients are badly
conditioned. The network predicts coordinates in an orthonormal basis instead. The inner product has
a weight that mimics the fractional error, and so is large where the density is low. The first s
coordinate is the site's charge, and all others carry no charge. Everything is in atomic units.
"""

from collections.abc import Callable, Mapping
from math import pi, sqrt

import numpy as np
import torch
from torch import Tensor, nn

import gto_basis

from .layers import degrees

ATOM_LMAX, BOND_LMAX = 3, 2
_UNIT = 0.01  # the weighted norm of a unit coordinate, which makes typical coordinates near 1
_RIDGE = 1e-3
_RADII = np.geomspace(1e-4, 15, 600)


class SiteBasis(nn.Module):
    """Turns coordinates on sites of several species into a `gto_basis.Expansion`."""

    exponents: Tensor  # [species, k]
    transform: Tensor  # [species, degrees, k, k]
    degrees: Tensor

    def __init__(self, species: int, k: int, lmax: int) -> None:
        super().__init__()
        self.register_buffer("exponents", torch.ones(species, k))
        self.register_buffer("transform", torch.zeros(species, lmax + 1, k, k))
        self.register_buffer("degrees", degrees(lmax), persistent=False)

    @property
    def free(self) -> Tensor:
        """A mask of the coordinates in use, except the charge: [components, 1, species * k]."""
        used = self.transform.any(dim=3).index_select(1, self.degrees)
        used[:, 0, 0] = False
        return used.transpose(0, 1).flatten(1)[:, None]

    def forward(self, centres: Tensor, species: Tensor, coordinates: Tensor) -> gto_basis.Expansion:
        """``coordinates`` is [components, sites, k], in PySCF's order."""
        transform = self.transform[:, self.degrees[: len(coordinates)]].to(centres.dtype)
        every_species = coordinates @ transform
        coefficients = every_species[
            species, :, torch.arange(species.shape[0], device=species.device)
        ]
        exponents = self.exponents[species].to(centres.dtype)
        expansion = gto_basis.Expansion(centres, exponents, coefficients.mT)
        # Rounding in the stored transform changes the charge. The widest Gaussian corrects that.
        leak = expansion.site_charges() - coordinates[0, :, 0] * _UNIT
        coefficients[:, 0, 0] -= leak * sqrt(4 * pi) * (exponents[:, 0] / pi) ** 1.5
        return expansion

    def fill(
        self, index: int, exponents: np.ndarray, density: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Set up one species' basis, for surroundings with about this radial ``density``."""
        weights = (density(_RADII) + 1e-3) ** -0.6 * _RADII**2 * np.gradient(_RADII)
        self.exponents[index] = self.exponents.new_tensor(exponents)
        for l in range(self.transform.shape[1]):
            used = exponents[exponents <= max(exponents[-1] / 4**l, 6.0)]  # cores are spherical
            block = _orthonormal(used, l, weights)
            self.transform[index, l, : len(used), : len(used)] = self.transform.new_tensor(block)


def fill_bases(
    atoms: SiteBasis,
    bonds: SiteBasis,
    free_atoms: Mapping[int, gto_basis.FreeAtom],
) -> None:
    """Even-tempered exponents: from the tail to the core on atoms, valence-sized on bonds."""
    for index, number in enumerate(sorted(free_atoms)):
        atom = gto_basis.Promolecule(free_atoms, [number], torch.zeros(1, 3, device="cpu").double())
        atoms.fill(
            index,
            np.geomspace(0.08, 12 * number**2 + 30, atoms.exponents.shape[1]),
            lambda r, atom=atom: atom(np.outer(r, [0, 0, 1])).numpy(),  # type: ignore[misc]
        )
    exponents = np.geomspace(0.35, 5.6, bonds.exponents.shape[1])
    bonds.fill(0, exponents, lambda r: 0.3 * np.exp(-r))


def _orthonormal(exponents: np.ndarray, l: int, weights: np.ndarray) -> np.ndarray:
    """Rows of coefficients whose functions are nearly orthogonal, each of norm _UNIT."""
    functions = _RADII**l * np.exp(-np.outer(exponents, _RADII**2))
    overlap = functions * weights @ functions.T
    scale = overlap.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(overlap * np.outer(scale, scale))
    rows = _UNIT * (vectors / np.sqrt(values + _RIDGE)) @ vectors.T * scale
    if l == 0:
        charges = rows @ (pi / exponents) ** 1.5 / sqrt(4 * pi)
        rows = np.linalg.svd(charges[None])[2] @ rows
        rows[0] *= _UNIT / (rows[0] @ (pi / exponents) ** 1.5 / sqrt(4 * pi))
    return rows
