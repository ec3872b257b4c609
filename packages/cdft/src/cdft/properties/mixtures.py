"""Mixtures: the uniform state, and how a pore separates the species."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sim_data.fields import species_labels
from sim_data.jobs import spread

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..solver.equilibrium import solve
from ..solver.external import External
from ..solver.landscape import Landscape
from .bulk import bulk_density, pressure
from .failures import attempt, mark_failures, values_of


class UniformMixture(NamedTuple):
    pressure: float
    chemical_potentials: np.ndarray


def uniform_mixture(fluid: Functional, densities: ArrayLike, temperature: float) -> UniformMixture:
    """The pressure and chemical potentials of the uniform mixture with a density for each species.

    A mixture that is unstable at these ``densities`` is refused.
    """
    rho = np.asarray(densities, dtype=float)
    _require_mixture(fluid)
    if rho.shape != (fluid.species,) or not (rho > 0).all():
        raise ValueError(
            f"give a positive density for each of the {fluid.species} species, got {rho.tolist()}"
        )
    listed = " and ".join(f"{each:g}" for each in rho)
    if not rho @ fluid.volumes <= fluid.trained.densest(temperature):
        raise OutOfRangeError(
            f"densities of {listed} are past the model's range at temperature {temperature:g}: "
            "lower them"
        )
    derivatives = fluid.bulk_derivatives(rho[:, None], np.array([temperature]))
    phi, slopes, hessian = (each[..., 0] for each in derivatives)
    if np.linalg.eigvalsh(hessian + np.diag(1 / rho))[0] <= 0:
        raise OutOfRangeError(
            f"the mixture is unstable at densities {listed} and temperature {temperature:g}, and "
            "would separate: change the density or raise the temperature"
        )
    mus = temperature * (np.log(rho) + slopes)
    return UniformMixture(float(temperature * (rho @ (1 + slopes) - phi)), mus)


def reservoir(fluid: Functional, mus: np.ndarray, temperature: float) -> tuple[np.ndarray, float]:
    """Each species' density, and the pressure, of the stable uniform phase at these ``mus``."""
    if fluid.species == 1:
        density = bulk_density(fluid, mus.item(), temperature)
        return np.array([density]), pressure(fluid, density, temperature)
    # A mixture has no one curve to search, so the solver finds the stable state of a single voxel.
    spacing = max(fluid.trained.spacings)
    voxel = Grid((spacing,) * 3, spacing)
    state = solve(fluid, voxel, None, temperature, chemical_potential=mus, tolerance=2e-5)
    return state.particles / voxel.volume, -state.grand_potential / voxel.volume


def selectivity(
    fluid: Functional,
    grid: Grid,
    potentials: Sequence[External],
    temperature: float,
    density: float,
    fractions: Sequence[float],
    *,
    executor: Executor | None = None,
) -> xr.Dataset:
    """How a pore separates a binary mixture, for reservoirs of total ``density``.

    ``fractions`` are the reservoirs' mole fractions of B. The ``selectivity`` for B is N_B / N_A in
    the pore, divided by the same ratio in the reservoir. Each fraction is one task for the
    ``executor``. A fraction that has no result is NaN, and ``reason`` then says why.
    """
    shares = np.asarray(fractions, dtype=float)
    if not (len(shares) and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(f"fractions must lie between 0 and 1, got {shares.tolist()}")
    if not density > 0:
        raise ValueError(f"the reservoir's density must be positive, got {density:g}")
    _require_mixture(fluid)
    if fluid.species != 2:
        raise ValueError("the selectivity compares two species: for more, use `cdft.isotherm`")
    fluid.trained.check_conditions(grid, temperature)
    energies = Landscape.of(fluid, potentials, grid, temperature).detached()
    work = partial(attempt, _loading, fluid, grid, energies, temperature)
    outcomes = spread(work, density * np.c_[1 - shares, shares], executor)
    loading, mus, pressures = np.split(values_of(outcomes, np.array, 5).T, [2, 4])
    ratio, both = loading[1] / loading[0] * (1 - shares) / shares, ("species", "fraction")
    variables = {
        "selectivity": ("fraction", ratio, {"units": "1"}),
        "particles": (both, loading, {"units": "1"}),
        "chemical_potential": (both, mus, {"units": "epsilon"}),
        "pressure": ("fraction", pressures[0], {"units": "epsilon/sigma^3"}),
    }
    coords = {"fraction": shares, "species": species_labels(fluid.species)}
    attrs = {"temperature": temperature, "density": density, "model": fluid.name}
    return mark_failures(xr.Dataset(variables, coords, attrs), ["fraction"], outcomes)


def _loading(
    fluid: Functional, grid: Grid, energies: Landscape, temperature: float, densities: np.ndarray
) -> list[float]:
    """Both loadings, both chemical potentials and the pressure, for one reservoir."""
    bulk = uniform_mixture(fluid, densities, temperature)
    state = solve(fluid, grid, energies, temperature, chemical_potential=bulk.chemical_potentials)
    return [*state.particles, *bulk.chemical_potentials, bulk.pressure]


def _require_mixture(fluid: Functional) -> None:
    if fluid.species == 1:
        raise ValueError("this model is of a pure fluid: train a mixture with `cdft learn A B`")
