"""A loss and its gradient as one CUDA graph."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..compute.devices import replayed


class ReplayedLoss:
    """``loss``, for arguments shaped like the ``example``.

    The result can be differentiated once, with respect to the ``weights``.
    """

    def __init__(
        self, loss: Callable[..., Tensor], weights: Sequence[Tensor], *example: Tensor
    ) -> None:
        self.loss, self.weights = loss, weights
        self._replay = replayed(self.with_gradient, *example)

    @property
    def is_graph(self) -> bool:
        return self._replay != self.with_gradient

    def with_gradient(self, *arguments: Tensor) -> Sequence[Tensor]:
        """What the graph records: the loss, and its gradient as one vector."""
        value = self.loss(*arguments)
        gradients = torch.autograd.grad(value, self.weights, materialize_grads=True)
        return value.detach(), _flat(gradients)

    def __call__(self, *arguments: Tensor) -> Tensor:
        value, gradient = self._replay(*arguments)
        return with_slope(value, gradient, self.weights)


def with_slope(value: Tensor, gradient: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """``value``, as a function of the ``weights`` whose ``gradient`` is known as one vector."""
    flat = _flat(weights)
    return value + (flat - flat.detach()) @ gradient


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.flatten() for each in tensors])
