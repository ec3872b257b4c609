"""Grand-canonical Monte Carlo (GCMC) in a periodic solid, in any cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..pairs import LENNARD_JONES, Fluid
from .solids import Framework, Tabulated, cell_widths

Solid = Framework | Tabulated
TABLE_SPACING = 0.08
MAX_BOX_VOLUME = 40.0**3
_MAX_DENSITY = 2.0
_FLOOR = 8.0  # in T below a table's lowest value; see `moves.Box.roots`
_SITE_SPACING = 0.15
_DRAWS_PER_SITE = 8
_ACCEPTANCE = 0.35  # the share of displacements that the step is tuned to accept
_LEAST_STRIDE = 16


@dataclass(frozen=True)
class Run:
    """What one stretch of Monte Carlo measured, for one cell of the solid."""

    density: np.ndarray  # (species, x, y, z): voxel means
    counts: np.ndarray  # (frames, species): the particles in the whole box
    energies: np.ndarray  # (frames,): their potential energy
    cells: int  # in the box
    exchanges: int  # accepted insertions and deletions

    @property
    def particles(self) -> np.ndarray:
        """The mean number of each species in one cell."""
        return self.counts.mean(axis=0) / self.cells


class MonteCarlo:
    """A Markov chain of the ``fluid`` in a solid, which begins empty.

    ``solids`` holds the potential of each species, all in one cell. The box is the fewest cells
    that are twice the fluid's cutoff wide. Insertions are tried mostly where the potential is low,
    and the acceptance rule removes that bias exactly.
    """

    def __init__(
        self,
        solids: Sequence[Solid],
        temperature: float,
        fluid: Fluid = LENNARD_JONES,
        seed: int = 0,
    ) -> None:
        from ..engines.moves import LANES, TURN, pair_tables
        from . import moves

        cell = solids[0].cell
        repeats = np.ceil(2 * fluid.cutoff / cell_widths(cell) - 1e-9).astype(np.int64)
        self.cells, self.cell_volume = int(repeats.prod()), abs(float(np.linalg.det(cell)))
        if (volume := self.cells * self.cell_volume) > MAX_BOX_VOLUME:
            raise ValueError(f"a box of volume {volume:g} is past the limit of {MAX_BOX_VOLUME:g}")
        tables = np.array(list(map(energy_table, solids)))
        floors = tables.min(axis=(1, 2, 3)) - np.float32(_FLOOR * temperature)
        roots = 1 / np.sqrt(np.sqrt(np.sqrt(tables - floors[:, None, None, None])))
        vectors = repeats[:, None] * cell
        pairs = np.ascontiguousarray(pair_tables(fluid)[fluid.pair_index][..., 0])
        self.box = moves.Box(
            (np.linalg.cholesky(vectors @ vectors.T)[np.tril_indices(3)] / TURN).astype("f"),
            repeats,
            np.pad(roots, [(0, 0)] + [(moves.PADDING,) * 2] * 3, "wrap"),
            floors.astype(float),
            pairs[:0] if fluid == LENNARD_JONES else pairs,
            fluid.cutoff,
            float(temperature),
            max((solid.rotations for solid in solids), key=lambda group: -len(group)),
        )
        self._site_energies = _lowest_in_blocks(tables, np.linalg.norm(cell, axis=1))
        size = int(_MAX_DENSITY * volume) + LANES + 1
        self._particles = np.zeros((3, size), np.int32), np.zeros(size, np.int32), np.zeros(size)
        self.count, self.energy, self.step = 0, 0.0, 0.2
        self.rng = np.random.default_rng(seed)

    def settle(self, chemical_potential: Any, moves: int) -> None:
        """Switch to this chemical potential, and equilibrate while tuning the displacements."""
        self._reservoir = self._reservoir_at(np.array(chemical_potential, float, ndmin=1))
        for _ in range(8):
            self._stride = max(self.count, _LEAST_STRIDE)
            accepted = self._walk(moves // 8, (1, 1, 1))[1]
            self.step = min(max(self.step * (0.5 + 0.5 * accepted / _ACCEPTANCE), 0.02), 1.0)

    def run(self, moves: int, shape: Sequence[int] = (1, 1, 1)) -> Run:
        """Measure over about this many ``moves``, at the chemical potential of `settle`."""
        return self._walk(moves, shape)[0]

    def _walk(self, count: int, shape: Sequence[int]) -> tuple[Run, float]:
        from .moves import walk

        species = len(self._site_energies)
        trace = np.zeros((max(count // self._stride, 1), species + 1))
        histogram = np.zeros((species, *shape), np.int64)
        state = *self._particles, self.count, self.energy, self.step, self._stride
        self.count, self.energy, exchanges, accepted = walk(
            self.box, self._reservoir, *state, trace, histogram, self.rng
        )
        density = histogram * (math.prod(shape) / len(trace) / self.cells / self.cell_volume)
        return Run(density, trace[:, :-1], trace[:, -1], self.cells, exchanges), accepted

    def _reservoir_at(self, mus: np.ndarray) -> Any:
        """Try each site as often as an ideal gas would fill it, up to a liquid's density."""
        from .moves import WALL, Reservoir

        temperature, energies = self.box.temperature, self._site_energies
        count, draws = energies[0].size, _DRAWS_PER_SITE * energies[0].size
        sites, levels = [], []
        for mu, own in zip(mus, energies, strict=True):
            lowest = own.min()
            weights = np.exp(np.minimum(max(mu, lowest + temperature) - own, 0) / temperature)
            ends = np.round(weights.cumsum(dtype=float) * (draws / weights.sum(dtype=float)))
            tries = np.diff(ends.astype(int), prepend=0)
            sites.append(np.repeat(np.arange(count, dtype=np.int32), tries))
            volume = len(mus) * self.cells * self.cell_volume * _DRAWS_PER_SITE / tries.clip(1)
            level = np.where(tries, mu + temperature * np.log(volume), WALL)
            levels.append(level.reshape(own.shape))
        return Reservoir(np.array(sites), np.array(levels))


def energy_table(solid: Solid) -> np.ndarray:
    """A solid's potential at voxel centres that are close enough to interpolate between."""
    if isinstance(solid, Tabulated):
        return solid.values
    counts = np.ceil(np.linalg.norm(solid.cell, axis=1) / (2 * TABLE_SPACING)).astype(int)
    return solid.energies(2 * counts)


def _lowest_in_blocks(tables: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The lowest energy near each insertion site, as (species, x, y, z)."""
    for axis, length in enumerate(lengths, 1):
        size = tables.shape[axis]
        count = min(math.ceil(length / _SITE_SPACING), size)
        tables = np.minimum.reduceat(tables, np.arange(count) * size // count, axis)
    return tables
