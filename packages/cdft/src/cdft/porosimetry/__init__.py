"""Pore-size distributions from measured isotherms, and the kernels that they are fitted with."""
