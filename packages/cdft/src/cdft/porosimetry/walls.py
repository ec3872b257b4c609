"""The walls of model pores: smooth sheets of Lennard-Jones atoms, flat or rolled into cylinders."""

import math
from dataclasses import dataclass

import numpy as np

from ..pores.gases import Gas

SHAPES = {"slit": 1, "cylinder": 2}  # the number of directions in which each confines the fluid
_SHEETS = 40
_SHEET_DEPTH = 1.2 * math.pi  # of the well of one flat sheet, of unit strength
_WELL_WIDTH = 0.25  # of a patch's Gaussian well, in sigma, so that it misses the second layer
_RANGES = {
    "sigma": (2, 5, "A"),
    "epsilon": (5, 500, "K"),
    "density": (0.01, 1, "atoms per A^2"),
    "spacing": (1, 10, "A"),
}


@dataclass(frozen=True)
class Wall:
    """The wall of a "slit" or a "cylinder": a stack of sheets, which are ``spacing`` A apart.

    A sheet has ``density`` atoms per A^2, whose ``sigma`` (A) and ``epsilon`` (K) are combined with
    the gas's by the Lorentz-Berthelot rules. A pore's width is the distance between the centres of
    opposite surface atoms, minus ``sigma``. A heterogeneous surface has several ``patches``. Each
    is a share of the area, and the depth of a further well for the first adsorbed layer, relative
    to the well of one flat sheet.
    """

    name: str
    shape: str
    sigma: float
    epsilon: float
    density: float
    spacing: float
    patches: tuple[tuple[float, float], ...] = ((1.0, 0.0),)

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise ValueError(f"the shape must be {' or '.join(SHAPES)}, got {self.shape!r}")
        for name, (low, high, unit) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ValueError(f"a wall's {name} must be {low} to {high} {unit}, got {value:g}")
        usable = all(share > 0 and -0.5 <= depth <= 5 for share, depth in self.patches)
        total = sum(share for share, _ in self.patches)
        if not (usable and len(self.patches) <= 8 and abs(total - 1) < 1e-3):
            raise ValueError(
                "a wall needs 1 to 8 patches, with positive shares that add up to 1 and depths of "
                f"-0.5 to 5, got {self.patches}"
            )

    def pore(self, gas: Gas, width: float, depth: float = 0.0) -> "Pore":
        """The pore of this ``width`` in nm, lined with the patch of this ``depth``."""
        sigma = (self.sigma + gas.sigma) / 2
        strength = self.density * sigma**2 * math.sqrt(self.epsilon / gas.epsilon)
        lengths = 5 * width, 5 * width + self.sigma / 2, sigma, self.spacing
        return Pore(SHAPES[self.shape], strength, depth, *(each / gas.sigma for each in lengths))


@dataclass(frozen=True)
class Pore:
    """One pore, in the gas's reduced units. Amounts are per area of a slit or length of a tube."""

    dimensions: int
    strength: float  # a sheet's density times epsilon sigma^2, for its atoms with the gas
    depth: float  # of the patch
    inner_radius: float  # half the width
    radius: float  # from the middle to the centres of the surface atoms
    sigma: float
    spacing: float

    @property
    def volume(self) -> float:
        return 2 * self.inner_radius if self.dimensions == 1 else math.pi * self.inner_radius**2

    def potential(self, r: np.ndarray) -> np.ndarray:
        """The energy of a particle at the distances ``r`` from the middle; inf in the wall."""
        from scipy.special import hyp2f1

        energy, inside = np.full(r.shape, np.inf), abs(r) < self.radius - 0.3 * self.sigma
        sheets, x = self.radius + self.spacing * np.arange(_SHEETS)[:, None], r[inside]
        if self.dimensions == 1:
            near = self.sigma / np.concatenate([sheets - x, sheets + x])
            terms = 2 * math.pi * (0.4 * near**10 - near**4)
        else:
            near, square = self.sigma * sheets / (sheets**2 - x**2), (x / sheets) ** 2
            repulsion = 63 / 32 * near**10 * hyp2f1(-4.5, -4.5, 1, square)
            terms = math.pi**2 * (repulsion - 3 * near**4 * hyp2f1(-1.5, -1.5, 1, square))
        offsets = (self.radius - self.sigma + np.stack([x, -x])) / (_WELL_WIDTH * self.sigma)
        well = self.depth * _SHEET_DEPTH * np.exp(-0.5 * offsets**2).sum(0)
        energy[inside] = self.strength * (terms.sum(0) - well)
        return energy


# recipes/porosimetry/walls.py fits the patches, and silica's epsilon, to the standard isotherms of
# nitrogen on non-porous solids.
#
# Graphite's atoms have 28 K beside the full Lennard-Jones potential. Truncating that potential
# lowers its critical temperature from 1.312 to 1.078, so the gases' epsilons here are larger by
# that ratio. Carbon's is smaller by as much, which leaves their attraction as it was.
_CARBON = Wall(
    "carbon", "slit", 3.4, 23.0, 0.382, 3.35, ((0.504, -0.14), (0.355, 0.12), (0.141, 0.37))
)
_PATCHES = (0.181, 0.58), (0.293, 1.14), (0.174, 1.7), (0.173, 2.25), (0.085, 2.81), (0.094, 3.37)
_SILICA = Wall("silica", "cylinder", 2.76, 25.0, 0.153, 3.0, _PATCHES)  # its atoms are the oxygens
WALLS = {f"{wall.name}-{wall.shape}": wall for wall in (_CARBON, _SILICA)}


def find_wall(name: str) -> Wall:
    if name not in WALLS:
        raise ValueError(f"the wall must be {' or '.join(WALLS)}, got {name!r}")
    return WALLS[name]
