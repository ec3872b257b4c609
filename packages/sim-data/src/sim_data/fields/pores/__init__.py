"""Fluid in atomistic frameworks and oblique cells, simulated by grand-canonical Monte Carlo."""
