"""Density fields of the Lennard-Jones fluid in external potentials, in reduced units."""
