"""A self-consistent field (SCF) solver for pure GGA functionals, faster than PySCF's own."""
