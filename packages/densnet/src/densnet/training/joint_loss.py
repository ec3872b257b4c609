"""The loss of the last stage, which trains both networks together."""

import numpy as np
import torch
from torch import Tensor

from sim_data.compute import to_device
from sim_data.training import ReplayedLoss

from ..nn.density import Encoded
from ..nn.graph import Graph
from .compiled_loss import CompiledLoss
from .density_loss import DensityLoss
from .packing import Packed, Packer, Room
from .points import spread_shares

_POINT_SHARE = 0.25  # of the recipe's points; with all, the density would take most of a step
_GROUP_ATOMS = 90  # on the CPU, more atoms at a time would leave the processor's cache
_LONG_RUN = 30_000  # molecules in all steps; on fewer, compiling takes longer than it saves


class JointLoss:
    """The losses of the two earlier stages, added.

    On an accelerator every batch is padded to one size, so that a step is one CUDA graph. On the
    CPU a batch is divided into groups of similar molecules, and a long run compiles the loss.
    """

    def __init__(self, density: DensityLoss) -> None:
        self.density, self.model, recipe = density, density.model, density.recipe
        self.packer = Packer(self.model, density.labels, recipe)
        self.points = max(2, round(_POINT_SHARE * recipe.points))
        self.replayed: ReplayedLoss | None = None
        self.compiled: CompiledLoss | None = None
        network, is_long = self.model.network, recipe.joint_steps * recipe.batch >= _LONG_RUN
        if is_long and self.model.device.type == "cpu" and network.sizes.basis == "bonded":
            self.compiled = CompiledLoss.attempt(network, self.loss, self.points)

    def __call__(self, batch: np.ndarray, share: slice, random: np.random.Generator) -> Tensor:
        """The contribution of this process's ``share`` of the ``batch`` to its mean loss."""
        own, shares = batch[share].tolist(), spread_shares(self.points, random)
        if self.model.device.type != "cpu":
            tensors = self.packed(own, batch, shares, self.packer.room(len(own)))
            weights = list(self.model.network.parameters())
            self.replayed = self.replayed or ReplayedLoss(self.loss, weights, *tensors)
            return self.replayed(*tensors)
        groups = [self.packed(group, batch, shares) for group in self._groups(own)]
        if self.compiled:
            return self.compiled(groups)
        return torch.stack([self.loss(*each) for each in groups]).sum()

    def packed(
        self, group: list[int], batch: np.ndarray, shares: np.ndarray, room: Room | None = None
    ) -> list[Tensor]:
        """The arguments of `loss` for a ``group`` of the labels in a ``batch``."""
        arrays = self.packer.pack(group, batch, self.density.samples(group, shares), room)
        return [to_device(each, self.model.device) for each in arrays]

    def loss(self, *tensors: Tensor) -> Tensor:
        """The ``tensors`` are those of `Packed`, which hold the recipe's weights too."""
        batch, network = Packed(*tensors), self.model.network
        graph = Graph(*batch[:4], molecules=batch.energies.shape[0], complete=False)
        energies, forces, features, edges = network.with_features(graph, batch.positions, True)
        state = Encoded(features, edges, network.sphere, graph, batch.positions, batch.bonds)
        correction = network.density.correction(state, dipole_only=False)
        errors = [
            (graph.sum(energies) - batch.energies).abs(),
            (graph.sum(correction.dipoles()) - batch.dipoles).norm(dim=1),
            self.density.fractional_errors(correction, graph, batch.samples),
        ]
        force = batch.atom_weights @ torch.linalg.vector_norm(forces - batch.forces, dim=1)
        return force + (batch.molecule_weights * torch.stack(errors, dim=1)).sum()

    def _groups(self, indices: list[int]) -> list[list[int]]:
        """Each atom of a group is padded to the most neighbours, so sorting saves work."""
        sizes = np.array([len(self.packer.items[index].atoms) for index in indices])
        order = np.argsort(sizes, kind="stable")
        ends = np.cumsum(sizes[order])
        places = (ends - 1) * -(-ends[-1] // _GROUP_ATOMS) // ends[-1]
        return [np.take(indices, order[places == n]).tolist() for n in np.unique(places)]
