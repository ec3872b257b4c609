"""The range of conditions in which a model may be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate

from ..grid import Grid

WIDEST_SPACING = 0.5  # of a two-grid functional
SMOOTHING = 1.0  # the width of the Gaussian in `local_density`


class OutOfRangeError(ValueError):
    """A request or a result lies outside what the model was trained on."""


class TooDenseError(OutOfRangeError):
    """The fluid came out denser than any in the model's training data."""


def serves(spacing: float, slack: float, grid: Grid) -> bool:
    """Whether a model made for the nominal ``spacing`` fits this grid."""
    return all(1 - slack - 1e-5 <= step / spacing <= 1 + 1e-5 for step in grid.steps)


def local_density(density: Tensor, grid: Grid, volumes: Sequence[float]) -> Tensor:
    """The density smoothed over a Gaussian of width 1 sigma, which evens out molecular layers.

    ``density`` is (species, x, y, z). The species are weighted by their relative ``volumes``.
    """
    total = torch.tensordot(density.new_tensor(volumes), density, 1)
    return correlate(total, grid.blur(SMOOTHING, density))


@dataclass(frozen=True)
class TrainedRange:
    """The conditions in which a model may be used. Anything else raises `OutOfRangeError`.

    ``temperatures`` rise from the lowest allowed to the highest. ``local_densities[i]`` is the
    highest allowed density at ``temperatures[i]``, after smoothing over a Gaussian of width 1
    sigma. ``peak_densities[i]`` is the highest density of one voxel at the nominal spacing
    ``spacings[i]``, and the list is empty if there is no such limit. Voxels may be smaller than a
    nominal spacing by the fraction ``slack``.
    """

    temperatures: list[float]
    local_densities: list[float]
    spacings: list[float]
    peak_densities: list[float]
    slack: float

    def densest(self, temperature: float) -> float:
        """The highest local density that the model serves."""
        low, high = self.temperatures[0], self.temperatures[-1]
        if not low <= temperature <= high:
            raise OutOfRangeError(
                f"temperature {temperature:g} is outside the model's range, {low:g} to {high:g}: "
                "choose one within it, or train a model for it with `cdft learn`"
            )
        return float(np.interp(temperature, self.temperatures, self.local_densities))

    def nominal_spacing(self, grid: Grid) -> float:
        for spacing in self.spacings:
            if serves(spacing, self.slack, grid):
                return spacing
        served = " or ".join(
            f"{(1 - self.slack) * h:g} to {h:g}" if self.slack else f"{h:g}" for h in self.spacings
        )
        served = f"at most {max(self.spacings):g}" if self.slack == 1 else served
        raise OutOfRangeError(
            f"voxels of {' x '.join(f'{step:.3g}' for step in grid.steps)} are outside the "
            f"model's range: the spacing along all three sides must be {served}"
        )

    def peak_density(self, grid: Grid) -> float:
        """The highest density that one voxel of this grid may have."""
        index = self.spacings.index(self.nominal_spacing(grid))
        return self.peak_densities[index] if self.peak_densities else math.inf

    def check_conditions(self, grid: Grid, temperature: float) -> None:
        """Refuse a temperature or voxels that the model was not trained for."""
        self.densest(temperature)
        self.nominal_spacing(grid)

    def check_uniform(self, density: float, temperature: float) -> None:
        if density > (limit := self.densest(temperature)):
            raise OutOfRangeError(
                f"density {density:g} is past the model's {limit:.3g} at temperature "
                f"{temperature:g}: lower it"
            )

    def check_field(
        self, density: Tensor, grid: Grid, temperature: float, volumes: Sequence[float]
    ) -> None:
        peak = self.peak_density(grid)
        for kind, highest, limit in (
            ("local", local_density(density, grid, volumes).max(), self.densest(temperature)),
            ("voxel", density.max(), peak),
        ):
            if not (found := float(highest)) <= limit:
                raise TooDenseError(
                    f"the {kind} density reaches {found:.3g}, past the {limit:.3g} that the model "
                    f"was trained on at temperature {temperature:g}, and the fluid may be frozen: "
                    "lower the loading, weaken the attraction or raise the temperature"
                )
