"""The periodic cell and its voxels."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from cace_grid import wavevectors
from sim_data.compute import to_device
from sim_data.fields import checked_cell, grid_shape, species_labels

from .species import without_single_species

MAX_VOXELS = 2**24
SPACE = (-3, -2, -1)  # the x, y and z axes of a field, which is (species, x, y, z)


@dataclass(frozen=True)
class Grid:
    """A periodic cell, cut into ceil(length / spacing) voxels along each side.

    Give the ``lengths`` of a rectangular box, or any ``cell`` as a matrix whose rows are the
    lattice vectors. The axes x, y and z of a field then run along those vectors. A side of one
    voxel makes the fluid uniform along it, so planar problems cost almost nothing.
    """

    lengths: tuple[float, ...] = ()
    spacing: float = 0.25
    _: KW_ONLY
    cell: Any = None
    # The parts into which the solver cuts each voxel along each side, where it needs a finer grid.
    _parts: tuple[float, ...] = field(default=(1, 1, 1), repr=False)

    def __post_init__(self) -> None:
        if self.cell is None and np.shape(self.lengths) == (3, 3):
            raise ValueError("a matrix of lattice vectors must be given by name: Grid(cell=matrix)")
        if self.cell is not None:
            matrix = checked_cell(self.cell)
            sides = np.linalg.norm(matrix, axis=1)
            if np.size(self.lengths) and not np.array_equal(self.lengths, sides):
                raise ValueError("give either the lengths of a box or a cell, not both")
            object.__setattr__(self, "cell", tuple(map(tuple, matrix.tolist())))
            object.__setattr__(self, "lengths", sides)
        if np.shape(self.lengths) != (3,) or not all(0 < side < math.inf for side in self.lengths):
            raise ValueError(f"lengths must be three positive numbers, got {self.lengths}")
        object.__setattr__(self, "lengths", tuple(map(float, self.lengths)))
        if max(self.lengths) > MAX_VOXELS * self.spacing > 0 or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(
                f"a grid on {self.lengths} is past the limit of {MAX_VOXELS:,} voxels: "
                "use a smaller box or a wider spacing"
            )

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The number of voxels along x, y and z."""
        nx, ny, nz = np.multiply(grid_shape(self.lengths, self.spacing), self._parts).tolist()
        return round(nx), round(ny), round(nz)

    @property
    def vectors(self) -> np.ndarray:
        """The lattice vectors, as the rows of a matrix."""
        return np.diag(self.lengths) if self.cell is None else np.array(self.cell)

    @property
    def is_rectangular(self) -> bool:
        """Whether the lattice vectors point along x, y and z."""
        return np.allclose(self.vectors, np.diag(self.lengths), rtol=0, atol=1e-9)

    @property
    def steps(self) -> tuple[float, ...]:
        """The sides of a voxel, at most ``spacing``."""
        return tuple(side / count for side, count in zip(self.lengths, self.shape, strict=True))

    @cached_property
    def volume(self) -> float:
        return (
            math.prod(self.lengths) if self.cell is None else abs(float(np.linalg.det(self.cell)))
        )

    @property
    def voxel_volume(self) -> float:
        return self.volume / math.prod(self.shape)

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The voxel centres, as distances along the three sides."""
        return tuple((np.arange(n) + 0.5) * h for n, h in zip(self.shape, self.steps, strict=True))

    def cartesian(self, *distances: Any) -> Any:
        """The x, y and z of the points at these distances along the sides, such as `axes`."""
        if self.is_rectangular:
            return distances
        units = self.vectors.T / self.lengths
        return tuple(
            sum(map(math.prod, zip(row, distances, strict=True))) for row in units.tolist()
        )

    def refined(self, parts: tuple[float, ...]) -> Self:
        """The same cell, with each voxel cut into this many ``parts`` along each side."""
        return replace(self, _parts=tuple(np.multiply(self._parts, parts).tolist()))

    def wavenumbers(self) -> np.ndarray:
        """|k| in the layout of a real FFT."""
        return wavevectors(torch.from_numpy(self.vectors), self.shape).norm(dim=0).numpy()

    def blur(self, width: float, like: Tensor) -> Tensor:
        """A Gaussian of this width, as a filter (1, kx, ky, kz) for `cace_grid.correlate`."""
        squares = wavevectors(self.vectors_like(like), self.shape).square().sum(0)
        return (-0.5 * width**2 * squares).clamp(min=-30).exp()[None]

    def vectors_like(self, like: Tensor) -> Tensor:
        return to_device(self.vectors, like.device, like.dtype)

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
