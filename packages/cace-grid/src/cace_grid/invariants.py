"""Products of Cartesian moments, symmetrised over the cubic group.

A reflection flips the sign of a product whose total power along that axis is odd, so only products
that are even along all three axes contribute. The six permutations of the axes sort these products
into orbits, and the mean over each orbit is one invariant.
"""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

Exponents = tuple[int, ...]
Moment = tuple[int, Exponents]  # channel, and the powers of x, y and z

MAX_PRODUCTS = 2_000_000


def monomial_exponents(degree: int) -> list[Exponents]:
    """The powers of x, y and z with a sum of at most ``degree``, lowest sum first."""
    powers = itertools.product(range(degree, -1, -1), repeat=3)
    return sorted((power for power in powers if sum(power) <= degree), key=sum)


class Invariants(nn.Module):
    """Every cubic invariant that is a product of up to ``order`` moments.

    Channel c contributes the moments up to the degree ``degrees[c]``. ``moments`` lists the inputs.
    ``labels`` names each output by one product from its orbit. ``counts[n - 1]`` is the number of
    outputs that are products of n moments.
    """

    def __init__(
        self, degrees: Sequence[int], order: int, *, device: torch.device | str | None = None
    ) -> None:
        super().__init__()
        if not degrees or min(degrees) < 0 or order < 1:
            raise ValueError(
                f"degrees must be 0 or more and the order 1 or more, got {degrees} and {order}"
            )
        size = sum(math.comb(degree + 3, 3) for degree in degrees)
        if math.comb(size + order, order) > MAX_PRODUCTS:
            raise ValueError(f"{size} moments to order {order} make over {MAX_PRODUCTS:,} products")
        self.moments: list[Moment] = [
            (channel, powers)
            for channel, degree in enumerate(degrees)
            for powers in monomial_exponents(degree)
        ]
        orbits = [_orbits(self.moments, factors) for factors in range(1, order + 1)]
        self.counts = [len(level) for level in orbits]
        self.labels = [
            tuple(self.moments[index] for index in orbit[0]) for level in orbits for orbit in level
        ]
        self.levels = nn.ModuleList(_OrbitMeans(level, device) for level in orbits)

    def forward(self, moments: Tensor, dim: int = -4) -> Tensor:
        """The invariants of ``moments``. Along the axis ``dim``, they take the moments' place."""
        if moments.shape[dim] != len(self.moments):
            raise ValueError(
                f"axis {dim} must hold {len(self.moments)} moments, got shape {list(moments.shape)}"
            )
        rows = moments.movedim(dim, 0)
        flat = rows.reshape(len(rows), -1)
        invariants = torch.cat([level(flat) for level in self.levels])
        return invariants.view(len(invariants), *rows.shape[1:]).movedim(0, dim)


class _OrbitMeans(nn.Module):
    """The invariants of one order: the mean of the products of moments in each orbit."""

    factors: Tensor
    owners: Tensor
    sizes: Tensor

    def __init__(self, orbits: list[list[tuple[int, ...]]], device: torch.device | str | None):
        super().__init__()
        buffers = {
            "factors": list(zip(*itertools.chain(*orbits), strict=True)),
            "owners": [index for index, orbit in enumerate(orbits) for _ in orbit],
            "sizes": [[len(orbit)] for orbit in orbits],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, device=device), persistent=False)

    def forward(self, moments: Tensor) -> Tensor:
        products = moments.index_select(0, self.factors[0])
        for factor in self.factors[1:]:
            products = products * moments.index_select(0, factor)
        sums = moments.new_zeros(len(self.sizes), moments.shape[1])
        return sums.index_add_(0, self.owners, products) * self.sizes.to(sums.dtype).reciprocal()


def _orbits(moments: list[Moment], factors: int) -> list[list[tuple[int, ...]]]:
    """The orbits of products of this many ``factors``. A product is a tuple of moment indices."""
    place = {moment: index for index, moment in enumerate(moments)}
    images = [
        [place[channel, tuple(powers[axis] for axis in axes)] for channel, powers in moments]
        for axes in itertools.permutations(range(3))
    ]
    parities = [sum(n % 2 << axis for axis, n in enumerate(powers)) for _, powers in moments]
    orbits = []
    for product in itertools.combinations_with_replacement(range(len(moments)), factors):
        parity = 0
        for index in product:
            parity ^= parities[index]
        if parity == 0:
            orbit = sorted({tuple(sorted(image[index] for index in product)) for image in images})
            if orbit[0] == product:
                orbits.append(orbit)
    return orbits
