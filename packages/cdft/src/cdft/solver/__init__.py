"""Finding the equilibrium density in an external potential."""
