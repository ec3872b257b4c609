"""Excess free energies: each is a set of kernels, and a local function of what they measure."""
