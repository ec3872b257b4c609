"""What to simulate."""

import math
from dataclasses import dataclass

from .potentials import Potential, TwelveSix

PAIR_POTENTIAL = TwelveSix()
CUTOFF = PAIR_POTENTIAL.cutoff
MAX_VOLUME = 40.0**3
MAX_VOXELS = 2**24


@dataclass(frozen=True)
class FluidSystem:
    """The fluid in ``potential``, at either fixed ``particles`` or ``chemical_potential``.

    ``shape`` is the histogram's; one voxel along an axis averages over it. A grand-canonical run
    begins with a full box, or with an empty one if ``start_empty``. Where liquid and vapour are
    both long-lived, that chooses between them.
    """

    potential: Potential
    shape: tuple[int, int, int]
    temperature: float
    particles: int | None = None
    chemical_potential: float | None = None
    start_empty: bool = False

    def __post_init__(self) -> None:
        lengths = self.potential.lengths
        if (self.particles is None) == (self.chemical_potential is None):
            raise ValueError("give exactly one of particles and chemical_potential")
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the temperature must be positive and finite, got {self.temperature}")
        if self.chemical_potential is not None and not math.isfinite(self.chemical_potential):
            raise ValueError(
                f"the chemical potential must be finite, got {self.chemical_potential}"
            )
        if self.particles is not None and not 1 <= self.particles <= 1.2 * self.volume:
            raise ValueError(f"{self.particles} particles do not fit a volume of {self.volume:g}")
        if min(lengths) < 2 * CUTOFF:
            raise ValueError(f"each side must be at least twice the cutoff {CUTOFF}, got {lengths}")
        if self.volume > MAX_VOLUME:
            raise ValueError(f"the volume {self.volume:g} is past the limit of {MAX_VOLUME:g}")
        if len(self.shape) != 3 or min(self.shape) < 1 or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(
                f"shape must be three counts, {MAX_VOXELS} in all at most: {self.shape}"
            )

    @property
    def volume(self) -> float:
        return math.prod(self.potential.lengths)

    @property
    def timestep(self) -> float:
        """Shorter when hot, so that a step covers the same distance."""
        return 0.009 / math.sqrt(max(self.temperature, 0.8))
