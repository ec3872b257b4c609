"""The ``sim-data`` command, and the options that densnet and cdft share with it."""

from .parser import main

__all__ = ["main"]
