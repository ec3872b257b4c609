"""What normal modes mean: their motions, measured bands, thermochemistry and conformers."""
