"""Fitting a functional to simulated density fields."""
