"""The loss of the first stage, on a batch of labels."""

import numpy as np
import torch
from ase.units import Bohr
from torch import Tensor

import gto_basis

from ..labels import Labels, centred
from ..model import Model
from ..prediction import positive
from .recipe import Recipe

_POOL = 12_288  # points kept for each molecule
_GRID_LEVEL = 2
_PROBES = 48  # for each molecule
_BLUR = 0.08  # bohr^-2
_SCATTER = 2.0  # bohr, of the probes about the atoms


class DensityLoss:
    """The absolute fractional error (AFE), on importance-sampled points, and the dipole's error.

    The AFE hardly sees the thin outer density that sets the dipole, so that has a term of its own.
    A dipole is only three numbers, however long the molecule. The charge under wide Gaussian probes
    tells where it comes from.
    """

    def __init__(self, model: Model, labels: Labels, recipe: Recipe) -> None:
        self.model, self.labels, self.recipe = model, labels, recipe
        self.pools: dict[int, Tensor] = {}
        self.probes: dict[int, Tensor] = {}

    def __call__(self, chosen: np.ndarray, random: np.random.Generator) -> Tensor:
        items = [self.labels.items[index] for index in chosen]
        graph, _ = self.model.batch([item.atoms for item in items])
        positions = torch.cat([centred(item, self.model.device) for item in items]) * Bohr
        correction = self.model.network.correction(graph, positions)

        picks = torch.as_tensor(
            random.integers(_POOL, size=self.recipe.points), device=positions.device
        )
        samples = torch.stack([self._pool(int(index))[picks] for index in chosen])
        points, targets, weights = samples[..., :3], samples[..., 3], samples[..., 4]
        free, network = samples[..., 5], self.model.network
        errors = -targets
        parts = (
            (correction.on_atoms, graph.molecule),
            (correction.on_bonds, graph.molecule[correction.owners]),
        )
        for expansion, molecule in parts:
            errors = errors.index_add(0, molecule, expansion.site_values(points[molecule]))
        if network.density.constrained and network.sizes.basis != "bonded":
            errors = positive(errors + targets + free) - targets - free
        dipoles = graph.sum(correction.dipoles()) - positions.new_tensor(
            np.array([i.dipole for i in items])
        )
        afe = (errors.abs() * weights).mean()
        loss = afe + self.recipe.dipole_weight * dipoles.norm(dim=1).mean()
        if not self.recipe.charge_weight:
            return loss
        probes = torch.stack([self.probes[int(index)] for index in chosen])
        charges = -probes[..., 3]
        for expansion, molecule in parts:
            found = expansion.blurred(_BLUR).site_values(probes[molecule, :, :3])
            charges = charges.index_add(0, molecule, found)
        return loss + self.recipe.charge_weight * charges.abs().mean()

    def _pool(self, index: int) -> Tensor:
        """Rows of x, y, z, the density to learn, a weight for the AFE, and the density given."""
        if index not in self.pools:
            item, seed = self.labels.items[index], self.recipe.seed * 1_000_003 + index
            numbers, centres = item.atoms.numbers, centred(item, self.model.device)
            points, volumes = gto_basis.becke_quadrature(numbers, centres, _GRID_LEVEL, seed)
            sad = gto_basis.Promolecule(self.model.free_atoms, numbers, centres)(points)
            importance = sad.clamp_min(1e-12) ** 0.6  # errors grow about so with the density
            running = (volumes * importance).double().cumsum(dim=0)
            even = (torch.arange(_POOL, device=points.device) + 0.5) / _POOL
            picks = torch.searchsorted(running, even * running[-1])
            given = sad[picks] * self.model.network.sizes.delta
            density = self.labels.density(item, centres)
            missing = density(points[picks]) - given
            if self.recipe.charge_weight:
                charges = volumes * (density(points) - sad * self.model.network.sizes.delta)
                self.probes[index] = _probes(centres, points, charges, seed)
            weights = float(running[-1]) / (importance[picks] * numbers.sum())
            self.pools[index] = torch.column_stack([points[picks], missing, weights, given])
        return self.pools[index]


def _probes(centres: Tensor, points: Tensor, charges: Tensor, seed: int) -> Tensor:
    """Rows of x, y, z and the blurred sum of the ``charges`` at ``points``."""
    random = np.random.default_rng(seed)
    places = centres[np.resize(random.permutation(len(centres)), _PROBES)]
    places = places + centres.new_tensor(random.normal(0, _SCATTER, (_PROBES, 3)))
    weights = (-_BLUR * torch.cdist(places, points).square()).clamp(min=-30).exp()
    return torch.column_stack([places, weights @ charges])
