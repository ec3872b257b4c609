"""The slopes of phi and their gradient in the weights, as compiled code for long training runs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..functionals.base import Functional, Spacing
from .compiled import CACHE, example_inputs, is_built_in

_CHUNK = 1040  # voxels at a time, so that the work stays in the processor's cache


class _Slopes(nn.Module):
    def __init__(self, functional: Functional) -> None:
        super().__init__()
        self.functional = functional

    def forward(self, weighted: Tensor, temperature: Tensor, keep_graph: bool) -> Tensor:
        spacing = Spacing(self.functional.spacings[0], temperature)
        return self.functional.local_slopes(weighted, temperature, spacing, keep_graph)[1]


class TrainingSlopes:
    """Differentiable `Functional.local_slopes` of a two-grid functional, which ignores the spacing.

    The weights are arguments of the code, so one build serves every run of the same settings.
    """

    def __init__(self, functional: Functional) -> None:
        module = _Slopes(functional)
        names, self.weights = zip(*module.named_parameters(), strict=True)

        def slopes(weighted: Tensor, temperature: Tensor, *weights: Tensor, graph: bool) -> Tensor:
            arguments = weighted, temperature, graph
            return torch.func.functional_call(
                module, dict(zip(names, weights, strict=True)), arguments
            )

        def forward(*inputs: Tensor) -> Sequence[Tensor]:
            return [slopes(*inputs, graph=False)]

        def backward(
            pull: Tensor, weighted: Tensor, t: Tensor, *weights: Tensor
        ) -> Sequence[Tensor]:
            with torch.enable_grad():
                first, *others = leaves = [
                    x.detach().requires_grad_() for x in (weighted, *weights)
                ]
                total = (slopes(first, t, *others, graph=True) * pull).sum()
                return torch.autograd.grad(total, leaves, materialize_grads=True)

        weighted = example_inputs(functional, functional.spacings[0])
        weights = [0.1 * (1e3 * each.detach().cumsum(-1) + 1).sin() for each in self.weights]
        inputs = weighted, 1.3 + 0 * weighted[0, 0], *weights
        axes = [[2], [0], *[[]] * len(weights)]
        blank = nn.ParameterList([functional.tensor([0.0])])  # names the device and the precision
        forward_path, backward_path = (
            CACHE.path(blank, functional.form, functional.settings, name) for name in ("to", "fro")
        )
        self.forward = CACHE.build(forward_path, forward, inputs, axes)
        self.backward = CACHE.build(
            backward_path, backward, (weighted.cos(), *inputs), [[2], *axes]
        )

    @classmethod
    def attempt(cls, functional: Functional) -> "TrainingSlopes | None":
        """The compiled slopes, or None if this functional or this machine allows none."""
        if not (CACHE.automatic and functional.band and is_built_in(functional)):
            return None
        try:
            return cls(functional)
        except RuntimeError as error:
            CACHE.give_up(error)
            return None

    def __call__(self, weighted: Tensor, temperature: Tensor) -> Tensor:
        return _Chunked.apply(self, weighted, temperature, *self.weights)


class _Chunked(torch.autograd.Function):
    """Runs the code on chunks of voxels. The backward pass recomputes what the forward one did."""

    @staticmethod
    def forward(
        ctx: Any, code: TrainingSlopes, weighted: Tensor, t: Tensor, *weights: Tensor
    ) -> Tensor:
        ctx.code, ctx.weights = code, [each.detach() for each in weights]
        ctx.chunks = list(zip(_chunks(weighted), _chunks(t), strict=True))
        return torch.cat([code.forward(*chunk, *ctx.weights)[0] for chunk in ctx.chunks], -1)

    @staticmethod
    def backward(ctx: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        pairs = zip(_chunks(pull), ctx.chunks, strict=True)
        results = [ctx.code.backward(part, *chunk, *ctx.weights) for part, chunk in pairs]
        weighted, *weights = zip(*results, strict=True)
        return None, torch.cat(weighted, -1), None, *(torch.stack(each).sum(0) for each in weights)


def _chunks(values: Tensor) -> list[Tensor]:
    count = -(-values.shape[-1] // _CHUNK) if values.is_cpu else 1
    return [each.contiguous() for each in values.detach().tensor_split(count, -1)]
