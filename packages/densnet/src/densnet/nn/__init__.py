"""The two networks. Features are [9, atoms, channels]: e3nn's 0e + 1o + 2e, component first."""
