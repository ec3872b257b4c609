"""DFT labels of molecules."""
