"""Real gases in real solids."""
