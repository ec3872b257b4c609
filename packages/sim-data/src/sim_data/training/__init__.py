"""What the trainers of densnet and cdft share: the optimiser, ranks and checkpoints."""
