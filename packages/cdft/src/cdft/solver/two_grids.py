"""The grand potential of a density exp(u - V / T), with a smooth level u and a sharp potential."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import torch
from torch import Tensor

from ..functionals.subvoxels import POINTS, Subvoxels
from ..grid import SPACE
from .problem import EMPTY, WALL, Problem, Secant, Start, State, Unknown

_BLUR = 0.3  # the width over which a starting density sets the level
_HIGHEST_LEVEL = 6.0  # above its mean; a start may have put particles into a wall
_FIT_EFFORT = 2, 5  # the rounds and steps of `Subvoxels.fit_level`
_FULLEST = 12.0  # the highest ln(rho) of a trial


@dataclass(frozen=True)
class TwoGridProblem(Problem):
    """A `Problem` whose unknown is the level u. At the minimum, u = mu / T + c1.

    ``external`` is (species, points * x, y, z).
    """

    @cached_property
    def subvoxels(self) -> Subvoxels:
        return self.model.subvoxels

    @cached_property
    def outline(self) -> Tensor:
        """The potential that the Boltzmann factor has when it is blurred over a particle's core."""
        highest = WALL + max(self.chemical_potential or 0, 0)
        factors = self._blurred(self.means(torch.exp(-self.external.double())))
        return (-factors.log()).clamp(max=highest).to(self.external)

    def spread(self, level: Tensor) -> Tensor:
        return self.subvoxels.spread(level).flatten(POINTS, POINTS + 1)

    def gather(self, fine: Tensor) -> Tensor:
        return self.subvoxels.gather(self._by_voxel(fine))

    def means(self, fine: Tensor) -> Tensor:
        return self._by_voxel(fine).mean(POINTS)

    def from_guess(self, density: Tensor) -> Start:
        return Unknown(self._level(density))

    def from_given(self, density: Tensor) -> Start:
        """A level that reproduces the density, unless that is a sketch which ignores the walls."""
        fitted = self.subvoxels.fit_level(self._by_voxel(self.external), density, *_FIT_EFFORT)
        states = map(self.state, (self._unknown(density), fitted))
        return Unknown(min(states, key=attrgetter("energy")).unknown)

    def moved(self, state: State, step: Tensor) -> State:
        rise = torch.log(1.5 + 0.15 / state.smooth.clamp(min=1e-3))
        return self.state(state.unknown + torch.minimum(step.clamp(min=-8), rise))

    def remember(self, before: State, after: State) -> tuple[Tensor, ...]:
        """Weighting a field takes a round trip to the fine points, so those results are kept."""
        changes = after.seen - before.seen, after.gradient - before.gradient
        return *super().remember(before, after), *changes

    def recall(self, state: State, *memory: Tensor) -> Secant:
        return Secant(*memory)

    def tidied(self, state: State, step: Tensor) -> Tensor:
        return step

    def _unknown(self, density: Tensor) -> Tensor:
        return self._level(self._blurred(density.double()).to(density))

    def _level(self, density: Tensor) -> Tensor:
        """The level that gives about this blurred ``density``. It is constant deep in the walls."""
        level, weight = density.clamp(min=1e-30).log() + self.outline, torch.exp(-self.outline / 4)
        weight = weight * density.sqrt() + 1e-30
        mean = (weight * level).sum(SPACE, keepdim=True) / weight.sum(SPACE, keepdim=True)
        reachable = (WALL / 5 - self.outline / 4).clamp(0, 1)
        top = (mean + _HIGHEST_LEVEL).clamp(min=self.chemical_potential or EMPTY)
        return mean.lerp(torch.minimum(level, top).clamp(min=EMPTY), reachable)

    def _ideal_gas(self, unknown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logarithms = self.spread(unknown).sub_(self.external)
        if self.particles is not None:
            shifts = self._log_sums - logarithms.logsumexp(SPACE, keepdim=True)
            unknown, logarithms = unknown + shifts, logarithms.add_(shifts)
        fine = logarithms.clamp_(EMPTY, _FULLEST).exp_().mul_(self._open)
        return unknown, fine, unknown - (self.chemical_potential or 0)

    def _attainable(self, imbalance: Tensor, unknown: Tensor) -> Tensor:
        return imbalance

    def _by_voxel(self, fine: Tensor) -> Tensor:
        return fine.unflatten(-3, (-1, self.model.grid.shape[0]))

    def _blurred(self, field: Tensor) -> Tensor:
        """A binomial blur, which unlike an FFT keeps the tiniest values positive and accurate."""
        for axis, step in zip(SPACE, self.model.grid.steps, strict=True):
            for _ in range(round(2 * (_BLUR / step) ** 2) if field.shape[axis] > 1 else 0):
                field = field / 2 + (field.roll(1, axis) + field.roll(-1, axis)) / 4
        return field
