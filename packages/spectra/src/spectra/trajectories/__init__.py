"""From a trajectory to a spectrum: infrared absorption and the density of states."""
