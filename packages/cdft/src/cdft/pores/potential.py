"""The potential of one gas in a solid, averaged as the solver needs it, and its closed pockets."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sim_data import Framework, Tabulated
from sim_data.fields import boltzmann_mean

from ..functionals.subvoxels import split
from .channels import in_channels

_SAMPLES = 4  # of the potential, along each side of a voxel
BARRIER = 15.0  # in T; a gas does not pass where its potential energy is higher
_BLOCKED = 1e4  # in T


@dataclass(frozen=True)
class PorePotential:
    """The two energies are (points, x, y, z), for the surroundings of each fine point."""

    energy: Tensor  # -T ln <exp(-V / T)>
    mean_energy: Tensor  # the Boltzmann-weighted mean of V
    pocket_share: np.ndarray  # (x, y, z): the part of each voxel's particles that is in a pocket
    solid: Framework | Tabulated  # what a simulation reads

    @classmethod
    def of(
        cls,
        framework: Framework,
        shape: tuple[int, ...],
        fine: tuple[int, ...],
        temperature: float,
        block_pockets: bool,
    ) -> Self:
        """For voxels of this ``shape``, whose fine points form a lattice of the shape ``fine``."""
        table, solid = framework.resolved_energies([_SAMPLES * n for n in shape], temperature), None
        is_open = table < BARRIER * temperature
        in_pocket = is_open & ~in_channels(is_open)
        if block_pockets and in_pocket.any():
            solid = Tabulated(framework.cell, np.where(in_pocket, np.inf, table))
            table[in_pocket], in_pocket = _BLOCKED * temperature, np.zeros_like(in_pocket)
        samples, closed = (split(torch.from_numpy(x), fine).numpy() for x in (table, in_pocket))
        average = partial(np.mean, axis=0, dtype=float)
        effective, factors = boltzmann_mean(samples, temperature, average, 0)
        energy, mean_energy, share = (
            split(torch.from_numpy(each), shape)
            for each in (
                effective,
                *(average(factors * x) / average(factors) for x in (samples, closed)),
            )
        )
        share = ((-energy / temperature).softmax(0) * share).sum(0)
        return cls(energy, mean_energy, share.numpy(), solid or framework)
