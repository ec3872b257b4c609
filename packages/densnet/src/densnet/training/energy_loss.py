"""The loss of the second stage: forces and energies, with the density network frozen."""

from warnings import catch_warnings

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..graph import Graph
from ..labels import Labels
from ..model import Model
from .recipe import Recipe

_MOST_BYTES = 2e9
_ATOMS_AT_ONCE = 600


class EnergyLoss:
    """Mean errors of the forces, as vector lengths, and of the energy.

    Two thirds of a step would go into the frozen density network. So, where that repays its cost
    and fits in memory, each molecule's density parameters and their slopes are computed once.
    """

    def __init__(self, model: Model, labels: Labels, recipe: Recipe) -> None:
        self.model, self.labels, self.recipe = model, labels, recipe
        atoms = np.array([len(item.atoms) for item in labels.items])
        size = 4 * 27 * model.network.density.width * (atoms**2).sum()
        repays = recipe.energy_steps * recipe.batch > 3 * atoms.sum()
        self.stored: dict[int, tuple[Tensor, Tensor]] | None = None
        if repays and size < _MOST_BYTES:
            self.stored = {}

    def __call__(self, chosen: np.ndarray, random: np.random.Generator) -> Tensor:
        items = [self.labels.items[index] for index in chosen]
        graph, positions = self.model.batch([item.atoms for item in items])
        if self.stored is None:
            energies, forces = self.model.network(graph, positions, differentiable=True)
        else:
            energies, forces = self._through_stored(chosen, graph, positions)
        forces = forces - positions.new_tensor(np.vstack([i.forces for i in items]))
        totals = graph.sum(energies + positions.new_tensor(self.model.offsets)[graph.kinds])
        totals = totals - positions.new_tensor([item.energy for item in items])
        return forces.norm(dim=1).mean() + self.recipe.energy_weight * totals.abs().mean()

    def _through_stored(
        self, chosen: np.ndarray, graph: Graph, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        network = self.model.network
        values, slopes = zip(*(self._linearised(int(index)) for index in chosen), strict=True)
        own = torch.cat(values).requires_grad_()
        vectors = graph.vectors(positions).to(network.dtype).requires_grad_()
        columns = torch.arange(len(self.model.elements), device=own.device) == graph.kinds[:, None]
        parameters = (own.transpose(0, 1)[:, :, None] * columns[..., None]).flatten(2)
        energies = network.energy(parameters, network.edges(graph, vectors), network.sphere)
        of_own, of_vectors = torch.autograd.grad(energies.sum(), (own, vectors), create_graph=True)
        parts = zip(slopes, of_own.split(list(map(len, values))), strict=True)
        through_density = torch.cat([matrix @ part.flatten() for matrix, part in parts])
        return energies, graph.forces(of_vectors) - through_density.view(-1, 3)

    def _linearised(self, index: int) -> tuple[Tensor, Tensor]:
        """The parameters [atoms, 9, width], and their derivatives [3 atoms, all of those]."""
        assert self.stored is not None
        if index not in self.stored:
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
                    wide = network.density.parameters_on_atoms(features, graph.kinds)
                    own = network.density.compact(wide).transpose(0, 1)
                    values, slopes = forward_ad.unpack_dual(own)
                rows.append(slopes.reshape(len(part), -1))
            self.stored[index] = values[: len(atoms)].clone(), torch.cat(rows)
        return self.stored[index]
