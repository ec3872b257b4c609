"""What follows from a functional: thermodynamics, structure, adsorption and forces."""
