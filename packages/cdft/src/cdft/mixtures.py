"""Binary mixtures: the uniform state, and how a pore separates the species."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from sim_data.pools import spread

from .external import External, species_potentials
from .functionals.base import Functional
from .grid import Grid
from .solver import solve
from .validity import OutOfRangeError


class UniformMixture(NamedTuple):
    pressure: float
    chemical_potentials: np.ndarray


def uniform_mixture(fluid: Functional, densities: ArrayLike, temperature: float) -> UniformMixture:
    """The uniform mixture with these ``densities`` of A and B. An unstable one is refused."""
    rho = np.asarray(densities, dtype=float)
    if not fluid.axes:
        raise ValueError("this model is of a pure fluid: train a mixture with `cdft learn A B`")
    if rho.shape != fluid.axes or not (rho > 0).all():
        raise ValueError(f"give a positive density for each of the two species, got {rho.tolist()}")
    if not rho @ fluid.volumes <= fluid.trained.densest(temperature):
        raise OutOfRangeError(f"densities of {rho.tolist()} are past the model's range")
    point = fluid.tensor(rho).double()

    def energy(values: torch.Tensor) -> torch.Tensor:
        return fluid.bulk_energy_density(values[:, None], values.new_tensor([temperature]))[0]

    derivatives = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    slopes, curvature = (each(energy, point).numpy(force=True) for each in derivatives)
    if np.linalg.eigvalsh(curvature + np.diag(1 / rho))[0] <= 0:
        raise ValueError(
            f"the mixture is unstable at densities {rho.tolist()} and temperature {temperature:g}"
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
    fraction is one task for the ``executor``.
    """
    shares = np.asarray(fractions, dtype=float)
    if not (len(shares) and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(f"fractions must lie between 0 and 1, got {shares.tolist()}")
    bulk = [uniform_mixture(fluid, [density * (1 - y), density * y], temperature) for y in shares]
    pressures, mus = zip(*bulk, strict=True)
    energies = species_potentials(potentials, grid, temperature).numpy(force=True)
    work = partial(_loading, fluid, grid, energies, temperature)
    loading = np.transpose(spread(work, mus, executor))
    ratio, both = loading[1] / loading[0] * (1 - shares) / shares, ("species", "fraction")
    variables = {
        "selectivity": ("fraction", ratio, {"units": "1"}),
        "particles": (both, loading, {"units": "1"}),
        "chemical_potential": (both, np.transpose(mus), {"units": "epsilon"}),
        "pressure": ("fraction", list(pressures), {"units": "epsilon/sigma^3"}),
    }
    coords = {"fraction": shares, "species": ["A", "B"]}
    return xr.Dataset(variables, coords, {"temperature": temperature, "density": density})


def _loading(
    fluid: Functional, grid: Grid, energies: np.ndarray, temperature: float, mus: np.ndarray
) -> np.ndarray:
    return np.asarray(solve(fluid, grid, energies, temperature, chemical_potential=mus).particles)
