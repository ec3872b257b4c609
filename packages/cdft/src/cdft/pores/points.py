"""An isotherm's points in a framework: from the functional where it is sure, else simulated."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from sim_data import Framework
from sim_data.fields import boltzmann_mean
from sim_data.jobs import spread

from ..acceleration.threaded import CORES, FastGridFunctional
from ..functionals.base import Functional
from ..functionals.subvoxels import split, subdivision
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..properties.adsorption import BRANCHES, Outcome, branches
from ..properties.bulk import Isotherm
from ..properties.failures import Failure, attempt
from ..solver.landscape import Landscape
from ..solver.solution import Solution
from .heats import linear_response
from .simulation import Point, simulate_branch

_SAMPLES = 4  # of the potential, along each side of a voxel
_TOLERANCE = 2e-3
_LEAST_SUSCEPTIBILITY = 0.04  # even a full pore's loading is this sensitive to the model's error
_FULL = -2.9  # a chemical potential at which the bulk has condensed
_RARE, _BOX_VOLUME = 0.004, 200.0  # a simulation needs more particles than this in such a box
_SAME = 0.01  # two simulated loadings within this fraction are one state
TRUSTED = 0.01  # the highest expected relative error of a loading from the functional


class Adsorbent:
    """A ``framework`` on a ``grid``, at one temperature."""

    def __init__(
        self, fluid: Functional, framework: Framework, grid: Grid, temperature: float
    ) -> None:
        self.fluid, self.framework, self.grid, self.temperature = (
            fluid,
            framework,
            grid,
            temperature,
        )
        fine = grid.refined(subdivision(grid.shape)).shape if fluid.band else grid.shape
        table = torch.from_numpy(framework.energies([_SAMPLES * n for n in grid.shape]))
        samples, average = split(table, fine).numpy(), partial(np.mean, axis=0, dtype=float)
        effective, factors = boltzmann_mean(samples, temperature, average, 0)
        # Around each fine point: -T ln <exp(-V / T)>, and the Boltzmann-weighted mean of V.
        energy, self.mean_energy = (
            split(torch.from_numpy(each), grid.shape)[None]
            for each in (effective, (factors * samples).sum(axis=0) / factors.sum(axis=0))
        )
        self.landscape = Landscape(grid, energy, temperature, grid.shape)

    def henry_limit(self) -> tuple[float, float]:
        """The integral of exp(-V / T) over the cell, and the mean V of one particle."""
        energy = self.landscape.energy
        factors = torch.exp((energy.min() - energy) / self.temperature)
        volume = self.grid.volume * factors.mean() * torch.exp(-energy.min() / self.temperature)
        return float(volume), float((factors * self.mean_energy).sum() / factors.sum())

    def isotherm(
        self,
        levels: Sequence[np.ndarray | Failure],
        executor: Executor | None,
        trusted: float | None,
    ) -> tuple[list[Point | Failure], list[np.ndarray]]:
        """The points of all `BRANCHES`, one branch after another, and the transitions.

        ``levels`` holds each point's chemical potential, in rising order, or why it has none. A
        point is simulated unless its expected relative error is below ``trusted``, or that is None.
        """
        request = self.fluid, self.landscape, levels, executor, _TOLERANCE
        unasked: list[Outcome] = [
            mu if isinstance(mu, Failure) else OutOfRangeError() for mu in levels
        ]
        states, transitions = branches(*request) if trusted != 0 else (unasked * len(BRANCHES), [])
        table = np.array(self._estimates(states), object).reshape(len(BRANCHES), -1)
        doubted = {}
        for row, mu in enumerate(levels):
            if trusted is None or isinstance(mu, Failure) or _are_sure(table[:, row], trusted):
                continue
            if ideal := self._ideal_gas(float(mu[0])):
                table[:, row] = [ideal] * len(BRANCHES)
            else:
                doubted[row] = float(mu[0])
        if doubted:
            self._simulate(table, list(doubted), list(doubted.values()), executor)
        return table.ravel().tolist(), transitions

    def _ideal_gas(self, mu: float) -> Point | None:
        """The functional's exact limit, if particles are too rare to meet or to be simulated."""
        fine = torch.exp((mu - self.landscape.energy[0]) / self.temperature)
        count = float(fine.mean()) * self.grid.volume
        if not (crowding := count * max(_BOX_VOLUME / self.grid.volume, 1)) < _RARE:
            return None
        return Point(
            count, crowding * count, self.henry_limit()[1], fine.mean(0).numpy(), "functional"
        )

    def _estimates(self, states: Sequence[Outcome]) -> list[Point | Failure]:
        """The point of each of the ``states``. One that branches share is worked out once."""
        model = FastGridFunctional(self.fluid, self.grid, self.temperature)
        found: dict[int, Point | Failure] = {id(s): s for s in states if isinstance(s, Failure)}
        size = len(states) // len(BRANCHES)
        for start in range(0, len(states), size):
            solved = [each for each in states[start : start + size] if isinstance(each, Solution)]
            for state in solved:
                if id(state) not in found:
                    found[id(state)] = attempt(self._point, model, state, solved)
        return [found[id(state)] for state in states]

    def _point(self, model: FastGridFunctional, state: Solution, branch: list[Solution]) -> Point:
        request = model, self.landscape, state, self.mean_energy, branch
        susceptibility, slope = linear_response(*request)
        error = state.uncertainty * (abs(susceptibility) + _LEAST_SUSCEPTIBILITY)
        density, count = state.density[0].numpy(force=True), float(state.particles[0])
        return Point(count, error * count, slope, density, "functional")

    def _simulate(
        self, table: np.ndarray, rows: list[int], mus: list[float], executor: Executor | None
    ) -> None:
        """Replace these ``rows`` of the ``table`` (branches, points) with simulated points."""
        paths = [[mus[0], *mus]]
        if Isotherm(self.fluid, self.temperature).is_soft:  # there may be hysteresis
            paths.append([max(mus[-1], _FULL), *mus[::-1]])
        follow = partial(simulate_branch, self.framework, self.grid.shape, self.temperature)
        with CORES.confined():
            runs = spread(follow, paths, executor) if executor else CORES.map(follow, paths)
        down = runs[1][::-1] if len(runs) > 1 else runs[0]
        for row, rising, falling in zip(rows, runs[0], down, strict=True):
            table[:, row] = _reconciled(rising, falling, *table[:, row])


def _are_sure(points: Iterable[Point | Failure], trusted: float) -> bool:
    """Whether every branch has a result that is good enough. A NaN error is a model without one."""
    return all(isinstance(p, Point) and not p.error > trusted * p.particles for p in points)


def _reconciled(
    rising: Point | Failure, falling: Point | Failure, *estimates: Point | Failure
) -> list[Point | Failure]:
    """The three branches, from the two simulations and the functional's ``estimates``."""
    if isinstance(rising, Failure) or isinstance(falling, Failure):
        return [rising, falling, rising if isinstance(rising, Failure) else falling]
    gap = abs(rising.particles - falling.particles)
    if gap <= max(3 * math.hypot(rising.error, falling.error), _SAME * rising.particles):
        return [rising if rising is falling else rising.pooled(falling)] * len(BRANCHES)
    # A simulation cannot tell which of two lasting states is the more stable; the functional can.
    counts = [each.particles for each in estimates if isinstance(each, Point)]
    stable = min(rising, falling, key=lambda run: abs(run.particles - (counts or [0])[-1]))
    has_loop = len(counts) == len(BRANCHES) and abs(counts[0] - counts[1]) > gap / 2
    return [rising, falling, stable if has_loop else replace(stable, error=gap)]
