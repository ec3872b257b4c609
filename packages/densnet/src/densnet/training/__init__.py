"""Two-stage training: first the density network, then the energy network on top of it."""
