"""Molecular dynamics of many replicas at once."""
