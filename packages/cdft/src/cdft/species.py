"""The species axis. It is always there inside cdft, and a pure fluid's results drop it."""

from typing import Any, TypeVar

import numpy as np
import xarray as xr

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)


def per_species(values: Any, species: int, name: str) -> np.ndarray:
    """A user's number for each species as an array. A pure fluid's may be a bare number."""
    array = np.array(values, float, ndmin=1)
    if array.shape != (species,):
        wanted = f"one {name}" if species == 1 else f"a {name} for each species ({species})"
        raise ValueError(f"this model needs {wanted}, got {values}")
    return array


def number_or_array(values: np.ndarray) -> Any:
    """A value for each species as results show it: a float for a pure fluid, or else an array."""
    return values.item() if len(values) == 1 else values


def without_single_species(result: Labelled) -> Labelled:
    """Drop the species axis if it has only one entry."""
    return result.squeeze("species", drop=True) if result.sizes["species"] == 1 else result
