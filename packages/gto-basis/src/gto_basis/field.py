"""Functions of position, evaluated on tiles of nearby points to bound memory and skip far sites."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .gaussians import corners
from .tensors import as_floats
from .voxels import Site, means_minus_values

_TILE = {"cpu": 2048}  # points; a tile's arrays should stay in the cache
_ACCELERATOR_TILE = 32768
# With more than _DENSE points, values are computed on tiles with _LARGER times as many points, if
# the median side of those tiles is below _COMPACT bohr.
_DENSE = 200_000
_LARGER, _COMPACT = 6, 12.0
_POTENTIAL_TILE = 2048
_BITS = 10  # per axis, in the Morton code that orders the points


class Field(ABC):
    """A scalar function of position, in atomic units. Fields add with ``+``."""

    @property
    @abstractmethod
    def _tensors(self) -> tuple[Tensor, ...]:
        """The tensors that the field depends on. The first sets the device and precision."""

    @abstractmethod
    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        """At ``points`` [3, n], the value and then, if asked, its gradient: [1 or 4, n]."""

    def __call__(self, points: Tensor | ArrayLike) -> Tensor:
        """The values [n] at ``points`` [n, 3]."""
        return self._evaluate(points, gradient=False)[0]

    def with_gradient(self, points: Tensor | ArrayLike) -> tuple[Tensor, Tensor]:
        """The values [n] and analytic spatial gradients [n, 3] at ``points`` [n, 3]."""
        result = self._evaluate(points, gradient=True)
        return result[0], result[1:].T

    def potential(self, points: Tensor | ArrayLike) -> Tensor:
        """The Coulomb potential [n] at ``points`` [n, 3]: the integral of f(r') / |r - r'|.

        Every site contributes to every point, with no cutoff.
        """
        places = self._checked(points).T.contiguous()
        if not places.numel():
            return places[0]
        order = _morton_order(places.detach())
        parts = [self._potential(places[:, tile]) for tile in order.split(_POTENTIAL_TILE)]
        return torch.cat(parts)[order.argsort()]

    def _potential(self, points: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no electrostatic potential")

    def voxel_correction(self, origin: ArrayLike, spacing: float, shape: Sequence[int]) -> Tensor:
        """The correction that makes the values on a regular grid sum to the exact integral.

        Add it to the values at ``origin + spacing * (i, j, k)``, for a grid of this ``shape``. A
        grid cannot resolve the tight Gaussians at a nucleus, so the correction replaces their
        values by their exact means over each voxel. It is not differentiable.
        """
        if len(shape) != 3 or min(shape) < 1 or not 0 < spacing < float("inf"):
            raise ValueError(
                f"a grid needs three counts and a positive spacing, got {shape} and {spacing}"
            )
        start = self._checked(as_floats(origin).reshape(1, -1))[0].numpy(force=True)
        found = means_minus_values(self._sites(), start, spacing, tuple(shape))
        return as_floats(found, self._tensors[0])

    def _sites(self) -> Iterator[Site]:
        raise NotImplementedError(f"{type(self).__name__} has no voxel means")

    def __add__(self, other: "Field") -> "Field":
        return _Sum(self, other)

    def _checked(self, given: Tensor | ArrayLike) -> Tensor:
        like = self._tensors[0]
        points = as_floats(given, like).to(like)
        if points.ndim != 2 or points.shape[1] != 3:
            raise ValueError(f"points must be shape [n, 3], got {list(points.shape)}")
        if not (0 * points.detach()).sum().isfinite():
            raise ValueError("points must be finite, got NaN or infinity")
        return points

    def _evaluate(self, given: Tensor | ArrayLike, gradient: bool) -> Tensor:
        points = self._checked(given)
        size = _TILE.get(points.device.type, _ACCELERATOR_TILE)
        if len(points) == 0:
            return points.new_zeros(4 if gradient else 1, 0)
        if len(points) <= size:
            return self._tile(points.T.contiguous(), gradient)

        points = points.T.contiguous()
        order = _morton_order(points.detach())
        points = points.gather(1, order.expand(3, -1))
        if len(order) > _DENSE and not gradient:
            low, high = points.detach().unfold(1, _LARGER * size, _LARGER * size).aminmax(dim=2)
            size *= _LARGER if (high - low).amax(dim=0).median() < _COMPACT else 1
        tiles = points.split(size, dim=1)
        result = points.new_empty(4 if gradient else 1, len(order))
        if torch.is_grad_enabled() and any(t.requires_grad for t in (points, *self._tensors)):
            # Recomputing each tile in the backward pass bounds the memory of derivatives too.
            parts = [checkpoint(self._tile, tile, gradient, use_reentrant=False) for tile in tiles]
            return result.index_copy(1, order, torch.cat(parts, dim=1))
        for tile, places in zip(tiles, order.split(size), strict=True):
            result[:, places] = self._tile(tile, gradient)
        return result


@dataclass(frozen=True)
class _Sum(Field):
    left: Field
    right: Field

    @property
    def _tensors(self) -> tuple[Tensor, ...]:
        return self.left._tensors + self.right._tensors

    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        return self.left._tile(points, gradient) + self.right._tile(points, gradient)

    def _potential(self, points: Tensor) -> Tensor:
        return self.left._potential(points) + self.right._potential(points)

    def _sites(self) -> Iterator[Site]:
        yield from self.left._sites()
        yield from self.right._sites()


def _morton_order(points: Tensor) -> Tensor:
    """Indices that sort ``points`` [3, n] along a Morton curve, keeping nearby points together."""
    low, high = corners(points)
    cell = ((high - low).max() / (2**_BITS - 1)).clamp_min(1.0)
    cells = torch.arange(2**_BITS, device=points.device)
    spread = torch.stack([(cells >> bit & 1) << 3 * bit for bit in range(_BITS)]).sum(dim=0)
    places = (points - low[:, None]).div_(cell).int()
    x, y, z = spread.int().index_select(0, places.flatten()).view(3, -1)
    return (x << 2 | y << 1 | z).argsort()
