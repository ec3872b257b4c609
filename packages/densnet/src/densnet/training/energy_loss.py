"""The loss of the second stage: forces and energies, with the density network frozen."""

from functools import partial
from warnings import catch_warnings

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from sim_data.compute import to_device
from sim_data.storage import DiskCache

from ..model.trained import Model
from ..nn.graph import Graph
from .labels import Labels
from .recipe import Recipe

_MOST_BYTES = 4e9
_ATOMS_AT_ONCE = 600


class EnergyLoss:
    """Mean errors of the forces, as vector lengths, and of the energy.

    Two thirds of each step would be spent in the frozen density network. So each molecule's density
    parameters and their Jacobian are computed once and cached, if that saves time and fits on disk.
    """

    def __init__(self, model: Model, labels: Labels, recipe: Recipe) -> None:
        self.model, self.labels, self.recipe = model, labels, recipe
        atoms = np.array([len(item.atoms) for item in labels.items])
        size = 4 * 27 * model.network.density.width * (atoms**2).sum()
        repays = recipe.energy_steps * recipe.batch > 3 * atoms.sum()
        wanted = repays and size < _MOST_BYTES
        self.stored = (
            DiskCache(lambda array: to_device(array, self.model.device)) if wanted else None
        )
        self._atoms = atoms

    def __call__(self, batch: np.ndarray, share: slice, random: np.random.Generator) -> Tensor:
        """The contribution of this process's ``share`` of the ``batch`` to its mean loss."""
        items, device = [self.labels.items[index] for index in batch[share]], self.model.device
        graph, positions = self.model.batch([item.atoms for item in items])
        if self.stored is None:
            energies, forces = self.model.network(graph, positions, differentiable=True)
        else:
            rows = [self.stored.get(n, partial(self._linearised, n)) for n in batch[share].tolist()]
            energies, forces = self._from_cache(rows, graph, positions)
        forces = forces - to_device(np.vstack([item.forces for item in items]), device)
        totals = graph.sum(energies + self.model.offsets[graph.species])
        totals = totals - to_device([item.energy for item in items], device, torch.float64)
        force_loss = forces.norm(dim=1).sum() / int(self._atoms[batch].sum())
        return force_loss + self.recipe.energy_weight * totals.abs().sum() / len(batch)

    def _from_cache(
        self, rows: list[list[Tensor]], graph: Graph, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        network = self.model.network
        values, jacobian = zip(*rows, strict=True)
        own = torch.cat(values).requires_grad_()
        vectors = graph.vectors(positions).to(network.dtype).requires_grad_()
        columns = (
            torch.arange(len(self.model.elements), device=own.device) == graph.species[:, None]
        )
        parameters = (own.transpose(0, 1)[:, :, None] * columns[..., None]).flatten(2)
        energies = network.energy(parameters, network.edges(graph, vectors), network.sphere)
        by_parameters, by_vectors = torch.autograd.grad(
            energies.sum(), (own, vectors), create_graph=True
        )
        parts = zip(jacobian, by_parameters.split(list(map(len, values))), strict=True)
        through_density = torch.cat([matrix @ part.flatten() for matrix, part in parts])
        return energies, graph.forces(by_vectors) - through_density.view(-1, 3)

    def _linearised(self, index: int) -> tuple[Tensor, Tensor]:
        """A molecule's parameters [atoms, 9, width], and Jacobian [3 * atoms, parameters]."""
        atoms, network = self.labels.items[index].atoms, self.model.network
        moves = torch.eye(3 * len(atoms), dtype=torch.float64, device=self.model.device)
        rows = []
        for part in moves.split(max(1, _ATOMS_AT_ONCE // len(atoms))):
            graph, positions = self.model.batch([atoms] * len(part))
            # Torch's forward mode warns of its own use of torch.jit.
            with (
                forward_ad.dual_level(),
                catch_warnings(action="ignore", category=FutureWarning),
            ):
                moving = forward_ad.make_dual(positions, part.view(-1, 3))
                features, _ = network.encode(graph, graph.vectors(moving))
                wide = network.density.parameters_on_atoms(features, graph.species)
                own = network.density.compact(wide).transpose(0, 1)
                values, jacobian = forward_ad.unpack_dual(own)
            rows.append(jacobian.reshape(len(part), -1))
        return values[: len(atoms)].clone(), torch.cat(rows)
