"""Moments of periodic fields, and their invariants under rotations or the 48 cubic operations."""

from .correlation import correlate, correlate_adjoint, kernel_spectra
from .features import Features
from .invariants import Invariants, monomial_exponents
from .lattice import shift_spectra, unambiguous_modes, wavevectors
from .radial import RadialBasis
from .rotational import RotationalInvariants
from .spherical import SphericalMoments
from .stencil import Stencil

__all__ = [
    "Features",
    "Invariants",
    "RadialBasis",
    "RotationalInvariants",
    "SphericalMoments",
    "Stencil",
    "correlate",
    "correlate_adjoint",
    "kernel_spectra",
    "monomial_exponents",
    "shift_spectra",
    "unambiguous_modes",
    "wavevectors",
]
