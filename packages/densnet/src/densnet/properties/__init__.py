"""What follows from a model: vibrations, cube files and starting points for DFT."""
