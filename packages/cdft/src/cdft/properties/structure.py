"""Derivatives of the excess free energy: direct correlations, S(k), and potential from density."""

from typing import Any

import numpy as np
import torch
import xarray as xr

from ..acceleration.threaded import FastGridFunctional
from ..functionals.base import Functional
from ..grid import Grid
from ..solver.external import density_values
from .bulk import compressibility


def excess_free_energy(fluid: Functional, grid: Grid, density: Any, temperature: float) -> float:
    """F_exc of any density on the grid."""
    return temperature * _evaluate(fluid, grid, density, temperature)[0].item()


def c1(fluid: Functional, grid: Grid, density: Any, temperature: float) -> xr.DataArray:
    """The one-body direct correlation, -(1 / dV) d(F_exc / T) / d rho."""
    values = _evaluate(fluid, grid, density, temperature)[1]
    return grid.label(values.double().numpy(force=True), "c1", "1").assign_attrs(model=fluid.name)


def potential_from_density(
    fluid: Functional, grid: Grid, density: Any, temperature: float, chemical_potential: Any = 0.0
) -> xr.DataArray:
    """The voxel potential V = mu + T (c1 - ln rho) that holds this density; inf where it is 0."""
    mus = np.array(chemical_potential, float)
    if not np.isfinite(mus).all() or mus.shape not in ((), (fluid.species,)):
        raise ValueError(
            f"give one finite chemical potential for each species, got {chemical_potential}"
        )
    ideal = density_values(density, grid, fluid.species).log().numpy(force=True)
    direct = c1(fluid, grid, density, temperature).values - ideal
    levels = mus.reshape(-1, 1, 1, 1)
    return grid.label(levels + temperature * direct, "potential", "epsilon").assign_attrs(
        model=fluid.name
    )


def c2(
    fluid: Functional, density: float, temperature: float, *, spacing: float | None = None
) -> xr.DataArray:
    """The uniform fluid's two-body direct correlation c2(k), along one axis, up to pi / spacing."""
    compressibility(fluid, density, temperature)  # checks the state
    spacing = min(fluid.trained.spacings) if spacing is None else spacing
    grid = Grid((spacing, spacing, 512 * spacing), spacing)
    fluid.trained.nominal_spacing(grid)
    values = FastGridFunctional(fluid, grid, temperature).uniform_c2(density).numpy(force=True)
    coords = {"k": ("k", grid.wavenumbers().ravel(), {"units": "sigma^-1"})}
    return xr.DataArray(
        values.ravel().astype(float), coords, "k", "c2", {"units": "sigma^3", "model": fluid.name}
    )


def structure_factor(
    fluid: Functional, density: float, temperature: float, *, spacing: float | None = None
) -> xr.DataArray:
    """S(k) = 1 / (1 - rho c2(k)) of the uniform fluid, by the Ornstein-Zernike relation."""
    direct = c2(fluid, density, temperature, spacing=spacing)
    stiffness = 1 - density * direct
    if (stiffness <= 0).any():
        raise ValueError(
            f"the uniform fluid is unstable at density {density:g} and temperature "
            f"{temperature:g}, so it has no structure factor: choose a state outside the spinodal"
        )
    return (1 / stiffness).rename("structure_factor").assign_attrs(units="1")


def _evaluate(
    fluid: Functional, grid: Grid, density: Any, temperature: float
) -> tuple[torch.Tensor, torch.Tensor]:
    values = density_values(density, grid, fluid.species)
    fluid.trained.check_field(values, grid, temperature, fluid.volumes)
    return FastGridFunctional(fluid, grid, temperature).evaluate(fluid.tensor(values))
