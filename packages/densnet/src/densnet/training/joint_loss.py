"""The loss of the last stage, which trains both networks together."""

import numpy as np
import torch
from torch import Tensor

import gto_basis
from sim_data.compute import to_device
from sim_data.training import ReplayedLoss

from ..nn.density import Encoded
from ..nn.graph import Graph
from .compiled_loss import CompiledLoss
from .density_loss import DensityLoss
from .packing import Packed, Packer, Room

_DENSITY_SHARE = 0.25  # at most this share of a batch's molecules have their densities compared
_GROUP_ATOMS = 90  # on the CPU, more atoms at a time would leave the processor's cache
_LONG_RUN = 30_000  # molecules in all steps; compiling takes as long as it then saves on half


class JointLoss:
    """The losses of the two earlier stages, added.

    On an accelerator every batch is padded to one size, so that a step is one CUDA graph. On the
    CPU a batch is divided into groups of similar molecules, and a long run compiles the loss.
    """

    def __init__(self, density: DensityLoss) -> None:
        self.density, self.model, self.recipe = density, density.model, density.recipe
        self.packer = Packer(density.model, density.labels)
        self.replayed: ReplayedLoss | None = None
        self.compiled: CompiledLoss | None = None
        network, recipe = self.model.network, self.recipe
        is_long = recipe.joint_steps * recipe.batch >= _LONG_RUN
        if is_long and self.model.device.type == "cpu" and network.sizes.basis == "bonded":
            weights = recipe.energy_weight, recipe.dipole_weight, recipe.density_weight
            self.compiled = CompiledLoss.attempt(network, self.loss, recipe.points, weights)

    def __call__(self, batch: np.ndarray, share: slice, random: np.random.Generator) -> Tensor:
        """The contribution of this process's ``share`` of the ``batch`` to its mean loss."""
        items, own = self.packer.items, batch[share].tolist()
        most = max(round(_DENSITY_SHARE * len(batch)), 1)
        compared = [index for index in batch.tolist() if items[index].source][:most]
        sizes = {index: len(items[index].atoms) for index in batch.tolist()}

        def packed(group: list[int], rows: int, room: Room | None) -> list[Tensor]:
            first = [index for index in group if index in compared]
            samples = np.zeros((max(rows, len(first)) + 1, self.recipe.points, 6), "f4")
            if first:
                samples[: len(first)] = self.density.samples(first, random)
                samples[..., 4] /= len(compared)  # the points' weights
            order = first + [index for index in group if index not in first]
            totals = sum(sizes.values()), len(batch)
            arrays = self.packer.pack(order, len(first), samples, totals, room)
            return [to_device(each, self.model.device) for each in arrays]

        if self.model.device.type != "cpu":
            tensors = packed(own, most, self.packer.room(len(own), most))
            weights = list(self.model.network.parameters())
            self.replayed = self.replayed or ReplayedLoss(self.loss, weights, *tensors)
            return self.replayed(*tensors)
        # Every atom of a group is padded to the most neighbours, so sorting saves a third of them.
        own.sort(key=sizes.get)
        ends = np.cumsum([sizes[index] for index in own])
        places = (ends - 1) * -(-ends[-1] // _GROUP_ATOMS) // ends[-1]
        groups = [np.compress(places == n, own).tolist() for n in np.unique(places)]
        batches = [packed(group, 1, None) for group in groups]
        if self.compiled:
            return self.compiled(batches)
        return torch.stack([self.loss(*each) for each in batches]).sum()

    def loss(self, *tensors: Tensor) -> Tensor:
        batch, network, recipe = Packed(*tensors), self.model.network, self.recipe
        graph = Graph(*batch[:4], molecules=batch.energies.shape[0], complete=False)
        energies, forces, features, edges = network.with_features(graph, batch.positions, True)
        state = Encoded(features, edges, network.sphere, graph, batch.positions, batch.bonds)
        correction = network.density.correction(state, dipole_only=False)
        parts = (correction.on_atoms, batch.atom_rows), (correction.on_bonds, batch.bond_rows)
        leading = [(_first(expansion, rows.shape[0]), rows) for expansion, rows in parts]
        afe = self.density.fractional_errors(leading, batch.samples).sum()
        dipoles = (graph.sum(correction.dipoles()) - batch.dipoles).norm(dim=1)
        molecular = recipe.energy_weight * (graph.sum(energies) - batch.energies).abs()
        molecular = molecular + recipe.density_weight * recipe.dipole_weight * dipoles
        force = batch.atom_weights @ torch.linalg.vector_norm(forces - batch.forces, dim=1)
        return force + batch.molecule_weights @ molecular + recipe.density_weight * afe


def _first(expansion: gto_basis.Expansion, sites: int) -> gto_basis.Expansion:
    tensors = expansion.centres, expansion.exponents, expansion.coefficients
    return gto_basis.Expansion(*(each[:sites] for each in tensors))
