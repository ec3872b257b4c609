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
    inverse = _inverse_free_volume(packing)
    isotropy = (1 - normal2 / (surface * surface + 1e-6)).clamp(min=0)
    pair = volume * surface * isotropy * inverse
    return surface * (torch.log(inverse) + pair * (3 + 1.5 * pair * isotropy))


def smooth_hard_sphere_energy(
    packing: Tensor, surface: Tensor, normal2: Tensor, volume: Tensor
) -> Tensor:
    """`hard_sphere_energy` for band-limited kernels, whose ripples can make ``surface`` negative.

    The third term has the same limits, but has no kink and is never negative.
    """
    inverse, square = _inverse_free_volume(packing), surface * surface
    pair, spacious = square - normal2, volume * inverse
    isotropic = spacious * pair / (square + 0.5 * normal2 + 1e-5)
    triple = (isotropic * square).square() * torch.rsqrt(square + 1e-5)
    return surface * torch.log(inverse) + 3 * spacious * pair + 1.5 * triple


def _inverse_free_volume(packing: Tensor) -> Tensor:
    """1 / (1 - packing), softened so that it stays finite."""
    free = 1 - packing
    return (1 + math.hypot(1, _SOFTNESS)) / (free + torch.sqrt(free * free + _SOFTNESS**2))
