"""Converting arrays and torch tensors to the form in which they are stored."""

from typing import Any

import numpy as np


def to_numpy(array: Any) -> np.ndarray:
    """A C-contiguous NumPy array from any array, or from a torch tensor on any device."""
    return np.asarray(array.numpy(force=True) if hasattr(array, "detach") else array, order="C")
