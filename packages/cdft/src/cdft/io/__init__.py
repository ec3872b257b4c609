"""Reading and writing: models, potentials, crystal structures, densities and pictures."""
