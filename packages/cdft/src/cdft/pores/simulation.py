"""Grand-canonical Monte Carlo (GCMC) for the points that the functional cannot give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim_data import Fluid, Framework, Tabulated
from sim_data.fields import MonteCarlo

from ..solver.minimiser import ConvergenceError

_PRECISION = 0.005  # the relative standard error of the loading at which a run ends
_WORST = 0.03  # a run that ends with more has no result
_WORST_MINOR = 0.2  # the same for a species that is a small part of the loading
_FIRST_MOVES, _MOST_MOVES = 100, 2**17  # per particle in the box: in a block, and in all
_FEWEST_BLOCKS, _MORE_BLOCKS, _DISCARDED = 14, 7, 2
_FEWEST_PARTICLES = 100  # a box with fewer is run as long as if it had these
_TURNOVER = 10  # accepted insertions and deletions per particle


@dataclass(frozen=True)
class Point:
    """The fluid in one cell of a solid, in reduced units, from either method."""

    particles: np.ndarray  # (species,)
    error: np.ndarray  # the expected error of ``particles``
    differential_energy: float  # dU / dN
    density: np.ndarray  # (species, x, y, z)
    method: str

    def pooled(self, other: "Point") -> "Point":
        """The mean of two independent simulations of one state."""
        error = np.maximum(np.hypot(self.error, other.error), abs(self.particles - other.particles))
        return Point(
            (self.particles + other.particles) / 2,
            error / 2,
            (self.differential_energy + other.differential_energy) / 2,
            (self.density + other.density) / 2,
            self.method,
        )


class _Block(NamedTuple):
    """Means over one stretch of a run."""

    particles: np.ndarray
    density: np.ndarray
    products: np.ndarray  # of 1, N and U with each other
    turnover: np.ndarray  # the accepted insertions and deletions in a move

    @classmethod
    def sampled(cls, chain: MonteCarlo, moves: int, shape: tuple[int, ...]) -> "_Block":
        run = chain.run(moves, shape)
        rows = np.stack(np.broadcast_arrays(1.0, run.counts.sum(axis=1), run.energies))
        products = rows @ rows.T / len(run.energies)
        return cls(run.particles, run.density, products, np.array(run.exchanges / moves))

    @classmethod
    def mean(cls, blocks: Sequence["_Block"]) -> "_Block":
        return cls(*(np.mean(each, axis=0) for each in zip(*blocks, strict=True)))


def simulate_branch(
    solids: Sequence[Framework | Tabulated],
    fluid: Fluid,
    shape: tuple[int, ...],
    temperature: float,
    mus: np.ndarray,
) -> list[Point | ConvergenceError]:
    """Settle at the first row of ``mus``, then simulate each other from the state before it."""
    chain = MonteCarlo(solids, temperature, fluid, seed=int(mus[0, 0] > mus[-1, 0]))
    for _ in range(2):
        _settle(chain, mus[0])
    return [_converged(chain, shape, mu) for mu in mus[1:]]


def _settle(chain: MonteCarlo, mu: np.ndarray) -> None:
    chain.settle(mu, 4 * _FIRST_MOVES * max(chain.count, _FEWEST_PARTICLES))


def _converged(
    chain: MonteCarlo, shape: tuple[int, ...], mu: np.ndarray
) -> Point | ConvergenceError:
    """Lengthen the run until it is precise and no longer drifts. Its first part never counts."""
    _settle(chain, mu)
    size, moves = max(chain.count, _FEWEST_PARTICLES), _FIRST_MOVES
    blocks: list[_Block] = []
    while True:
        more = _MORE_BLOCKS if blocks else _FEWEST_BLOCKS
        blocks += [_Block.sampled(chain, moves * size, shape) for _ in range(more)]
        mean, error = _Block.mean(kept := blocks[_DISCARDED:]), _error(kept)
        scale = np.sqrt(mean.particles * mean.particles.sum())  # a minor species may be noisier
        is_precise = (error < np.minimum(_PRECISION * scale, _WORST * mean.particles)).all()
        is_mixed = mean.turnover * len(kept) * moves * size >= _TURNOVER * chain.count
        if (is_precise and is_mixed) or moves * len(blocks) >= _MOST_MOVES:
            break
        if len(blocks) == 2 * _FEWEST_BLOCKS:
            blocks = list(map(_Block.mean, zip(blocks[::2], blocks[1::2], strict=True)))
            moves *= 2
    if not (error < np.minimum(_WORST * scale, _WORST_MINOR * mean.particles)).all():
        return ConvergenceError("the simulation did not settle")
    variance, covariance = mean.products[1, 1:] - mean.products[0, 1] * mean.products[0, 1:]
    slope = covariance / variance if variance > 1e-9 else np.nan
    return Point(mean.particles, error, slope, mean.density, "simulation")


def _error(blocks: Sequence[_Block]) -> np.ndarray:
    """The standard error of each species' loading, or half its drift if that is larger."""
    loadings = np.array([block.particles for block in blocks])
    first, _, last = (each.mean(axis=0) for each in np.array_split(loadings, 3))
    return np.maximum(loadings.std(axis=0, ddof=1) / len(blocks) ** 0.5, abs(last - first) / 2)
