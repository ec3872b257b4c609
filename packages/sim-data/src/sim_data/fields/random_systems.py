"""Random states and potentials that cover the fluid's range."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .geometries import minimal_surface
from .pairs import LENNARD_JONES, Fluid, diameter
from .potentials import (
    Distance,
    Gaussian,
    Hard,
    Linear,
    NineThree,
    Potential,
    Step,
    Term,
    TwelveSix,
    Vector,
    Waves,
)
from .system import FluidSystem, one_or_tuple

# For each symmetry: the axes along which the potential varies, and the shape of the grid.
# Its voxels are 0.21 to 0.25 wide.
SYMMETRIES = {
    "planar": ("x", (48, 1, 1)),
    "axial": ("xy", (32, 32, 1)),
    "cubic": ("xyz", (32, 32, 32)),
    "none": ("xyz", (32, 32, 32)),
}
_SPACINGS = (0.25, 0.25, 0.23, 0.21)
_MAX_TERMS = 16
_DENSEST = 0.44  # packing fraction; hard spheres freeze at 0.49


def random_systems(
    count: int,
    *,
    seed: int = 0,
    symmetry: str = "none",
    canonical: bool = False,
    temperatures: Sequence[float] | None = None,
    spacing: float | None = None,
    hard_walls: bool = True,
    crowded: bool = False,
    fluid: Fluid = LENNARD_JONES,
) -> list[FluidSystem]:
    """Draw systems with bumps, slits, tubes, cages, solutes and minimal surfaces.

    Their states run from vapour to dense liquid. A ``symmetry`` of "planar", "axial" or "cubic"
    lowers the noise of a run several times over. Temperatures are drawn from ``temperatures``, or
    else from 0.6 to 2.6, favouring low ones. The grid's shape is fixed, so the ``spacing`` (by
    default 0.21 to 0.25) also sets the size of the box. ``crowded`` keeps only dense fluid at steep
    walls, which is the hardest to learn.
    """
    if symmetry not in SYMMETRIES:
        raise ValueError(f"symmetry must be one of {', '.join(SYMMETRIES)}, got {symmetry!r}")
    if spacing is not None and not 0.16 <= spacing <= 0.5:
        raise ValueError(f"the spacing of random fields must be 0.16 to 0.5, got {spacing}")
    if canonical and fluid.species > 1:
        raise ValueError("a mixture is simulated at fixed chemical potentials only")
    systems = []
    for rng in random_streams(count, seed, temperatures):
        draws = (
            _random_system(rng, symmetry, canonical, temperatures, spacing, hard_walls, fluid)
            for _ in itertools.count()
        )
        systems.append(next(filter(_is_crowded, draws) if crowded else draws))
    return systems


def random_streams(
    count: int, seed: int, temperatures: Sequence[float] | None
) -> list[np.random.Generator]:
    """Check the arguments, and return an independent random generator for each system."""
    if not 1 <= count <= 100_000 or seed < 0:
        raise ValueError(f"count must be 1 to 100,000 and seed at least 0, got {count}, {seed}")
    if temperatures is not None and not all(0 < value < math.inf for value in temperatures):
        raise ValueError(f"temperatures must be positive and finite, got {list(temperatures)}")
    return np.random.default_rng(seed).spawn(count)


def _is_crowded(system: FluidSystem) -> bool:
    profiles = [term.profile for term in system.potentials[0].terms]
    steep = any(isinstance(profile, Hard | NineThree | TwelveSix) for profile in profiles)
    return steep and not system.start_empty


def _random_system(
    rng: np.random.Generator,
    symmetry: str,
    canonical: bool,
    temperatures: Sequence[float] | None,
    spacing: float | None,
    hard_walls: bool,
    fluid: Fluid,
) -> FluidSystem:
    temperature = random_temperature(rng, temperatures)
    shape, spacing = SYMMETRIES[symmetry][1], spacing or float(rng.choice(_SPACINGS))
    lx, ly, lz = (round(n * spacing, 6) if n > 1 else 6.5 for n in shape)
    sampler = _TermSampler(rng, symmetry, (lx, ly, lz), temperature, hard_walls)
    points = rng.random((3, 2000)) * np.c_[[lx, ly, lz]]

    def typical_energy(potential: Potential) -> tuple[float, float]:
        """A typical energy in the open space, and the fraction of the box that is open.

        The energy is inf if the potential would make no useful training field.
        """
        energy = potential(*points)
        open_ = energy < np.quantile(energy, 0.1, method="lower") + 3 * temperature
        typical = np.quantile(energy[open_], 0.4) if open_.mean() > 0.12 else math.inf
        useful = len(potential.terms) <= _MAX_TERMS and typical < 3 and energy.min() > typical - 9
        return float(typical) if useful else math.inf, float(open_.mean())

    while True:
        potentials = [Potential(sampler.lengths, tuple(sampler.landscape()))]
        potentials += [sampler.variant(potentials[0]) for _ in range(1, fluid.species)]
        energies, shares = zip(*map(typical_energy, potentials), strict=True)
        if max(energies) < math.inf:
            break
    potential = one_or_tuple(potentials)
    if canonical:
        loading = rng.uniform(0.02, min(0.9, 0.45 + 0.5 * temperature)) * shares[0]
        count = max(8, round(loading * lx * ly * lz))
        return FluidSystem(potential, shape, temperature, count, fluid=fluid)
    mu, dilute = random_chemical_potential(rng, temperature, energies, fluid)
    return FluidSystem(potential, shape, temperature, None, mu, dilute, fluid)


def random_temperature(rng: np.random.Generator, choices: Sequence[float] | None) -> float:
    temperature = round(0.6 * (2.6 / 0.6) ** rng.random() ** 1.3, 3)
    return float(rng.choice(choices)) if choices else temperature


def random_chemical_potential(
    rng: np.random.Generator, temperature: float, energies: Sequence[float], fluid: Fluid
) -> tuple[Any, bool]:
    """Draw a chemical potential for each species, and say whether the fluid will be dilute.

    ``energies`` are the typical values of the species' external potentials.
    """
    if fluid == LENNARD_JONES:
        # Rough limits, used only to spread the states from condensation to just below freezing.
        condensing, span = min(-3.0, 1.4 * temperature - 4.5), 7 * max(temperature, 0.6) - 3
        dilute = rng.random() < 0.25
        offset = -2.2 * temperature * rng.random() if dilute else span * rng.random() ** 1.4
        return round(energies[0] + condensing + offset, 3), bool(dilute)
    shares = 0.01 + rng.dirichlet(np.ones(fluid.species))
    volume = shares @ [math.pi / 6 * diameter(pair, temperature) ** 3 for pair in fluid.like_pairs]
    packing = _DENSEST * (0.01 + 0.99 * rng.random())
    mus = energies + fluid.rough_chemical_potentials(shares * packing / volume, temperature)
    return one_or_tuple(np.round(mus, 3).tolist()), packing < 0.08


@dataclass(frozen=True)
class _TermSampler:
    """Draws random terms of a potential, which together have the requested symmetry."""

    rng: np.random.Generator
    symmetry: str
    lengths: Vector
    temperature: float
    hard_walls: bool

    @property
    def axes(self) -> str:
        return SYMMETRIES[self.symmetry][0]

    def landscape(self) -> list[Term]:
        families: list[Callable[[], list[Term]]] = [self.bumps, self.bumps, self.pore, self.solutes]
        families += [self.surface] if len(self.axes) > 1 else [self.pore, self.pore]
        first, second = self.rng.integers(len(families), size=2)
        return families[first]() + (families[second]() if self.rng.random() < 0.25 else [])

    def variant(self, potential: Potential) -> Potential:
        """A similar potential for another species: rescaled, with shifted walls or extra bumps."""
        factor, shift, terms = self.log_uniform(0.5, 2.0), self.uniform(-0.15, 0.15), []
        for term in potential.terms:
            sizes = fields(term.profile)[:1]
            scaled = {size.name: factor * getattr(term.profile, size.name) for size in sizes}
            edge = term.edge + shift / term.sign * (term.edge != 0)
            terms.append(replace(term, profile=replace(term.profile, **scaled), edge=edge))
        terms += self.bumps() if self.rng.random() < 0.3 else []
        return Potential(self.lengths, tuple(terms))

    def uniform(self, low: float, high: float) -> float:
        return round(self.rng.uniform(low, high), 3)

    def log_uniform(self, low: float, high: float) -> float:
        return round(math.exp(self.rng.uniform(math.log(low), math.log(high))), 3)

    def bumps(self) -> list[Term]:
        size = self.log_uniform(0.5, 4.0) * math.sqrt(self.temperature)
        terms = [Term(self.waves(3), Linear(round(size * self.uniform(0, 0.5), 3)))]
        for _ in range(self.rng.integers(1, 4) if self.symmetry == "cubic" else 5):
            bump = Gaussian(round(size * self.uniform(-1.3, 1.3), 3), self.log_uniform(0.25, 1.6))
            edge = self.uniform(0, 3) if self.rng.random() < 0.3 else 0.0
            axes = self.axes[: self.rng.integers(1, 7)]
            terms += [Term(shape, bump, edge) for shape in self.orbit(axes)]
        return terms

    def pore(self) -> list[Term]:
        """A slit, a tube or a cage."""
        axes = self.axes if self.symmetry != "none" else self.axes[: self.rng.integers(1, 4)]
        x, y, z = (length / 2 for length in self.lengths)
        centre = (self.uniform(0, 2 * x), y, z) if self.symmetry == "planar" else (x, y, z)
        radius = self.uniform(0.6 * len(axes), x - 0.3)
        return self.wall([Distance(centre, axes)], radius, -1, 2 * radius)

    def solutes(self) -> list[Term]:
        terms = []
        for _ in range(self.rng.integers(1, 7 if self.symmetry == "none" else 3)):
            shapes = self.orbit(self.axes)
            if self.rng.random() < 0.6:
                solute = TwelveSix(self.log_uniform(0.3, 2.5), self.uniform(0.8, 1.6))
                terms += [Term(shape, solute) for shape in shapes]
            else:
                terms += self.wall(shapes, self.uniform(0.3, 2.2 / len(shapes) ** 0.25), 1)
        return terms

    def surface(self) -> list[Term]:
        shape = self.waves(2)
        if len(self.axes) == 3 and self.rng.random() < 0.7:
            shape = minimal_surface(str(self.rng.choice(["gyroid", "primitive", "diamond"])))
        slopes = np.c_[list(shape.amplitudes)] * shape.orders * 2 * np.pi / self.lengths
        to_distance = round(float(self.rng.choice([-1, 1]) / np.sqrt((slopes**2).sum() / 2)), 3)
        return self.wall([shape], round(-self.uniform(-0.2, 1.2) / to_distance, 3), to_distance)

    def wall(
        self, shapes: Sequence[Distance | Waves], edge: float, sign: float, gap: float | None = None
    ) -> list[Term]:
        kind = self.rng.random()
        if kind < 0.45:
            wall = NineThree(self.log_uniform(0.3, 5.0), gap)
            return [Term(shape, wall, edge, sign) for shape in shapes]
        soft = Step(self.uniform(5, 15), self.log_uniform(0.1, 0.6))
        profile = Hard() if kind < 0.7 and self.hard_walls else soft
        terms = [Term(shape, profile, edge, sign) for shape in shapes]
        if self.rng.random() < 0.5:
            well = Gaussian(-self.uniform(0.3, 3), self.log_uniform(0.3, 1.0))
            inside = round(edge + self.uniform(0, 0.8) / sign, 3)
            terms += [Term(shape, well, inside, sign) for shape in shapes]
        return terms

    def orbit(self, axes: str) -> list[Distance]:
        """A random point, line or plane, with its images under the symmetry."""
        while True:
            free = self.uniform(0, 1)
            place = [self.uniform(0, 1) for _ in range(3)]
            if self.symmetry == "cubic":
                place = self.rng.choice([0, 0.5, free], 3).tolist()
            marked = place[: len(axes)] + [math.nan] * (3 - len(axes))
            if self.symmetry == "none":
                self.rng.shuffle(marked)
            images = {self.distance(image) for image in self.images(marked)}
            if len(images) <= 8:
                return sorted(images, key=repr)

    def distance(self, fractions: Sequence[float]) -> Distance:
        axes = "".join(a for a, u in zip("xyz", fractions, strict=True) if not math.isnan(u))
        x, y, z = np.round(np.nan_to_num(fractions) % 1 * self.lengths, 9).tolist()
        return Distance((x, y, z), axes)

    def waves(self, highest: int) -> Waves:
        modes = {}
        for _ in range(1 if self.symmetry == "cubic" else 3):
            order = [0, 0, 0]
            while not any(order) or len(set(self.images(order))) > 12:
                order = [int(self.rng.integers(-highest, highest + 1)) for _ in self.axes]
                order += [0] * (3 - len(order))
            phase = self.uniform(0, 2 * math.pi) if self.symmetry in ("planar", "none") else 0.0
            amplitude = self.uniform(0.3, 1) * int(self.rng.choice([-1, 1]))
            for image in self.images(order):
                modes[max(tuple(map(int, image)), tuple(-int(n) for n in image))] = amplitude, phase
        amplitudes, phases = zip(*modes.values(), strict=True)
        return Waves(tuple(modes), tuple(size / len(modes) ** 0.5 for size in amplitudes), phases)

    def images(self, vector: Sequence[float]) -> list[tuple[float, ...]]:
        if self.symmetry == "cubic":
            orders, signs = itertools.permutations(vector), itertools.product((1, -1), repeat=3)
            return [tuple(np.multiply(*pair)) for pair in itertools.product(orders, signs)]
        if self.symmetry == "axial":
            return [tuple(vector), tuple(-value for value in vector)]
        return [tuple(vector)]
