"""Binary mixtures: the uniform state, and how a pore separates the species."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from sim_data.jobs import spread

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..grid import Grid
from ..solver.equilibrium import solve
from ..solver.external import External, species_potentials
from .failures import attempt, mark_failures, values_of


class UniformMixture(NamedTuple):
    pressure: float
    chemical_potentials: np.ndarray


def uniform_mixture(fluid: Functional, densities: ArrayLike, temperature: float) -> UniformMixture:
    """The uniform mixture with these ``densities`` of A and B. An unstable one is refused."""
    rho = np.asarray(densities, dtype=float)
    _require_mixture(fluid)
    if rho.shape != fluid.axes or not (rho > 0).all():
        raise ValueError(f"give a positive density for each of the two species, got {rho.tolist()}")
    if not rho @ fluid.volumes <= fluid.trained.densest(temperature):
        raise OutOfRangeError(
            f"densities of {rho[0]:g} and {rho[1]:g} are past the model's range at temperature "
            f"{temperature:g}: lower them"
        )
    point = fluid.tensor(rho).double()

    def energy(values: torch.Tensor) -> torch.Tensor:
        return fluid.bulk_energy_density(values[:, None], values.new_tensor([temperature]))[0]

    derivatives = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    slopes, curvature = (each(energy, point).numpy(force=True) for each in derivatives)
    if np.linalg.eigvalsh(curvature + np.diag(1 / rho))[0] <= 0:
        raise OutOfRangeError(
            f"the mixture is unstable at densities {rho[0]:g} and {rho[1]:g} and temperature "
            f"{temperature:g}, and would separate: change the density or raise the temperature"
        )
    pressure = temperature * (rho @ (1 + slopes) - float(energy(point)))
    return UniformMixture(float(pressure), temperature * (np.log(rho) + slopes))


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
    """A pore in contact with uniform mixtures of total ``density`` and these ``fractions`` of B.

    The ``selectivity`` for B is N_B / N_A in the pore, over the same ratio outside. Each
    fraction is one task for the ``executor``. One that has no result is NaN, and ``reason`` then
    says why.
    """
    shares = np.asarray(fractions, dtype=float)
    if not (len(shares) and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(f"fractions must lie between 0 and 1, got {shares.tolist()}")
    if not density > 0:
        raise ValueError(f"the reservoir's density must be positive, got {density:g}")
    _require_mixture(fluid)
    fluid.trained.check_conditions(grid, temperature)
    energies = species_potentials(potentials, grid, temperature).numpy(force=True)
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
    coords = {"fraction": shares, "species": ["A", "B"]}
    attrs = {"temperature": temperature, "density": density, "model": fluid.name}
    return mark_failures(xr.Dataset(variables, coords, attrs), ["fraction"], outcomes)


def _loading(
    fluid: Functional, grid: Grid, energies: np.ndarray, temperature: float, densities: np.ndarray
) -> list[float]:
    """Both loadings, both chemical potentials and the pressure, for one reservoir."""
    pressure, mus = uniform_mixture(fluid, densities, temperature)
    state = solve(fluid, grid, energies, temperature, chemical_potential=mus)
    return [*state.particles, *mus, pressure]


def _require_mixture(fluid: Functional) -> None:
    if not fluid.axes:
        raise ValueError("this model is of a pure fluid: train a mixture with `cdft learn A B`")
