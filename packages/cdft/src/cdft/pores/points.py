"""An isotherm's points in a framework: from the functional where it is sure, else simulated."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from sim_data import Framework
from sim_data.fields import LENNARD_JONES
from sim_data.jobs import spread

from ..acceleration.threaded import CORES, FastGridFunctional
from ..functionals.base import Functional
from ..functionals.subvoxels import subdivision
from ..functionals.validity import OutOfRangeError
from ..grid import SPACE, Grid
from ..properties.adsorption import BRANCHES, Outcome, branches
from ..properties.bulk import has_phases
from ..properties.failures import Failure, attempt
from ..solver.landscape import Landscape
from ..solver.solution import Solution
from .heats import linear_response
from .potential import PorePotential
from .simulation import Point, simulate_branch

_TOLERANCE = 2e-3
_MARGIN = 0.0  # of `has_phases`: a solid only lowers the critical temperature
_LEAST_SUSCEPTIBILITY = 0.04  # even a full pore's loading is this sensitive to the model's error
_FULL = -2.9  # a chemical potential at which the bulk has condensed
_RARE, _BOX_VOLUME = 0.004, 200.0  # a simulation needs more particles than this in such a box
_SAME = 0.01  # two simulated loadings within this fraction are one state
TRUSTED = 0.015  # the highest expected relative error of a loading from the functional


class Adsorbent:
    """A solid on a ``grid`` at one temperature, with one of the ``frameworks`` for each species."""

    def __init__(
        self,
        fluid: Functional,
        frameworks: Sequence[Framework],
        grid: Grid,
        temperature: float,
        block_pockets: bool = False,
    ) -> None:
        self.fluid, self.grid, self.temperature = fluid, grid, temperature
        fine = grid.refined(subdivision(grid.shape)).shape if fluid.band else grid.shape
        request = grid.shape, fine, temperature, block_pockets
        self.potentials = [PorePotential.of(framework, *request) for framework in frameworks]
        energy = torch.stack([each.energy for each in self.potentials])
        self.mean_energy = torch.stack([each.mean_energy for each in self.potentials])
        self.landscape = Landscape(grid, energy, temperature, grid.shape)

    def henry_limit(self) -> tuple[np.ndarray, np.ndarray]:
        """For each species, the integral of exp(-V / T) over the cell and one particle's mean V."""
        exponents = -self.landscape.energy.flatten(1).double() / self.temperature
        volumes = exponents.logsumexp(1).exp() * (self.grid.volume / exponents.shape[1])
        return volumes.numpy(), (exponents.softmax(1) * self.mean_energy.flatten(1)).sum(1).numpy()

    def pocket_shares(self, point: Point) -> np.ndarray:
        """The share of each species' particles that sit in closed pockets."""
        closed = np.array([each.pocket_share for each in self.potentials]) * point.density
        return np.asarray(closed.sum(SPACE) / point.density.sum(SPACE).clip(1e-300))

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
        request = self.fluid, self.landscape, levels, executor, _TOLERANCE, _MARGIN
        unasked: list[Outcome] = [
            mu if isinstance(mu, Failure) else OutOfRangeError() for mu in levels
        ]
        states, transitions = branches(*request) if trusted != 0 else (unasked * len(BRANCHES), [])
        table = np.array(self._estimates(states), object).reshape(len(BRANCHES), -1)
        doubted = {}
        for row, mu in enumerate(levels):
            if trusted is None or isinstance(mu, Failure) or _are_sure(table[:, row], trusted):
                continue
            if ideal := self._ideal_gas(mu):
                table[:, row] = [ideal] * len(BRANCHES)
            else:
                doubted[row] = mu
        if doubted:
            self._simulate(table, list(doubted), np.array(list(doubted.values())), executor)
        return table.ravel().tolist(), transitions

    def _ideal_gas(self, mus: np.ndarray) -> Point | None:
        """The functional's exact limit, if particles are too rare to meet or to be simulated."""
        volumes, energies = self.henry_limit()
        counts = volumes * np.exp(mus / self.temperature)
        if not (crowding := counts.sum() * max(_BOX_VOLUME / self.grid.volume, 1)) < _RARE:
            return None
        exponents = mus.reshape(-1, 1, 1, 1, 1) - self.landscape.energy.numpy()
        density = np.exp(exponents / self.temperature).mean(axis=1)
        energy = float(np.average(energies, weights=counts + 1e-300))
        return Point(counts, crowding * counts, energy, density, "functional")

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
        susceptibilities, slope = linear_response(*request)
        # In a full pore a species can still take the place of another.
        counts, density = state.particles.astype(float), state.density.numpy(force=True)
        softness = abs(susceptibilities) + _LEAST_SUSCEPTIBILITY
        softness = np.maximum(softness, 1 - counts / counts.sum())
        return Point(counts, state.uncertainty * softness * counts, slope, density, "functional")

    def _simulate(
        self, table: np.ndarray, rows: list[int], mus: np.ndarray, executor: Executor | None
    ) -> None:
        """Replace these ``rows`` of the ``table`` (branches, points) with simulated points."""
        paths = [np.vstack([mus[0], mus])]
        if has_phases(self.fluid, self.temperature, _MARGIN):  # there may be hysteresis
            paths.append(np.vstack([mus[-1] + max(_FULL - mus[-1].max(), 0), mus[::-1]]))
        solids, pairs = [each.solid for each in self.potentials], self.fluid.fluid or LENNARD_JONES
        follow = partial(simulate_branch, solids, pairs, self.grid.shape, self.temperature)
        with CORES.confined():
            runs = spread(follow, paths, executor) if executor else CORES.map(follow, paths)
        down = runs[1][::-1] if len(runs) > 1 else runs[0]
        for row, rising, falling in zip(rows, runs[0], down, strict=True):
            table[:, row] = _reconciled(rising, falling, *table[:, row])


def _are_sure(points: Iterable[Point | Failure], trusted: float) -> bool:
    """Whether every branch has a result that is good enough. A NaN error is a model without one."""
    return all(isinstance(p, Point) and not (p.error > trusted * p.particles).any() for p in points)


def _reconciled(
    rising: Point | Failure, falling: Point | Failure, *estimates: Point | Failure
) -> list[Point | Failure]:
    """The three branches, from the two simulations and the functional's ``estimates``."""
    if isinstance(rising, Failure) or isinstance(falling, Failure):
        return [rising, falling, rising if isinstance(rising, Failure) else falling]
    gap = abs(rising.particles - falling.particles)
    if (
        gap <= np.maximum(3 * np.hypot(rising.error, falling.error), _SAME * rising.particles)
    ).all():
        return [rising if rising is falling else rising.pooled(falling)] * len(BRANCHES)
    # A simulation cannot tell which of two lasting states is the more stable; the functional can.
    counts = [each.particles for each in estimates if isinstance(each, Point)]
    stable = min(
        rising, falling, key=lambda run: abs(run.particles - (counts[-1] if counts else 0)).sum()
    )
    has_loop = len(counts) == len(BRANCHES) and abs(counts[0] - counts[1]).sum() > gap.sum() / 2
    return [rising, falling, stable if has_loop else replace(stable, error=gap)]
