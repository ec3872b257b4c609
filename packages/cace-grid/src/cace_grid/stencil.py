"""The stencil: the neighbours that enter a voxel's moments, and their weights."""

from dataclasses import dataclass

import numpy as np

_GENERATORS = (
    [[-1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
    [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
)


@dataclass(frozen=True, eq=False)
class Stencil:
    """Integer ``offsets`` (n, 3) and ``weights`` (radial channels, n), with cubic symmetry."""

    offsets: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        offsets, weights = self.offsets, self.weights
        if offsets.shape[1:] != (3,) or not len(offsets) or offsets.dtype.kind != "i":
            raise ValueError(f"offsets must be integers of shape [n, 3], got {offsets.shape}")
        if weights.shape[1:] != (len(offsets),) or not np.isfinite(weights).all():
            raise ValueError(
                f"weights must be finite, of shape [channels, {len(offsets)}], got {weights.shape}"
            )
        order = np.lexsort(offsets.T)
        for generator in _GENERATORS:
            images = offsets @ generator
            image_order = np.lexsort(images.T)
            same_offsets = np.array_equal(images[image_order], offsets[order])
            if not (same_offsets and np.allclose(weights[:, image_order], weights[:, order])):
                raise ValueError("the stencil lacks cubic symmetry, so it would give no invariants")

    @classmethod
    def ball(cls, radius: float) -> "Stencil":
        """Every voxel within ``radius`` grid spacings, with weight 1."""
        if not 0 <= radius <= 100:
            raise ValueError(f"the radius must be 0 to 100 grid spacings, got {radius}")
        reach = int(radius)
        offsets = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
        offsets = offsets[np.linalg.norm(offsets, axis=1) <= radius + 1e-9]
        return cls(offsets, np.ones((1, len(offsets))))

    @classmethod
    def shells(cls, radius: float, count: int) -> "Stencil":
        """A ball split into ``count`` overlapping Gaussian shells, each of total weight 1."""
        if count < 1 or radius < 1:
            raise ValueError(f"count and radius must be at least 1, got {count} and {radius}")
        offsets, width = cls.ball(radius).offsets, radius / count
        exponent = (np.linalg.norm(offsets, axis=1) / width - np.arange(count)[:, None]) ** 2
        weights = np.exp(exponent.min(axis=1, keepdims=True) - exponent)
        return cls(offsets, weights / weights.sum(axis=1, keepdims=True))
