"""The free energy of hard spheres, by fundamental measure theory."""

import math

import torch
from torch import Tensor

_SOFTNESS = 0.1
VIRIAL = 3 + 1 / math.hypot(1, _SOFTNESS)  # B2 / volume, which would be 4 without the softening


def hard_sphere_energy(packing: Tensor, surface: Tensor, normal2: Tensor, volume: Tensor) -> Tensor:
    """Rosenfeld's phi with the factor (1 - xi^2)^3, which stays bounded in narrow cavities.

    ``surface`` is the density averaged over a sphere's surface, ``normal2`` the square of that
    average taken with the normal vector, and ``volume`` the sphere's volume. Past a ``packing``
    fraction of 1, which a coarse grid can reach, the energy rises steeply instead of diverging.
    """
    free = 1 - packing
    # 1 / (1 - packing), softened so that it stays finite
    inverse_free_volume = (1 + math.hypot(1, _SOFTNESS)) / (
        free + torch.sqrt(free * free + _SOFTNESS**2)
    )
    isotropy = (1 - normal2 / (surface * surface + 1e-6)).clamp(min=0)
    pair = volume * surface * isotropy * inverse_free_volume
    return surface * (torch.log(inverse_free_volume) + pair * (3 + 1.5 * pair * isotropy))
