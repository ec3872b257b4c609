"""The loss of the first training stage, which fits the density."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from ase.units import Bohr
from torch import Tensor

import gto_basis
from sim_data.compute import to_device
from sim_data.labels import density_points
from sim_data.storage import DiskCache

from ..model.prediction import positive
from ..model.trained import Model
from ..nn.density import Correction
from ..nn.graph import Graph
from .labels import Labels, centred
from .points import draw_points, radial_importance, spread_shares
from .recipe import Recipe

_GRID_LEVEL = 2
_PROBES = 48  # Gaussian probes for each molecule
_BLUR = 0.08  # the exponent of a probe, in bohr^-2
_SCATTER = 2.0  # the standard deviation of the probes' positions about the atoms, in bohr


class DensityLoss:
    """The absolute fractional error (AFE), on importance-sampled points, and the dipole's error.

    The AFE is insensitive to the low outer density that determines the dipole, so the dipole has a
    term of its own. But a dipole is only three numbers, however long the molecule. An optional
    third term compares the charge under wide Gaussian probes, which shows where the dipole arises.
    """

    def __init__(self, model: Model, labels: Labels, recipe: Recipe) -> None:
        self.model, self.labels, self.recipe = model, labels, recipe
        if recipe.charge_weight and any(item.sampled is not None for item in labels.items):
            raise ValueError("charge_weight needs orbitals: leave out the labels without them")
        self.pools = DiskCache()
        self._shells = {
            number: radial_importance(atom) for number, atom in model.free_atoms.items()
        }

    def __call__(self, batch: np.ndarray, share: slice, random: np.random.Generator) -> Tensor:
        """The contribution of this process's ``share`` of the ``batch`` to its mean loss."""
        chosen, network, device = batch[share].tolist(), self.model.network, self.model.device
        items = [self.labels.items[index] for index in chosen]
        graph, _ = self.model.batch([item.atoms for item in items])
        positions = torch.cat([centred(item, self.model.device) for item in items]) * Bohr
        correction = network.correction(graph, positions, network.bonds(graph, positions))
        samples = self.samples(chosen, spread_shares(self.recipe.points, random))
        afe = self.fractional_errors(correction, graph, to_device(samples, device))
        dipoles = to_device(np.array([item.dipole for item in items]), device, positions.dtype)
        dipoles = graph.sum(correction.dipoles()) - dipoles
        losses = afe + self.recipe.dipole_weight * dipoles.norm(dim=1)
        if self.recipe.charge_weight:
            probes = to_device(np.stack([self._pooled(index)[1] for index in chosen]), device)
            charges = -probes[..., 3]
            for expansion, molecule in _parts(correction, graph):
                found = expansion.blurred(_BLUR).site_values(probes[molecule, :, :3])
                charges = charges.index_add(0, molecule, found)
            losses = losses + self.recipe.charge_weight * charges.abs().mean(dim=1)
        return losses.sum() / len(batch)

    def samples(self, chosen: Sequence[int], shares: np.ndarray) -> np.ndarray:
        """The rows at these ``shares`` of each chosen label's `_pool`: [labels, points, 6]."""
        pools = (self._pooled(index)[0] for index in chosen)
        return np.stack([pool[(shares * len(pool)).astype(int)] for pool in pools])

    def fractional_errors(self, correction: Correction, graph: Graph, samples: Tensor) -> Tensor:
        """Each molecule's AFE, on its row of `samples`."""
        points, (targets, weights, free) = samples[..., :3], samples[..., 3:].unbind(dim=2)
        errors, network = -targets, self.model.network
        for expansion, molecule in _parts(correction, graph):
            errors = errors.index_add(0, molecule, expansion.site_values(points[molecule]))
        if network.density.constrained and network.sizes.basis != "bonded":
            errors = positive(errors + targets + free) - targets - free
        return (errors.abs() * weights).mean(dim=1)

    def _pooled(self, index: int) -> list[np.ndarray]:
        return self.pools.get(index, partial(self._pool, index))

    def _pool(self, index: int) -> list[Tensor]:
        """A label's sample points and, if the recipe needs them, its `_probes`.

        Each point is a row of x, y, z, the density to learn, the point's weight in the AFE, and the
        free atoms' density that the model adds.
        """
        item, seed = self.labels.items[index], self.recipe.seed * 1_000_003 + index
        numbers, centres = item.atoms.numbers, centred(item, self.model.device)
        if not item.has_density:  # one point of no weight
            return [centres.new_zeros(1, 6)]
        free = gto_basis.Promolecule(self.model.free_atoms, numbers, centres)
        is_delta = self.model.network.sizes.delta

        def rows(points: Tensor, volumes: Tensor, density: Tensor) -> Tensor:
            given = free(points) * is_delta
            return torch.column_stack([points, density - given, volumes / numbers.sum(), given])

        if item.sampled is not None:
            places, sizes = density_points(Bohr * centres.numpy(force=True))
            arrays = places.reshape(-1, 3) / Bohr, sizes.size * sizes.ravel() / Bohr**3
            return [rows(*map(centres.new_tensor, (*arrays, item.sampled.ravel() * Bohr**3)))]
        drawn = draw_points([self._shells[n] for n in numbers], centres.numpy(force=True), seed)
        points, volumes = map(centres.new_tensor, drawn)
        density = self.labels.density(item, centres)
        pool = rows(points, volumes, density(points))
        if not self.recipe.charge_weight:
            return [pool]
        points, volumes = gto_basis.becke_quadrature(numbers, centres, _GRID_LEVEL, seed)
        charges = volumes * (density(points) - free(points) * is_delta)
        return [pool, _probes(centres, points, charges, seed)]


def _parts(correction: Correction, graph: Graph) -> list[tuple[gto_basis.Expansion, Tensor]]:
    """Each expansion, with the molecule of each of its sites."""
    owners = graph.molecule[correction.owners]
    return [(correction.on_atoms, graph.molecule), (correction.on_bonds, owners)]


def _probes(centres: Tensor, points: Tensor, charges: Tensor, seed: int) -> Tensor:
    """Rows of x, y, z and the blurred sum of the ``charges`` at ``points``."""
    random = np.random.default_rng(seed)
    places = centres[np.resize(random.permutation(len(centres)), _PROBES)]
    places = places + centres.new_tensor(random.normal(0, _SCATTER, (_PROBES, 3)))
    weights = (-_BLUR * torch.cdist(places, points).square()).clamp(min=-30).exp()
    return torch.column_stack([places, weights @ charges])
