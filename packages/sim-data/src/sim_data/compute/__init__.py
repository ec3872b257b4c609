"""Running torch code quickly: devices, threads, CUDA graphs and compiled code."""
