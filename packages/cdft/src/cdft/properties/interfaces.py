"""The planar interface between liquid and vapour."""

import copy
from dataclasses import dataclass, field

import numpy as np
import torch
import xarray as xr

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..solver.equilibrium import solve
from ..solver.minimiser import ConvergenceError
from .bulk import Coexistence, coexistence

# The smallest (liquid - vapour) / (liquid + vapour). Below it, rounding errors exceed 2% of the
# surface tension.
_LEAST_GAP = 0.25


@dataclass(frozen=True)
class Interface:
    """``density`` runs from liquid to vapour over z, which is 0 at the equimolar surface.

    ``width`` is the distance from 10% to 90% of the way between the two densities.
    """

    density: xr.DataArray = field(repr=False)
    surface_tension: float
    width: float
    phases: Coexistence


def in_double_precision(fluid: Functional) -> Functional:
    """A copy in float64 on the CPU, for one-dimensional problems with small differences."""
    return copy.deepcopy(fluid).to("cpu", torch.float64)


def interface(fluid: Functional, temperature: float, *, spacing: float | None = None) -> Interface:
    """Relax a slab of liquid from a plain step, by default at the model's finest spacing."""
    phases = coexistence(fluid, temperature)
    liquid, vapour = phases.liquid_density, phases.vapour_density
    if liquid - vapour < _LEAST_GAP * (liquid + vapour):
        raise OutOfRangeError(
            f"temperature {temperature:g} is too near the critical point to resolve the interface, "
            f"with densities of {liquid:.3f} and {vapour:.3f} on its sides: choose a lower one"
        )
    spacing = min(fluid.trained.spacings) if spacing is None else spacing
    half = 2 * round(10 / (liquid - vapour))  # the interface widens as the gap closes
    grid = Grid((spacing, spacing, 2 * half), spacing)
    z = grid.axes[2] - half
    step = np.where(abs(z) < half / 2, liquid, vapour).reshape(grid.shape)
    particles = step.mean() * grid.volume
    slab = solve(fluid, grid, None, temperature, particles=particles, initial=step, tolerance=2e-5)
    # Measured against the coexisting bulk, the excess is second order in the solver's error.
    bulk = phases.chemical_potential * particles - phases.pressure * grid.volume
    tension = (slab.free_energy - bulk) / (2 * spacing**2)

    profile = slab.density.values.ravel()[z > 0]
    share = (profile - vapour) / (liquid - vapour)
    if not (tension > 0 and abs(share[[0, -1]] - [1, 0]).max() < 0.05):
        raise ConvergenceError(
            f"the model holds no stable interface between its liquid and vapour at temperature "
            f"{temperature:g}: choose another temperature, or train the model on more data"
        )
    z = z[z > 0] - share.sum() * grid.steps[2]
    outer, inner = np.interp([0.1, 0.9], np.maximum.accumulate(share[::-1]), z[::-1])
    coords = {"z": ("z", z, {"units": "sigma"})}
    density = xr.DataArray(
        profile, coords, "z", "density", slab.density.attrs | {"model": fluid.name}
    )
    return Interface(density, float(tension), float(outer - inner), phases)
