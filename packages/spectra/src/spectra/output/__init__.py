"""Results as files, text tables and pictures."""
