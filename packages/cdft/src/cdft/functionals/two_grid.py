"""An analytic functional with a learned correction, for any cell: the form of the shipped ljts."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np
import torch
from torch import Tensor, nn

from sim_data.fields import LENNARD_JONES, Fluid

from ..grid import Grid
from .base import Functional, Spacing
from .correction import Perceptron
from .hard_spheres import smooth_hard_sphere_energy
from .kernels import BAND, other_attractions, own_kernels
from .network import Network
from .pair_terms import WIDE, PairTerms, pair_energy, relative_depth
from .weights import Scalars, scaled_beta

_BULK_TERMS = {"pure": (8, 9), "mixture": (6, 4)}  # powers of the occupancy and of the coldness
_USUAL_ERROR, _DILUTE = 0.05, 0.1  # in mu / T; the occupancy below which the error falls away
_ERROR_VOXELS, _GOLDEN = 1024, (5**0.5 - 1) / 2
_TRACE = 1e-4  # below this density, the local composition fades to equal parts


class TwoGridFunctional(Functional):
    """Hard spheres + mean-field attraction + a learned bulk term + a learned `Network`.

    Every kernel is a radial function times a spherical harmonic, with no wavenumber above `BAND`,
    so one set of weights serves every cell and spacing. ``channels`` counts the radial functions of
    each degree. ``fluid`` is the JSON of a `sim_data.Fluid`, and is Lennard-Jones by default.

    In a mixture, each species has the pure fluid's weighted densities, followed by one for its
    attraction to each other species. Its network reads a learned blend of all species' weighted
    densities, and is weighted by that species' local volume fraction.
    """

    form = "two-grid"
    spacings = (0.25,)
    slack = 0.2
    band = BAND
    fluid: Fluid
    sizes: Tensor
    pure_bulk: Tensor

    def __init__(
        self,
        channels: Sequence[int] = (9, 4, 2),
        widths: Sequence[int] = (64, 64),
        fluid: str | None = None,
    ) -> None:
        super().__init__()
        self.settings = {"channels": list(channels), "widths": list(widths), "fluid": fluid}
        self.fluid = Fluid.from_json(fluid) if fluid else LENNARD_JONES
        depths = list(map(relative_depth, self.fluid.pairs)) if self.fluid.species > 1 else [1.0]
        self.terms = list(map(PairTerms.of, self.fluid.pairs, repeat(WIDE), depths))
        self._like_terms = [self.terms[index] for index in self.fluid.pair_index.diagonal()]
        self.volumes = [each.size**3 for each in self._like_terms]
        species, sizes = range(self.species), [each.size for each in self._like_terms]
        like = self.fluid.like_pairs
        self.kernels = nn.ModuleList(own_kernels(like[i], sizes[i], channels) for i in species)
        self.networks = nn.ModuleList(Network(channels, widths) for _ in species)
        # Fitted after all other weights, and only then unfrozen.
        self.error_head = Perceptron(self._first.input_count, 32, 32, 1).requires_grad_(False)
        self.register_buffer("sizes", torch.tensor(self.volumes, dtype=torch.float64), False)
        if self.species == 1:
            self.bulk = nn.Parameter(torch.zeros(_BULK_TERMS["pure"]))
            return
        self.bulk = nn.Parameter(torch.zeros(len(self.terms), *_BULK_TERMS["mixture"]))
        self.attractions = nn.ModuleList(
            other_attractions(self.fluid, i, sizes[i]) for i in species
        )
        self.register_buffer("pure_bulk", torch.zeros(_BULK_TERMS["pure"]))
        self.blend = nn.Parameter(torch.zeros(self.species, self.species))

    @classmethod
    def untrained(cls, fluid: Fluid, mean_density: float, mean_temperature: float) -> Functional:
        return cls(fluid=fluid.to_json())

    def inherit(self, other: Functional) -> None:
        """Take all the weights of the same fluid's model, or else what a pure fluid's has learned.

        Those kernels and that network mostly describe how spheres pack. A mixture also takes the
        bulk term, which each pair of species reads at its own corresponding state.
        """
        is_same = isinstance(other, TwoGridFunctional) and other.fluid == self.fluid
        if not (isinstance(other, TwoGridFunctional) and (is_same or other.species == 1)):
            raise ValueError(
                "the model to start from must be a two-grid one, such as ljts, of a pure fluid or "
                "of the same mixture"
            )
        if is_same:
            self.load_state_dict(other.state_dict())
            return
        for kernels, network in zip(self.kernels, self.networks, strict=True):
            kernels.load_state_dict(other.kernels[0].state_dict())
            network.load_state_dict(other.networks[0].state_dict())
        self.error_head.load_state_dict(other.error_head.state_dict())
        if self.species == 1:
            return
        self.pure_bulk.copy_(other.bulk.detach())
        for attractions in self.attractions:
            learned = other.kernels[0].get_parameter("weights")[Scalars._fields.index("attraction")]
            attractions.get_parameter("weights").data[:] = learned

    def mixed(self, fluid: Fluid) -> "TwoGridFunctional":
        """A mixture's functional without training, from this one of pure Lennard-Jones.

        It serves the temperatures at which every species has a corresponding state in range.
        """
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            mixture = type(self)(
                self.settings["channels"], self.settings["widths"], fluid.to_json()
            )
        mixture.to(self.tensor([])).requires_grad_(False).inherit(self)
        depths, own = [terms.depth for terms in mixture.terms], self.trained
        ends = np.take(own.temperatures, [0, -1]) * [max(depths), min(depths)]
        ladder = np.unique(np.clip(np.multiply(own.temperatures, max(depths)), *ends))
        densest = np.interp(ladder / max(depths), own.temperatures, own.local_densities)
        mixture.trained = replace(
            own, temperatures=ladder.tolist(), local_densities=densest.tolist()
        )
        mixture.name = self.name
        return mixture

    def bulk_coefficients(self) -> nn.Parameter:
        return self.bulk

    def spectra(self, grid: Grid) -> Tensor:
        return self._stacked("spectra_on", self.tensor(grid.vectors), grid.shape)

    def spectra_at(self, waves: Tensor, step: float) -> Tensor:
        return self._stacked("spectra", waves)

    def energy_density(self, weighted: Tensor, temperature: Tensor, spacing: Spacing) -> Tensor:
        weighted = weighted.reshape(self.species, -1, weighted.shape[-1])
        others, scalars = self.species - 1, self.settings["channels"][0]
        own, cross = weighted.split([weighted.shape[1] - others, others], dim=1)
        n = Scalars(*own[:, : len(Scalars._fields)].unbind(1))
        normal = own[:, scalars : scalars + 3].sum(0)
        phi, occupancy = self._analytic(n, cross, (normal * normal).sum(0), temperature)
        if not others:
            (volume,) = self.volumes
            return phi + self._first(volume * own[0], occupancy, temperature) / volume
        sizes = self.sizes.to(own.dtype)
        blended = torch.tensordot((1 + self.blend) * sizes, own, 1)
        # The composition is taken from all scalars, so that it reaches as far as the network does.
        occupied = (own[:, 1:scalars].square().sum(1) + _TRACE**2).sqrt() * sizes[:, None]
        shares = occupied / occupied.sum(0) / sizes[:, None]
        for i, (network, terms) in enumerate(zip(self.networks, self._like_terms, strict=True)):
            assert isinstance(network, Network)
            t = terms.corresponding(temperature)
            # Weighted by a varying share, the first order would spoil the ideal gas's limit.
            correction = network(blended[i], occupancy, t) - network.first_order(blended[i], t)
            phi = phi + shares[i] * correction
        return phi

    def bulk_energy_density(self, density: Tensor, temperature: Tensor) -> Tensor:
        """``density`` is (points,), or (species, points) for a mixture."""
        density = density.reshape(self.species, -1)
        uniform = Scalars(*[density] * len(Scalars._fields))
        cross = density[:, None].expand(-1, self.species - 1, -1)
        return self._analytic(uniform, cross, torch.zeros_like(density[0]), temperature)[0]

    def error_inputs(self, weighted: Tensor, temperature: Tensor, count: int) -> Tensor:
        """What `local_error` reads at ``count`` voxels, spread evenly over the particles."""
        sizes = self.sizes.to(weighted.dtype)
        running = (
            (sizes @ weighted[:, Scalars._fields.index("voxel")]).clamp(min=0).double().cumsum(0)
        )
        # Steps of the golden ratio, since equal ones could fall in line with a crystal's symmetry.
        places = torch.arange(1, count + 1, device=sizes.device).double() * _GOLDEN % 1
        chosen = torch.searchsorted(running, places * running[-1])
        own = weighted[:, : weighted.shape[1] + 1 - self.species].index_select(-1, chosen)
        total = torch.tensordot(sizes, own, 1)
        occupancy = total[Scalars._fields.index("smooth")].tanh()
        coldest = max(self._like_terms, key=lambda terms: terms.depth).corresponding(temperature)
        return self._first.inputs(total, occupancy, coldest)[0]

    def local_error(self, inputs: Tensor) -> Tensor:
        """The expected error of the local mu / T. Like c1, it vanishes in a dilute gas."""
        occupancy = self._first.occupancy(inputs).clamp(min=0)
        scale = _USUAL_ERROR * occupancy / (occupancy + _DILUTE)
        return scale * self.error_head(inputs)[0].clamp(max=10).exp()

    def expected_error(self, weighted: Tensor, temperature: Tensor) -> Tensor:
        return self.local_error(self.error_inputs(weighted, temperature, _ERROR_VOXELS)).mean()

    @property
    def _first(self) -> Network:
        network = self.networks[0]
        assert isinstance(network, Network)
        return network

    def _analytic(
        self, n: Scalars[Tensor], cross: Tensor, normal2: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor]:
        """phi without the networks, and the occupancy tanh(smooth density), up to about 0.8."""
        beta, sizes = scaled_beta(temperature), self.sizes.to(normal2.dtype)[:, None]
        d = torch.stack([each.size * each.diameter(beta) for each in self._like_terms])
        # A sphere grows at its surface, so a cavity holds one particle at every temperature.
        packing = math.pi / 6 * (sizes * n.ball + (d**3 - sizes) * n.surface).sum(0)
        if self.species == 1:
            volume = math.pi / 6 * d[0] ** 3
        else:
            weights = (n.surface.square() + 1e-8).sqrt()
            weights = weights / weights.sum(0)
            volume = math.pi / 6 * (weights * d).sum(0) * (weights * d * d).sum(0)
        phi = smooth_hard_sphere_energy(packing, n.surface.sum(0), normal2, volume)
        occupancy = torch.tanh((sizes * n.smooth).sum(0))
        tables = self.bulk[None]
        if self.species > 1:
            rows, columns = map(operator.sub, *_BULK_TERMS.values())
            tables = self.pure_bulk + nn.functional.pad(self.bulk, (0, columns, 0, rows))
        return phi + pair_energy(self.terms, tables, n, cross, occupancy, temperature), occupancy

    def _stacked(self, method: str, *where: object) -> Tensor:
        """Every species' spectra, as (species, m, ...), from this ``method`` of its kernels."""
        groups = [self.kernels, self.attractions] if self.species > 1 else [self.kernels]
        rows = [torch.stack([getattr(each, method)(*where) for each in group]) for group in groups]
        return torch.cat(rows, dim=1) if self.species > 1 else rows[0]
