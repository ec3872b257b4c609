"""Speed only: threads and compiled code around the functionals, which know nothing of either."""
