"""Cubic-group invariants of periodic fields."""
