"""Density fields of fluids in external potentials."""
