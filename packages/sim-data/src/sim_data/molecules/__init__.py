"""Molecular geometries: reading, checking, building and sampling them."""
