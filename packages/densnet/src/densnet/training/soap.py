"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner.

These networks have a hundred small matrices, so a step would mostly be Python overhead. Matrices of
one shape are therefore stacked and updated together.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH = 20  # steps between updates of the eigenbases


class Soap:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self.parameters = list(parameters)
        self.weight_decay = weight_decay
        groups: dict[torch.Size, list[int]] = {}
        for index, parameter in enumerate(self.parameters):
            groups.setdefault(parameter.shape, []).append(index)
        self.groups = list(groups.values())
        self.state = [_start(_stack([self.parameters[i] for i in group])) for group in self.groups]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float, count: int) -> None:
        """Take step number ``count``, from 1."""
        size = rate * (1 - _MEMORY**count) ** 0.5 / (1 - _MOMENTUM**count)
        refresh = count % _REFRESH == 0 or count < 10
        for group, state in zip(self.groups, self.state, strict=True):
            update = _update(_stack([gradients[i] for i in group]), state, refresh)
            for index, change in zip(group, update.chunk(len(group)), strict=True):
                parameter = self.parameters[index]
                parameter.mul_(1 - rate * self.weight_decay)
                parameter.sub_(change.view_as(parameter), alpha=size)


def _stack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.stack([torch.atleast_2d(each.detach()) for each in tensors]).flatten(0, -3)


def _start(like: Tensor) -> dict[str, Any]:
    eyes = [torch.eye(n, device=like.device).repeat(len(like), 1, 1) for n in like.shape[1:]]
    return {
        "mean": torch.zeros_like(like),
        "square": torch.zeros_like(like),
        "covariances": [torch.zeros_like(eye) for eye in eyes],
        "bases": eyes,
    }


def _update(gradient: Tensor, state: dict[str, Any], refresh: bool) -> Tensor:
    left, right = state["bases"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.mT @ gradient @ right).square(), 1 - _MEMORY)
    update = left @ (left.mT @ state["mean"] @ right / (state["square"].sqrt() + 1e-8)) @ right.mT
    for covariance, side in zip(state["covariances"], (gradient, gradient.mT), strict=True):
        covariance.baddbmm_(side, side.mT, beta=_MEMORY, alpha=1 - _MEMORY)
    if refresh:
        new_left, new_right = map(_power_step, state["covariances"], state["bases"])
        state["square"] = (new_left.mT @ left).square() @ state["square"]
        state["square"] = state["square"] @ (right.mT @ new_right).square()
        state["bases"] = [new_left, new_right]
    return update


def _power_step(covariance: Tensor, basis: Tensor) -> Tensor:
    scale = covariance.diagonal(dim1=1, dim2=2).mean(dim=1).clamp_min(1e-30)[:, None, None]
    # The added identity keeps directions with no gradient where they are.
    return torch.linalg.qr(covariance / scale @ basis + 1e-5 * basis).Q.contiguous()
