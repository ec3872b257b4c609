"""Long jobs: their identity, where their tasks run, and how they resume."""
