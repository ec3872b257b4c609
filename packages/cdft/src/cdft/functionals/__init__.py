"""Excess free energies, each defined by its kernels and a function of the weighted densities."""
