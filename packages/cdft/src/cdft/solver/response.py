"""An approximate inverse of the free energy's Hessian, from the uniform fluid's S(k)."""

import torch
from torch import Tensor

from cace_grid import correlate

from ..functionals.on_grid import GridFunctional
from ..grid import SPACE

_STRUCTURE_LIMITS = 0.02, 2.5  # keeps the operator positive, even inside the spinodal


def smoothed(density: Tensor, model: GridFunctional) -> Tensor:
    """The total density (x, y, z) of all species, with its molecular layers evened out."""
    return correlate(density.sum(0), model.blur)[0]


def typical_density(smooth: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean of a `smoothed` density, within the range of a fluid."""
    return ((weight * smooth).sum() / weight.sum().clamp(min=1e-30)).clamp(1e-3, 1.0)


def structure_filter(model: GridFunctional, bulk_density: float, like: Tensor) -> Tensor:
    """(S(k) - 1) / rho of a uniform fluid with the composition of ``like``, as (1, kx, ky, kz)."""
    low, high = _STRUCTURE_LIMITS
    amounts = like.sum(SPACE) + 1e-20
    c2 = model.uniform_c2(bulk_density, amounts / amounts.sum(), rough=True)
    stiffness = (1 - bulk_density * c2).clamp(1 / high, 1 / low)
    return ((1 / stiffness - 1) / bulk_density)[None]


def respond(push: Tensor, density: Tensor, bulk_density: Tensor | float, filter_: Tensor) -> Tensor:
    """The change of ln(rho) that a change ``push`` of the local mu / T would cause.

    Dense regions respond like the bulk fluid and dilute ones like an ideal gas. Where
    ``bulk_density`` is below that of the filter, the response lies between the two. Fields are
    (..., species, x, y, z), and only the total density responds like the bulk. The operator is
    symmetric and positive in the inner product weighted by ``density``.
    """
    return push + crowding_response(density * push, density, bulk_density, filter_)


def crowding_response(
    source: Tensor, density: Tensor, bulk_density: Tensor | float, filter_: Tensor
) -> Tensor:
    """The part of `respond` that the other particles cause, where ``source`` is rho * push."""
    source, density = source.sum(-4, keepdim=True), density.sum(-4, keepdim=True)
    share = torch.rsqrt((density / bulk_density).clamp(min=0.6))
    return share * correlate(share * source, filter_).squeeze(-4)
