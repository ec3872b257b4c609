"""Grand-canonical Monte Carlo (GCMC) for the points that the functional cannot give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim_data import Framework
from sim_data.fields import MonteCarlo

from ..solver.minimiser import ConvergenceError

_PRECISION = 0.004  # the relative standard error of the loading at which a run ends
_WORST = 0.03  # a run that ends with more has no result
_BLOCKS = 12
_FIRST_MOVES, _MOST_MOVES = 400, 2**17  # per particle in the box, over all blocks
_FEWEST_PARTICLES = 100  # a box with fewer is run as long as if it had these
_TURNOVER = 10  # accepted insertions and deletions per particle


@dataclass(frozen=True)
class Point:
    """The fluid in one cell of a solid, in reduced units, from either method."""

    particles: float
    error: float  # the expected error of ``particles``
    differential_energy: float  # dU / dN
    density: np.ndarray
    method: str

    def pooled(self, other: "Point") -> "Point":
        """The mean of two independent simulations of one state."""
        error = max(math.hypot(self.error, other.error), abs(self.particles - other.particles))
        return Point(
            (self.particles + other.particles) / 2,
            error / 2,
            (self.differential_energy + other.differential_energy) / 2,
            (self.density + other.density) / 2,
            self.method,
        )


def simulate_branch(
    framework: Framework, shape: tuple[int, ...], temperature: float, mus: Sequence[float]
) -> list[Point | ConvergenceError]:
    """Settle at the first of ``mus``, then simulate each of the others from the state before it."""
    chain = MonteCarlo([framework], temperature, seed=int(mus[0] > mus[-1]))
    for _ in range(2):
        chain.settle(mus[0], _FIRST_MOVES * max(chain.count, _FEWEST_PARTICLES))
    return [_converged(chain, shape, mu) for mu in mus[1:]]


def _converged(chain: MonteCarlo, shape: tuple[int, ...], mu: float) -> Point | ConvergenceError:
    """Double the run until it is precise and no longer drifts."""
    chain.settle(mu, _FIRST_MOVES * max(chain.count, _FEWEST_PARTICLES))
    size, moves = max(chain.count, _FEWEST_PARTICLES), 4 * _FIRST_MOVES
    while True:
        chain.settle(mu, moves * size // 8)
        runs = [chain.run(moves * size // _BLOCKS, shape) for _ in range(_BLOCKS)]
        loadings = np.array([run.particles[0] for run in runs])
        mean, thirds = loadings.mean(), loadings.reshape(3, -1).mean(axis=1)
        error = max(loadings.std(ddof=1) / _BLOCKS**0.5, abs(thirds[-1] - thirds[0]) / 2)
        mixed = sum(run.exchanges for run in runs) >= _TURNOVER * chain.count
        if (error <= _PRECISION * mean and mixed) or moves >= _MOST_MOVES:
            break
        moves *= 4 if error > 2 * _PRECISION * mean or not mixed else 2
    if not 0 <= error < _WORST * mean:
        return ConvergenceError("the simulation did not settle")
    counts = np.concatenate([run.counts[:, 0] for run in runs])
    energies = np.concatenate([run.energies for run in runs])
    (variance, covariance), _ = np.cov(counts, energies)
    density = np.mean([run.density[0] for run in runs], axis=0)
    return Point(mean, error, covariance / variance if variance else np.nan, density, "simulation")
