"""Tensors from whatever a caller passes: tensors, numpy arrays or lists."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def as_floats(values: Tensor | ArrayLike, like: Tensor | None = None) -> Tensor:
    """``values`` as a floating-point tensor.

    A floating-point tensor is returned unchanged, and an integer tensor becomes double precision.
    Arrays and lists take the device and precision of ``like``. Without ``like`` they become double
    precision, except that a single-precision array stays so.
    """
    if isinstance(values, Tensor):
        return values if values.is_floating_point() else values.double()
    array = np.asarray(values)
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    # Torch cannot share the memory of an array that is reversed or read-only.
    tensor = torch.from_numpy(np.require(array, dtype, ["C", "W", "E"]))
    return tensor if like is None else tensor.to(like)
