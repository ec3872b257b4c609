"""The geometry of each atom's neighbours, computed once for all layers of both networks."""

from math import exp, pi
from typing import NamedTuple

import torch
from torch import Tensor

from .architecture import Architecture
from .sphere import Sphere

_SHORTEST = 0.6  # A
_DECAY = 2.0  # A


class Edges(NamedTuple):
    """Arrays over [atoms, neighbours]. Padding lies past the cutoff, where it has no effect."""

    senders: Tensor  # [atoms * neighbours]
    harmonics: Tensor  # [atoms, neighbours, 9]
    radial: Tensor  # [atoms, neighbours, radial]
    envelope: Tensor  # [atoms, neighbours, 1]
    filters: Tensor  # [atoms, 9 * radial, neighbours]: envelope x harmonics x radial


def expand_edges(vectors: Tensor, senders: Tensor, sphere: Sphere, sizes: Architecture) -> Edges:
    """Edge features from ``vectors`` [atoms, neighbours, 3], in A, from atoms to ``senders``."""
    lengths = vectors.square().sum(dim=-1, keepdim=True).sqrt()
    harmonics = sphere.harmonics(vectors / lengths)
    envelope = (1 - (lengths / sizes.cutoff).square()).clamp_min(0) ** 3
    # Cosines of a decaying distance resolve bonds finely and far neighbours coarsely.
    near, far = exp(-_SHORTEST / _DECAY), exp(-sizes.cutoff / _DECAY)
    phase = ((lengths / -_DECAY).exp() - far) * (pi / (near - far))
    orders = torch.arange(sizes.radial, dtype=vectors.dtype, device=vectors.device)
    radial = (phase * orders).cos() * (2.25 / (1.5 + orders))  # damped, to favour smooth fits
    filters = (harmonics[..., None] * (radial * envelope)[..., None, :]).flatten(2).mT
    return Edges(senders.flatten(), harmonics, radial, envelope, filters)
