"""Reading crystal structures, with their symmetry."""
