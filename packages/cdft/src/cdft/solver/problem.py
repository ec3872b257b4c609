"""The grand potential and its gradient at a trial density, for a functional of voxel means."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..functionals.on_grid import GridFunctional
from ..grid import SPACE
from .response import smoothed, typical_density

WALL = 50.0  # a voxel this many T above the lowest is empty
EMPTY = -60.0  # the lowest ln(rho) kept, clear of denormal floats
_EMPHASIS = 8  # the power of the density that picks out the densest regions


class Unknown(NamedTuple):
    """A start that gives the solver's own variable, where a plain tensor would give a density."""

    values: Tensor


class Secant(NamedTuple):
    """The changes over one step, each also weighted with the density."""

    moved: Tensor  # of the unknown
    changed: Tensor  # of the imbalance
    weighted_moved: Tensor
    weighted_changed: Tensor


Start = Tensor | Unknown


@dataclass(frozen=True)
class State:
    """A trial density. Energies and chemical potentials are in units of T."""

    unknown: Tensor  # ln(rho), or on two grids the level u
    density: Tensor  # the voxel means
    fine: Tensor  # the density at the fine points, whose axis is merged with x
    seen: Tensor  # the density as the functional reads it
    excess: Tensor  # F_exc / T
    c1: Tensor
    smooth: Tensor  # the `smoothed` total density
    imbalance: Tensor  # the local mu minus the overall mu, which is the gradient in the density
    gradient: Tensor  # the gradient in the unknown: the imbalance, weighted with the density
    chemical_potential: np.ndarray  # (species,)
    energy: float  # the grand potential at fixed mu, the free energy at fixed N
    particles: float  # of all species together
    residual: float  # density-weighted RMS of the imbalance
    dense_region_density: float


@dataclass(frozen=True)
class Problem:
    """One minimisation, at fixed ``particles`` (species,) or at fixed ``chemical_potential``.

    ``external`` is V / T at the fine points, and inf in walls. Here each voxel is one fine point,
    so its shape is (species, x, y, z). ``chemical_potential`` is mu / T and is the same for all
    species, because differences between them are absorbed into ``external``.
    """

    model: GridFunctional
    external: Tensor
    particles: np.ndarray | None
    chemical_potential: float | None

    @property
    def outline(self) -> Tensor:
        """V / T on the voxels, from which the first guesses are made."""
        return self.external

    @cached_property
    def point_volume(self) -> float:
        return self.model.grid.volume / self.external[0].numel()

    def spread(self, level: Tensor) -> Tensor:
        """From a smooth field on the voxels to its values at the fine points."""
        return level

    def gather(self, fine: Tensor) -> Tensor:
        """From a density at the fine points to what the functional reads."""
        return fine

    def means(self, fine: Tensor) -> Tensor:
        """From values at the fine points to their mean over each voxel."""
        return fine

    def opened(self, offsets: Tensor, chemical_potential: float) -> Self:
        """The same problem at fixed mu, with these ``offsets`` added to the species' potentials."""
        external = self.external + offsets
        return replace(
            self, external=external, particles=None, chemical_potential=chemical_potential
        )

    def from_guess(self, density: Tensor) -> Start:
        """The start for a density that was guessed from the `outline`."""
        return density

    def from_given(self, density: Tensor) -> Start:
        """The start for a density that the user gave."""
        return density

    def density_of(self, start: Start) -> Tensor:
        return self.means(self._ideal_gas(start.values)[1]) if isinstance(start, Unknown) else start

    def begin(self, start: Start) -> State:
        return self.state(start.values if isinstance(start, Unknown) else self._unknown(start))

    def moved(self, state: State, step: Tensor) -> State:
        """The state after a ``step``, which is cut short where the density would leap."""
        ceiling = torch.log(1.5 * state.density + 0.15)
        return self.state(torch.minimum(state.unknown + step.clamp(min=-8), ceiling))

    def remember(self, before: State, after: State) -> tuple[Tensor, ...]:
        """What L-BFGS keeps of a step."""
        return after.unknown - before.unknown, after.imbalance - before.imbalance

    def recall(self, state: State, *memory: Tensor) -> Secant:
        moved, changed = memory
        return Secant(moved, changed, state.density * moved, state.density * changed)

    def tidied(self, state: State, step: Tensor) -> Tensor:
        """Nearly empty voxels have no weight in the solver's step, so they take the ideal gas's."""
        return torch.where(state.density < 1e-6 * state.density.max(), state.imbalance, step)

    def check_range(self, state: State) -> float:
        """Refuse a density that the model cannot vouch for. Return the error that it expects."""
        model, fluid = self.model, self.model.functional
        fluid.trained.check_field(state.density, model.grid, model.temperature, fluid.volumes)
        return model.checked_uncertainty(state.seen)

    def state(self, unknown: Tensor, known: tuple[Tensor, Tensor] | None = None) -> State:
        """Evaluate the energy and its gradient at a trial density, with one copy to the host.

        ``known`` is the functional's result for this density, if it has been evaluated before.
        """
        volume = self.model.grid.voxel_volume
        unknown, fine, ideal = self._ideal_gas(unknown)
        density, seen = self.means(fine), self.gather(fine)
        excess, c1 = known or self.model.evaluate(seen)
        total = density.sum(dtype=torch.float64)
        energy = excess + volume * ((seen * ideal).sum(dtype=torch.float64) - total)
        imbalance, shifts = ideal - c1, density.new_zeros(len(density))
        if self.particles is not None:  # each species' mu is the mean of its local mu
            shifts = (seen * imbalance).sum(SPACE) / density.sum(SPACE)
            imbalance = imbalance - shifts.view(-1, 1, 1, 1)
        imbalance = self._attainable(imbalance, unknown)
        local = self.spread(imbalance)
        # Each point is weighted by the larger of its density and the one it is heading for.
        weight = local.neg().clamp_(0, 40).exp_().mul_(fine)
        residual = ((weight * local).flatten() @ local.flatten() / weight.sum()).sqrt()
        gradient = self.gather(fine * local)
        smooth = smoothed(density, self.model)
        densest = typical_density(smooth, density * smooth.clamp(min=1e-3) ** _EMPHASIS)
        scalars = torch.stack([energy, total * volume, residual, densest])
        on_host, species = torch.cat([shifts, scalars]).tolist(), len(density)
        mu = np.add(self.chemical_potential or 0, on_host[:species])
        return State(
            unknown,
            density,
            fine,
            seen,
            excess,
            c1,
            smooth,
            imbalance,
            gradient,
            mu,
            *on_host[species:],
        )

    @cached_property
    def _open(self) -> Tensor:
        return self.external < math.inf

    @cached_property
    def _log_sums(self) -> Tensor:
        """At fixed N, the logarithm of each species' density summed over the fine points."""
        sums = np.divide(np.asarray(self.particles), self.point_volume)
        return self.model.functional.tensor(np.log(sums).reshape(-1, 1, 1, 1))

    def _unknown(self, density: Tensor) -> Tensor:
        return density.log()

    def _ideal_gas(self, unknown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The unknown, normalised at fixed N; the fine density; and ln(rho) + (V - mu) / T."""
        unknown = torch.where(self._open, unknown.clamp(min=EMPTY), 2 * EMPTY)
        if self.particles is not None:
            unknown += self._log_sums - unknown.logsumexp(SPACE, keepdim=True)
        level = torch.where(self._open, unknown + self.external, 0)
        density = unknown.clamp(min=EMPTY).exp() * self._open
        return unknown, density, level - (self.chemical_potential or 0)

    def _attainable(self, imbalance: Tensor, unknown: Tensor) -> Tensor:
        """The imbalance, without that of walls and of voxels which can get no emptier."""
        return self._open * torch.minimum(imbalance, (unknown - EMPTY).clamp(min=0) * 1e3)
