"""The engines that move the particles: numba, OpenMM and torch."""
