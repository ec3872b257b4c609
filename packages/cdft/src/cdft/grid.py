"""The periodic box and its voxels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from sim_data.fields import grid_shape, species_labels

from .species import without_single_species

MAX_VOXELS = 2**24
SPACE = (-3, -2, -1)  # the x, y and z axes of a field, which is (species, x, y, z)


@dataclass(frozen=True)
class Grid:
    """A periodic box, cut into ceil(length / spacing) voxels along each side.

    Values belong to the voxels' centres. A spacing of 0.5 is 8 times faster than 0.25, and as
    accurate wherever the potential has no steep wall. A side of one voxel makes the fluid uniform
    along it, so planar problems cost almost nothing.
    """

    lengths: tuple[float, ...]
    spacing: float = 0.25

    def __post_init__(self) -> None:
        if np.shape(self.lengths) != (3,) or not all(0 < side < math.inf for side in self.lengths):
            raise ValueError(f"lengths must be three positive numbers, got {self.lengths}")
        object.__setattr__(self, "lengths", tuple(map(float, self.lengths)))
        if max(self.lengths) > MAX_VOXELS * self.spacing > 0 or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(
                f"a grid on {self.lengths} is past the limit of {MAX_VOXELS:,} voxels: "
                "use a smaller box or a wider spacing"
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of voxels along x, y and z."""
        return grid_shape(self.lengths, self.spacing)

    @property
    def steps(self) -> tuple[float, ...]:
        """The sides of a voxel, at most ``spacing``."""
        return tuple(side / count for side, count in zip(self.lengths, self.shape, strict=True))

    @property
    def volume(self) -> float:
        return math.prod(self.lengths)

    @property
    def voxel_volume(self) -> float:
        return math.prod(self.steps)

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The voxel centres along x, y and z."""
        return tuple((np.arange(n) + 0.5) * h for n, h in zip(self.shape, self.steps, strict=True))

    def wavenumbers(self) -> np.ndarray:
        """|k| in the layout of a real FFT."""
        kx, ky, kz = map(np.fft.fftfreq, self.shape, self.steps)
        kz = kz[: len(kz) // 2 + 1]
        return 2 * np.pi * np.sqrt(kx[:, None, None] ** 2 + ky[:, None] ** 2 + kz**2)

    def blur(self, width: float, like: Tensor) -> Tensor:
        """A Gaussian of this width, as a filter (1, kx, ky, kz) for `cace_grid.correlate`."""
        kx, ky, kz = (
            2 * math.pi * torch.fft.fftfreq(count, step, dtype=like.dtype, device=like.device)
            for count, step in zip(self.shape, self.steps, strict=True)
        )
        squares = kx[:, None, None] ** 2 + ky[:, None] ** 2 + kz[: len(kz) // 2 + 1] ** 2
        return (-0.5 * width**2 * squares).clamp(min=-30).exp()[None]

    def label(self, values: Any, name: str, units: str) -> xr.DataArray:
        """Voxel values as a DataArray over x, y and z.

        The values may have a species axis first. It is kept for a mixture, and dropped for a pure
        fluid.
        """
        coords = {
            a: (a, axis, {"units": "sigma"}) for a, axis in zip("xyz", self.axes, strict=True)
        }
        fields = np.reshape(values, (-1, *np.shape(values)[-3:]))
        axes: dict[str, Any] = {"species": species_labels(len(fields))} | coords
        return without_single_species(
            xr.DataArray(fields, axes, tuple(axes), name, {"units": units})
        )
