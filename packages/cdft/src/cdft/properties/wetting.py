"""The contact angle of the liquid on a planar wall, from Young's equation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from scipy.integrate import quad

from sim_data.fields import potentials

from ..functionals.base import Functional
from ..functionals.on_grid import GridFunctional
from ..grid import Grid
from ..solver.landscape import Landscape
from ..solver.minimiser import ConvergenceError, minimise
from ..solver.problem import State
from ..solver.solution import Reduced
from .interfaces import Interface, in_double_precision, interface

Wall = Callable[[np.ndarray], np.ndarray]
# The unit of each field of a `Wetting`, or None for text.
UNITS = {
    "angle": "degrees",
    "cosine": "1",
    "regime": None,
    **dict.fromkeys(["wall_vapour", "wall_liquid", "liquid_vapour"], "epsilon/sigma^2"),
}
RESOLUTION = 1e-3  # a cosine this near to 1 or -1 counts as complete wetting or drying
_THICKNESS = 3.0  # of half the solid, which keeps the fluid on its two sides apart
_DEPTH = 8.0  # from the wall to the middle of the slit, in widths of the free interface
_LEAST_DEPTH = 20.0
_TOLERANCE, _MOST_ITERATIONS = 1e-5, 3000


@dataclass(frozen=True)
class Wetting:
    """How the liquid meets a wall, at liquid-vapour coexistence.

    ``angle`` is in degrees. ``regime`` is "partial wetting", "complete wetting" (the angle is then
    0) or "complete drying" (180). ``wall_vapour``, ``wall_liquid`` and ``liquid_vapour`` are the
    three surface tensions, with the wall's surface at z = 0. ``density`` has the profile of each
    ``phase`` over the distance z from the wall. A film that grows without bound is shown at a
    thickness of a few interface widths.
    """

    density: xr.DataArray = field(repr=False)
    temperature: float
    angle: float
    cosine: float
    regime: str
    wall_vapour: float
    wall_liquid: float
    liquid_vapour: float


class _Surface(NamedTuple):
    """One phase at the wall. The tension is inf if a film of the other phase keeps growing."""

    tension: float
    density: np.ndarray


def contact_angle(fluid: Functional, wall: float | Wall, temperature: float) -> Wetting:
    """The angle in cos(angle) = (wall_vapour - wall_liquid) / liquid_vapour.

    ``wall`` is the strength of the 9-3 wall ``strength * (2/15 z^-9 - z^-3)``, where 0 gives a
    hard wall. It may also be any function of a NumPy array of distances z > 0 from the wall, which
    must decay faster than z^-2. The wall's full range counts, whatever the size of the box.
    Angles within 2.6 degrees of 0 or 180 are reported as complete wetting or drying.
    """
    potential = wall if callable(wall) else _nine_three(wall)
    fluid = in_double_precision(fluid)
    free = interface(fluid, temperature)
    slit, phases = _Slit(fluid, potential, free), free.phases
    dry = slit.surfaces(phases.vapour_density, phases.liquid_density)
    wet = slit.surfaces(phases.liquid_density, phases.vapour_density)
    vapour = _stable(dry, min(each.tension for each in wet) + free.surface_tension)
    liquid = _stable(wet, min(each.tension for each in dry) + free.surface_tension)
    cosine, regime = (vapour.tension - liquid.tension) / free.surface_tension, "partial wetting"
    if not math.isfinite(cosine):
        raise ConvergenceError(
            f"neither phase stays at this wall at temperature {temperature:g}, which is too near "
            "the critical point: choose a lower one"
        )
    if abs(cosine) > 1 - RESOLUTION:
        cosine, regime = (1.0, "complete wetting") if cosine > 0 else (-1.0, "complete drying")
    density = xr.DataArray(
        [vapour.density, liquid.density],
        {"phase": ["vapour", "liquid"], "z": ("z", slit.z, {"units": "sigma"})},
        ("phase", "z"),
        "density",
        free.density.attrs,
    )
    angle, tensions = math.degrees(math.acos(cosine)), (vapour.tension, liquid.tension)
    return Wetting(density, temperature, angle, cosine, regime, *tensions, free.surface_tension)


def _stable(surfaces: list[_Surface], coated: float) -> _Surface:
    """The surface of lowest tension. ``coated`` is that with a thick film of the other phase."""
    films = [_Surface(coated, each.density) for each in surfaces if math.isinf(each.tension)]
    lowest = min(films + surfaces, key=attrgetter("tension"))
    return lowest._replace(tension=min(lowest.tension, coated))


def _nine_three(strength: float) -> Wall:
    if not 0 <= strength < math.inf:
        raise ValueError(f"the wall's strength must be finite, and 0 or more, got {strength}")
    return lambda z: potentials.NineThree(strength)(z, np)


class _Slit:
    """Two copies of a wall at coexistence, each of which acts only on its own half of the slit."""

    def __init__(self, fluid: Functional, wall: Wall, free: Interface) -> None:
        self.free, phases, spacing = free, free.phases, min(fluid.trained.spacings)
        self.depth = math.ceil(max(_DEPTH * free.width, _LEAST_DEPTH))
        self.tail = _tail(wall, self.depth)
        half = self.depth + _THICKNESS
        grid = Grid((2 * half, spacing, spacing), spacing)

        def potential(x: np.ndarray, *_: np.ndarray) -> np.ndarray:
            z = self.depth - abs(x - half)
            return np.where(z > 0, wall(np.maximum(z, 1e-6)), math.inf)

        self.distances = self.depth - abs(grid.axes[0] - half)
        self.rows = (self.distances > 0) & (grid.axes[0] < half)
        self.z = self.distances[self.rows]
        self.landscape = Landscape.of(fluid, potential, grid, phases.temperature)
        model = GridFunctional(fluid, self.landscape.grid, phases.temperature)
        self.reduced = Reduced(model, self.landscape, None, np.array([phases.chemical_potential]))
        self.area = 2 * spacing**2

    def surfaces(self, bulk: float, other: float) -> list[_Surface]:
        """The minima that a bare wall and a film of the ``other`` phase lead to."""
        bare = self._relax(bulk, other, 0)
        if math.isinf(bare.tension):  # a film grows even from nothing
            return [bare]
        return [bare, self._relax(bulk, other, 1 + self.free.width)]

    def _relax(self, bulk: float, other: float, film: float) -> _Surface:
        phases, problem = self.free.phases, self.reduced.problem
        barriers = np.maximum(self.landscape.voxel_potential(), 0) / phases.temperature
        guess = np.where(self.distances < film, other, bulk)[:, None, None] * np.exp(-barriers)
        start = self.reduced.start(self.landscape.on_solver_grid(torch.from_numpy(guess)))

        def has_unbound(state: State) -> bool:
            outer = self._profile(state)[self.z > self.depth / 2]
            return bool((abs(outer - bulk) > abs(outer - other)).any())

        state, _ = minimise(problem, start, _TOLERANCE, _MOST_ITERATIONS, until=has_unbound)
        problem.check_range(state)
        if has_unbound(state):
            return _Surface(math.inf, self._profile(state))
        # The fluid beyond the middle is uniform, and feels the rest of the wall's potential.
        tension = phases.temperature * state.energy / self.area + phases.pressure * self.depth
        return _Surface(tension + bulk * self.tail, self._profile(state))

    def _profile(self, state: State) -> np.ndarray:
        fine = state.fine.view(self.landscape.energy.shape)
        return self.landscape.voxel_means(fine).numpy().ravel()[self.rows]


def _tail(wall: Wall, depth: float) -> float:
    """The integral of the wall's potential from ``depth`` to infinity."""

    def energy(z: float) -> float:
        return float(np.ravel(wall(np.array([z])))[0])

    if not abs(energy(10 * depth)) <= abs(energy(depth)) / 101 + 1e-12 or abs(energy(depth)) > 0.01:
        raise ValueError(
            f"the wall's potential must be below 0.01 at z = {depth:g}, and decay faster than "
            f"z^-2, but is {energy(depth):.3g} there and {energy(10 * depth):.3g} at ten times "
            "that distance: shift it to 0 far from the wall, or shorten its range"
        )
    return float(quad(energy, depth, math.inf)[0])
