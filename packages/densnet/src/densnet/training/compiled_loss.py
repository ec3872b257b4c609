"""The joint loss and its gradient as compiled code, for long training runs on the CPU."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

import gto_basis
from sim_data.compute import Cache, Cores
from sim_data.training import with_slope

from ..nn.network import Network
from .packing import Packed

_HERE = Path(__file__).parent
_LOSSES = [_HERE / f"{name}_loss.py" for name in ("compiled", "density", "joint")]
CACHE = Cache("densnet", [_HERE.parent / "nn", *_LOSSES, Path(gto_basis.__file__).parent])
_CORES = Cores(4)


class _Wrapped(nn.Module):
    def __init__(self, network: Network, loss: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network, self.forward = network, loss


class CompiledLoss:
    """``loss`` of a `Packed` batch of any size, which can be differentiated once.

    The network's stored tensors are arguments of the code, so one build serves every run with the
    same architecture, number of elements and ``points``. A failed build raises `RuntimeError`.
    """

    def __init__(self, network: Network, loss: Callable[..., Tensor], points: int) -> None:
        module = _Wrapped(network, loss)
        stored = module.state_dict(keep_vars=True)
        self.weights, self.stored = list(network.parameters()), list(stored.values())
        learned = [name for name, _ in module.named_parameters()]

        def with_gradient(*tensors: Tensor) -> Sequence[Tensor]:
            values, batch = dict(zip(stored, tensors, strict=False)), tensors[len(stored) :]
            with torch.enable_grad():
                leaves = {name: values[name].detach().requires_grad_() for name in learned}
                value = torch.func.functional_call(module, values | leaves, batch)
                slopes = torch.autograd.grad(value, list(leaves.values()), materialize_grads=True)
            return value.detach(), torch.cat([each.flatten() for each in slopes])

        batch = _example(len(network.elements), points)
        state = [each.detach() for each in self.stored]
        axes = [[0, 1] if name in ("senders", "padding") else [0] for name in Packed._fields]
        constants = nn.ModuleList([nn.ParameterList([0 * state[0][0]]), network.sphere])
        path = CACHE.path(constants, network.sizes, len(network.elements), points)
        example, axes = [*state, *batch], [[]] * len(state) + axes
        self.code = CACHE.build(path, with_gradient, example, axes, one_thread=True)

    @classmethod
    def attempt(cls, *arguments: Any) -> Self | None:
        """The compiled loss, or None if this machine allows none."""
        try:
            return cls(*arguments) if CACHE.automatic else None
        except RuntimeError as error:
            CACHE.give_up(error)
            return None

    def __call__(self, batches: Sequence[Sequence[Tensor]]) -> Tensor:
        """The sum of the losses of some ``batches``, which the cores share."""
        state = [each.detach().contiguous() for each in self.stored]
        results = _CORES.map(lambda batch: self.code(*state, *batch), batches)
        value, gradient = (torch.stack(each).sum(dim=0) for each in zip(*results, strict=True))
        return with_slope(value, gradient, self.weights)


def _example(elements: int, points: int) -> Packed:
    """A helix of atoms. Its sizes are distinct primes, so that the tracer relates no two."""
    atoms, neighbours, bonds, molecules = 83, 17, 167, 11
    index, random = torch.arange(atoms), torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.rand(shape, generator=random, dtype=torch.float32)

    return Packed(
        species=index % elements,
        senders=(index[:, None] + 1 + torch.arange(neighbours)) % atoms,
        molecule=index * molecules // atoms,
        padding=0 * noise(atoms, neighbours, 1),
        positions=torch.stack([index.sin(), index.cos(), index], dim=1).float(),
        bonds=torch.arange(bonds) % atoms * neighbours,
        forces=noise(atoms, 3),
        atom_weights=noise(atoms) / atoms,
        energies=noise(molecules),
        dipoles=noise(molecules, 3),
        molecule_weights=noise(molecules, 3) / molecules,
        samples=noise(molecules, points, 6),
    )
