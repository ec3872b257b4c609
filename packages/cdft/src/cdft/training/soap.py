"""SOAP: Adam in the eigenbasis of each weight matrix's gradient covariances (arXiv:2409.11321)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH = 10


class Soap:
    """For small networks: it keeps full covariances. ``state`` is all that a restart needs."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self.state: dict[int, dict[str, Any]] = {}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each parameter that has a gradient, and clear that gradient."""
        for index, parameter in enumerate(self.parameters):
            if parameter.grad is not None:
                gradient = parameter.grad.reshape(len(parameter), -1)
                state = self.state.setdefault(index, {"count": 0})
                parameter -= rate * _direction(state, gradient).view_as(parameter)
                parameter.grad = None


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    covariances = gradient @ gradient.T, gradient.T @ gradient
    if not state["count"]:
        state["mean"], state["square"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
        state["covariances"] = [torch.zeros_like(matrix) for matrix in covariances]
    for average, matrix in zip(state["covariances"], covariances, strict=True):
        average.lerp_(matrix, 1 - _MEMORY)
    if state["count"] < _REFRESH or state["count"] % _REFRESH == 0:
        bases = [torch.linalg.eigh(m.double())[1].to(gradient) for m in state["covariances"]]
        if state["count"]:  # carry the variances over to the new axes
            rows, columns = (
                (new.T @ old) ** 2 for new, old in zip(bases, state["bases"], strict=True)
            )
            state["square"] = rows @ state["square"] @ columns.T
        state["bases"] = [basis.contiguous() for basis in bases]  # as a checkpoint restores them
    state["count"] += 1
    left, right = state["bases"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.T @ gradient @ right) ** 2, 1 - _MEMORY)
    mean = left.T @ state["mean"] @ right / (1 - _MOMENTUM ** state["count"])
    spread = (state["square"] / (1 - _MEMORY ** state["count"])).sqrt()
    return left @ (mean / (spread + 1e-10)) @ right.T
