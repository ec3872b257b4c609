"""Finding and fitting the bands of a spectrum, with their standard errors."""
