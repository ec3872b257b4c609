"""Differentiable Gaussian expansions of electron densities, in atomic units."""

from .basis import Basis, Shell
from .expansion import Expansion
from .field import Field
from .free_atoms import FreeAtom, Promolecule
from .harmonics import e3nn_to_pyscf, solid_harmonics
from .orbitals import OrbitalDensity
from .quadrature import Quadrature, becke_quadrature

__all__ = [
    "Basis",
    "Expansion",
    "Field",
    "FreeAtom",
    "OrbitalDensity",
    "Promolecule",
    "Quadrature",
    "Shell",
    "becke_quadrature",
    "e3nn_to_pyscf",
    "solid_harmonics",
]
