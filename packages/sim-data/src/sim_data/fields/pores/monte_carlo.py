"""Grand-canonical Monte Carlo (GCMC) in a periodic solid, in any cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..pairs import LENNARD_JONES, Fluid
from ..system import MAX_VOLUME, check_shape, check_temperature
from .solids import MAX_TABLE_POINTS, Solid, Tabulated, cell_widths, shared_rotations
from .tables import (
    check_smooth,
    energy_table,
    roots_and_floor,
    site_energies,
    spline_coefficients,
    table_shape,
)

_THINNEST = 0.01  # the least width of a cell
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


def box_repeats(solids: Sequence[Solid], fluid: Fluid) -> np.ndarray:
    """The number of cells along each side of the box, after checking that it can be simulated."""
    cells = [solid.cell for solid in solids]
    if len(cells) != fluid.species or not np.allclose(cells, cells[0]):
        raise ValueError(f"give a solid for each of the {fluid.species} species, all in one cell")
    widths = cell_widths(cells[0])
    if widths.min() < _THINNEST:
        raise ValueError(
            f"a cell must be at least {_THINNEST} wide, in units of sigma, got {widths.min():g}"
        )
    # However short the range of the pairs, a dense fluid is correlated over a few diameters.
    repeats = np.ceil(2 * max(fluid.cutoff, LENNARD_JONES.cutoff) / widths - 1e-9).clip(1)
    advice = "give the smallest and least skewed cell of the solid, in units of sigma"
    if (volume := repeats.prod() * abs(np.linalg.det(cells[0]))) > MAX_VOLUME * (1 + 1e-9):
        raise ValueError(
            f"a box of volume {volume:g} is past the limit of {MAX_VOLUME:g}: {advice}"
        )
    points = len(solids) * math.prod(map(max, zip(*map(table_shape, solids), strict=True)))
    if points > MAX_TABLE_POINTS:
        raise ValueError(
            f"tables of {points:,} energies are past the limit of {MAX_TABLE_POINTS:,}: {advice}"
        )
    return repeats.astype(np.int64)


def checked_chemical_potentials(chemical_potential: Any, species: int) -> np.ndarray:
    mus = np.array(chemical_potential, float, ndmin=1)
    if mus.shape != (species,) or not np.isfinite(mus).all():
        raise ValueError(
            f"give a finite chemical potential for each of the {species} species, "
            f"got {chemical_potential}"
        )
    return mus


class MonteCarlo:
    """A Markov chain of the ``fluid`` in a solid, which begins empty.

    ``solids`` holds the potential of each species, all in one cell. The box is the fewest cells
    that are twice the fluid's cutoff wide, and at least 5. Insertions are tried mostly where the
    potential is low, and the acceptance rule removes that bias exactly. A box that fills far past a
    liquid's density raises `SampleRejected`.
    """

    def __init__(
        self,
        solids: Sequence[Solid],
        temperature: float,
        fluid: Fluid = LENNARD_JONES,
        seed: int = 0,
    ) -> None:
        from ..engines.moves import LANES, TURN, pair_tables
        from ..engines.particles import MAX_DENSITY
        from .moves import PADDING, Box

        check_temperature(temperature)
        repeats, cell = box_repeats(solids, fluid), solids[0].cell
        self.cells, self.cell_volume = int(repeats.prod()), abs(float(np.linalg.det(cell)))
        vectors = repeats[:, None] * cell
        self.vectors = np.linalg.cholesky(vectors @ vectors.T)  # the box, turned to be triangular
        tables = {solid: energy_table(solid, temperature) for solid in dict.fromkeys(solids)}
        shapes = np.array([tables[solid].shape for solid in solids], np.int64)
        padded = np.zeros((len(solids), *(shapes.max(axis=0) + 2 * PADDING)), np.float32)
        floors = np.zeros(len(solids))
        for species, solid in enumerate(solids):
            roots, floors[species] = roots_and_floor(tables[solid], temperature)
            if isinstance(solid, Tabulated):
                check_smooth(roots, temperature)
            roots = np.pad(spline_coefficients(roots), PADDING, "wrap")
            padded[species][tuple(map(slice, roots.shape))] = roots
        pairs = np.ascontiguousarray(pair_tables(fluid)[fluid.pair_index][..., 0])
        self.box = Box(
            (self.vectors[np.tril_indices(3)] / TURN).astype(np.float32),
            repeats,
            padded,
            shapes,
            floors,
            pairs[:0] if fluid == LENNARD_JONES else pairs,
            fluid.cutoff,
            float(temperature),
            shared_rotations(solids),
        )
        self._site_energies = site_energies([tables[solid] for solid in solids], cell)
        self._capacity = int(MAX_DENSITY * self.cells * self.cell_volume)
        size = self._capacity + LANES
        self._particles = np.zeros((3, size), np.int32), np.zeros(size, np.int32), np.zeros(size)
        self._reservoir: Any = None
        self.count, self.energy, self.step = 0, 0.0, 0.2
        self.rng = np.random.default_rng(seed)

    def settle(self, chemical_potential: Any, moves: int) -> None:
        """Switch to this chemical potential, and equilibrate while tuning the displacements."""
        mus = checked_chemical_potentials(chemical_potential, len(self._site_energies))
        self._reservoir = self._reservoir_at(mus)
        for _ in range(8):
            self._tune(int(moves) // 8)

    def run(self, moves: int, shape: Sequence[int] = (1, 1, 1)) -> Run:
        """Measure over about this many ``moves``, at the chemical potential of `settle`."""
        if self._reservoir is None:
            raise ValueError("call `settle` with a chemical potential before `run`")
        check_shape(shape)
        histogram = np.zeros((len(self._site_energies), *shape), np.int64)
        trace, exchanges = self._sample(int(moves), histogram)
        density = histogram * (math.prod(shape) / len(trace) / self.cells / self.cell_volume)
        return Run(density, trace[:, :-1], trace[:, -1], self.cells, exchanges)

    def _tune(self, moves: int) -> None:
        """Equilibrate, and adapt the moves. During a measurement that would bias the result."""
        self._stride = max(self.count, _LEAST_STRIDE)
        unused = np.zeros((len(self._site_energies), 1, 1, 1), np.int64)
        accepted = self._walk(self.step, self._empty_trace(moves), unused)[1]
        self.step = min(max(self.step * (0.5 + 0.5 * accepted / _ACCEPTANCE), 0.02), 1.0)

    def _sample(self, moves: int, histogram: np.ndarray) -> tuple[np.ndarray, int]:
        """Add to the ``histogram``. Returns each frame's counts and energy, and the exchanges."""
        trace = self._empty_trace(moves)
        return trace, self._walk(self.step, trace, histogram)[0]

    def _empty_trace(self, moves: int) -> np.ndarray:
        return np.zeros((max(moves // self._stride, 1), len(self._site_energies) + 1))

    def _walk(self, step: float, trace: np.ndarray, histogram: np.ndarray) -> tuple[int, float]:
        from ..engines.particles import check_room
        from .moves import walk

        state = *self._particles, self.count, self.energy, step, self._stride, self._capacity
        self.count, self.energy, exchanges, accepted = walk(
            self.box, self._reservoir, *state, trace, histogram, self.rng
        )
        check_room(self.count, self._capacity)
        return exchanges, accepted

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
