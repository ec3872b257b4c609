"""Differentiable Gaussian expansions of electron densities."""
