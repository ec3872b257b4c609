"""SOAP (arXiv:2409.11321): Adam in the eigenbasis of Shampoo's preconditioner.

Both trainers use it. Their networks have many small matrices, so a step would mostly be Python
overhead; matrices of one shape are therefore stacked and updated together.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _VARIANCE_DECAY = 0.95, 0.99
_REFRESH = 20  # steps between updates of the eigenbases


class Soap:
    """The SOAP optimiser. Its ``state`` is all that a checkpoint has to store."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self.parameters, self.weight_decay = list(parameters), weight_decay
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, parameter in enumerate(self.parameters):
            groups.setdefault(parameter.shape, []).append(index)
        self.groups = list(groups.values())
        self.state = [self._start(self._stack(self.parameters, group)) for group in self.groups]

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Move the parameters against their ``gradients``."""
        for group, state in zip(self.groups, self.state, strict=True):
            state["count"] += 1
            size = (
                rate
                * (1 - _VARIANCE_DECAY ** state["count"]) ** 0.5
                / (1 - _MOMENTUM ** state["count"])
            )
            update = self._update(self._stack(gradients, group), state)
            for index, change in zip(group, update.chunk(len(group)), strict=True):
                parameter = self.parameters[index].detach()
                parameter.mul_(1 - rate * self.weight_decay)
                parameter.sub_(change.view_as(parameter), alpha=size)

    def _stack(self, tensors: Sequence[Tensor], group: list[int]) -> Tensor:
        matrices = [torch.atleast_2d(tensors[index].detach()) for index in group]
        return torch.stack(matrices).flatten(0, -3)

    def _start(self, like: Tensor) -> dict[str, Any]:
        eyes = [like.new_ones(len(like), n).diag_embed() for n in like.shape[1:]]
        return {
            "count": 0,
            "mean": torch.zeros_like(like),
            "square": torch.zeros_like(like),
            "covariances": [0 * eye for eye in eyes],
            "bases": eyes,
        }

    def _update(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        left, right = state["bases"]
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].lerp_((left.mT @ gradient @ right).square(), 1 - _VARIANCE_DECAY)
        rotated = left.mT @ state["mean"] @ right / (state["square"].sqrt() + 1e-8)
        for covariance, side in zip(state["covariances"], (gradient, gradient.mT), strict=True):
            covariance.baddbmm_(side, side.mT, beta=_VARIANCE_DECAY, alpha=1 - _VARIANCE_DECAY)
        if state["count"] % _REFRESH == 0 or state["count"] < 10:
            step = partial(_power_step, damping=max(state["count"] ** -2, 1e-5))
            new_left, new_right = map(step, state["covariances"], state["bases"])
            state["square"] = (new_left.mT @ left).square() @ state["square"]
            state["square"] = state["square"] @ (right.mT @ new_right).square()
            state["bases"] = [new_left, new_right]
        return left @ rotated @ right.mT


def _power_step(covariance: Tensor, basis: Tensor, damping: float) -> Tensor:
    """One step of power iteration towards the eigenbasis of ``covariance``.

    The ``damping`` holds still the directions that have had no gradient. Early on these are the
    majority, and rounding errors would otherwise choose them differently in each run.
    """
    scale = covariance.diagonal(dim1=1, dim2=2).mean(dim=1).clamp_min(1e-30)[:, None, None]
    return torch.linalg.qr(covariance / scale @ basis + damping * basis).Q.contiguous()
