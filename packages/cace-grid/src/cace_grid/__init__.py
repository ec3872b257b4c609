"""Cartesian moments of periodic fields, and their invariants under the 48 cubic operations."""

from .correlation import correlate, correlate_adjoint, kernel_spectra
from .features import Features
from .invariants import Invariants, monomial_exponents
from .stencil import Stencil

__all__ = [
    "Features",
    "Invariants",
    "Stencil",
    "correlate",
    "correlate_adjoint",
    "kernel_spectra",
    "monomial_exponents",
]
