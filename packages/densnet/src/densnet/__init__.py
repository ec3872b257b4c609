"""Electron densities, forces and infrared spectra from equivariant networks."""
