"""Regions of a periodic grid: their connected pieces, and the region of least energy."""

import math

import numpy as np

from ..grid import Grid

_FINE_NODES = 2**14  # above this many, nodes are twice as wide
_RESOLUTION = 2**29  # SciPy's maximum flow counts in 32-bit integers


class Lattice:
    """The voxels ``inside`` a region as a graph, whose nodes are blocks about 0.5 sigma wide.

    Edges are the voxel faces that two nodes share, across the periodic boundary too.
    """

    def __init__(self, grid: Grid, inside: np.ndarray) -> None:
        self.grid, self.inside = grid, inside
        for width in (0.5, 1.0):
            rows = [
                np.arange(n) // round(width / h)
                for n, h in zip(grid.shape, grid.steps, strict=True)
            ]
            blocks = np.ravel_multi_index(np.ix_(*rows), grid.shape)
            names, self._nodes = np.unique(blocks[inside], return_inverse=True)
            if len(names) <= _FINE_NODES:
                break
        self.size = len(names)
        labels = self.spread(np.arange(self.size), -1)
        ends, areas = [], []
        for axis, step in enumerate(grid.steps):
            beyond = np.roll(labels, -1, axis)
            shared = inside & (beyond >= 0) & (beyond != labels)
            ends.append([labels[shared], beyond[shared]])
            areas.append(np.full(shared.sum(), grid.voxel_volume / step))
        self.edges, self.areas = np.concatenate(ends, axis=1), np.concatenate(areas)

    def total(self, field: np.ndarray) -> np.ndarray:
        """The sum of voxel values over each node."""
        return np.bincount(self._nodes, field[self.inside], self.size)

    def mean(self, field: np.ndarray) -> np.ndarray:
        return self.total(field) / np.bincount(self._nodes)

    def spread(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        """Copy each node's value to its voxels."""
        field = np.full(self.grid.shape, outside, values.dtype)
        field[self.inside] = values[self._nodes]
        return field

    def pieces(self, classes: np.ndarray) -> np.ndarray:
        """Label the connected components, joining only nodes of equal ``classes``."""
        from scipy.sparse import csgraph, csr_array

        first, second = self.edges[:, np.equal(*classes[self.edges])]
        graph = csr_array((np.ones(len(first)), (first, second)), (self.size,) * 2)
        return np.asarray(csgraph.connected_components(graph, directed=False)[1])

    def cheapest_region(self, costs: np.ndarray, tensions: np.ndarray) -> np.ndarray:
        """The nodes for which the sum of ``costs``, plus the energy of their boundary, is least.

        ``tensions`` is that energy per area on each edge. This is a minimum cut, so it is exact,
        and takes polynomial time.
        """
        if (costs >= 0).all() or (costs < 0).all():
            return costs < 0
        from scipy.sparse import csgraph, csr_array

        source, sink, nodes = self.size, self.size + 1, np.arange(self.size)
        gains, (first, second) = costs < 0, self.edges
        starts = np.concatenate([first, second, np.where(gains, source, nodes)])
        ends = np.concatenate([second, first, np.where(gains, nodes, sink)])
        capacities = np.concatenate([*[tensions * self.areas] * 2, abs(costs)])
        graph = csr_array((capacities, (starts, ends)), (self.size + 2,) * 2)
        total = math.fsum(abs(costs))
        graph.data = np.rint(graph.data.clip(max=total) * (_RESOLUTION / total))
        graph = graph.astype(np.int32)
        unsaturated = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
        reached = csgraph.breadth_first_order(unsaturated, source, return_predecessors=False)
        return np.isin(nodes, reached)
