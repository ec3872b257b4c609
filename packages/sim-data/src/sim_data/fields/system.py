"""The definition of one simulation: the fluid, its external potential and its state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from .pairs import LENNARD_JONES, Fluid, Pair
from .potentials import Potential

Value = TypeVar("Value")
MAX_VOLUME = 40.0**3
MAX_VOXELS = 2**24


@dataclass(frozen=True)
class FluidSystem:
    """The fluid in ``potential``, at either fixed ``particles`` or ``chemical_potential``.

    ``shape`` is the shape of the density histogram; a single voxel along an axis averages over that
    axis. A grand-canonical run begins with a full box, or with an empty one if ``start_empty``.
    Where liquid and vapour are both long-lived, the start decides which of them is sampled.

    A mixture needs a chemical potential for each species, and may have a potential for each.
    """

    potential: Potential | tuple[Potential, ...]
    shape: tuple[int, int, int]
    temperature: float
    particles: int | None = None
    chemical_potential: float | tuple[float, ...] | None = None
    start_empty: bool = False
    fluid: Fluid = LENNARD_JONES

    def __post_init__(self) -> None:
        lengths, species = self.lengths, self.fluid.species
        if [potential.lengths for potential in self.potentials] != [lengths] * species:
            raise ValueError(f"give one potential, or one for each of {species} species in one box")
        if (self.particles is None) == (self.chemical_potential is None):
            raise ValueError("give exactly one of particles and chemical_potential")
        check_temperature(self.temperature)
        if np.array(self.chemical_potential).size != species:
            raise ValueError(f"give one chemical potential for each of the {species} species")
        if self.chemical_potential is not None and not np.isfinite(self.chemical_potential).all():
            raise ValueError(
                f"the chemical potential must be finite, got {self.chemical_potential}"
            )
        if self.particles is not None and not 1 <= self.particles <= 1.2 * self.volume:
            raise ValueError(f"{self.particles} particles do not fit a volume of {self.volume:g}")
        if min(lengths) < 2 * (cutoff := self.fluid.cutoff):
            raise ValueError(f"each side must be at least twice the cutoff {cutoff}, got {lengths}")
        if self.volume > MAX_VOLUME:
            raise ValueError(f"the volume {self.volume:g} is past the limit of {MAX_VOLUME:g}")
        check_shape(self.shape)

    @property
    def potentials(self) -> tuple[Potential, ...]:
        """The external potential of each species."""
        if isinstance(self.potential, Potential):
            return (self.potential,) * self.fluid.species
        return tuple(self.potential)

    @property
    def lengths(self) -> tuple[float, float, float]:
        return self.potentials[0].lengths

    @property
    def volume(self) -> float:
        return math.prod(self.lengths)

    @property
    def timestep(self) -> float:
        """The time step of the molecular dynamics (MD)."""
        return md_timestep(self.fluid, self.temperature)


def md_timestep(fluid: Fluid, temperature: float) -> float:
    """Shorter for harder cores, and at high temperature so that a step covers the same distance."""
    softness = min(map(_softness, fluid.pairs)) / _softness(LENNARD_JONES.pairs[0])
    return 0.009 * min(softness, 1) / math.sqrt(max(temperature, 0.8))


def check_temperature(temperature: float) -> None:
    if not 0 < temperature < math.inf:
        raise ValueError(f"the temperature must be positive and finite, got {temperature}")


def check_shape(shape: Sequence[int]) -> None:
    if len(shape) != 3 or min(shape) < 1 or math.prod(shape) > MAX_VOXELS:
        raise ValueError(f"shape must be three counts, {MAX_VOXELS} in all at most: {shape}")


def one_or_tuple(values: Sequence[Value]) -> Value | tuple[Value, ...]:
    """A value for each species, in the form that `FluidSystem` shows: bare for a pure fluid."""
    return values[0] if len(values) == 1 else tuple(values)


@cache
def _softness(pair: Pair) -> float:
    """The distance over which the energy falls from 10 to 1."""
    r = np.linspace(0.4, pair.reach, 3000)
    return float(np.diff(np.interp([-10, -1], -np.minimum.accumulate(pair(r)), r))[0])
