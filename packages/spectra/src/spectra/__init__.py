"""Infrared spectra from molecular dynamics."""
