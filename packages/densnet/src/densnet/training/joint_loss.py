"""The loss of the last stage, which trains both networks together."""

import numpy as np
import torch
from torch import Tensor

import gto_basis
from sim_data.compute import to_device
from sim_data.training import ReplayedLoss

from ..nn.density import Encoded
from ..nn.graph import Graph
from .density_loss import DensityLoss
from .packing import Packed, Packer

_DENSITY_SHARE = 0.25  # at most this share of a batch's molecules have their densities compared


class JointLoss:
    """The losses of the two earlier stages, added.

    On an accelerator every batch is padded to one size, so that a step is one CUDA graph.
    """

    def __init__(self, density: DensityLoss) -> None:
        self.density, self.model, self.recipe = density, density.model, density.recipe
        self.packer = Packer(density.model, density.labels)
        self.replayed: ReplayedLoss | None = None

    def __call__(self, batch: np.ndarray, share: slice, random: np.random.Generator) -> Tensor:
        """The contribution of this process's ``share`` of the ``batch`` to its mean loss."""
        items, own = self.packer.items, batch[share].tolist()
        most = max(round(_DENSITY_SHARE * len(batch)), 1)
        compared = [index for index in batch.tolist() if items[index].source][:most]
        first, padded = [n for n in own if n in compared], self.model.device.type != "cpu"
        samples = np.zeros(((most if padded else len(first)) + 1, self.recipe.points, 6), "f4")
        if first:
            samples[: len(first)] = self.density.samples(first, random)
            samples[..., 4] /= len(compared)  # the points' weights
        order = first + [index for index in own if index not in first]
        atoms = sum(len(items[index].atoms) for index in batch)
        room = self.packer.room(len(own), most) if padded else None
        arrays = self.packer.pack(order, len(first), samples, (atoms, len(batch)), room)
        packed = [to_device(each, self.model.device) for each in arrays]
        if padded and not self.replayed:
            self.replayed = ReplayedLoss(self.loss, list(self.model.network.parameters()), *packed)
        return (self.replayed or self.loss)(*packed)

    def loss(self, *tensors: Tensor) -> Tensor:
        batch, network, recipe = Packed(*tensors), self.model.network, self.recipe
        graph = Graph(*batch[:4], molecules=len(batch.energies), complete=False)
        energies, forces, features, edges = network.with_features(graph, batch.positions, True)
        state = Encoded(features, edges, network.sphere, graph, batch.positions, batch.bonds)
        correction = network.density.correction(state, dipole_only=False)
        parts = (correction.on_atoms, batch.atom_rows), (correction.on_bonds, batch.bond_rows)
        leading = [(_first(expansion, len(rows)), rows) for expansion, rows in parts]
        afe = self.density.fractional_errors(leading, batch.samples).sum()
        dipoles = (graph.sum(correction.dipoles()) - batch.dipoles).norm(dim=1)
        molecular = recipe.energy_weight * (graph.sum(energies) - batch.energies).abs()
        molecular = molecular + recipe.density_weight * recipe.dipole_weight * dipoles
        force = batch.atom_weights @ torch.linalg.vector_norm(forces - batch.forces, dim=1)
        return force + batch.molecule_weights @ molecular + recipe.density_weight * afe


def _first(expansion: gto_basis.Expansion, sites: int) -> gto_basis.Expansion:
    tensors = expansion.centres, expansion.exponents, expansion.coefficients
    return gto_basis.Expansion(*(each[:sites] for each in tensors))
