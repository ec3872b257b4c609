"""Properties computed with a model: vibrations, cube files and initial guesses for DFT."""
