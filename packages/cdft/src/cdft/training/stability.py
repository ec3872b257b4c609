"""Keeping the uniform fluid stable at wavelengths that the data hardly probe."""

import numpy as np
import torch
from torch import Tensor

from ..functionals.base import Functional
from ..grid import Grid

_LEAST_STIFFNESS = 0.25  # 1 / S(k); liquids freeze at about 0.35
_SHORTEST_WAVENUMBER = 2.0


def instability(functional: Functional, step: float, rng: np.random.Generator) -> Tensor:
    """A penalty where 1 - rho c2(k) is too small at short wavelengths, for a few random states."""
    grid = Grid((14 * step,) * 3, step)
    trained = functional.trained
    low, high = trained.temperatures[0], trained.temperatures[-1]
    temperatures = low * (high / low) ** rng.random(6)
    limits = np.interp(temperatures, trained.temperatures, trained.local_densities)
    density = functional.tensor(limits * rng.uniform(0.5, 1.05, 6))
    fractions = functional.tensor(rng.dirichlet(np.ones(functional.species)))
    density = density / (fractions @ functional.tensor(functional.volumes))
    state = density, functional.tensor(temperatures), functional.spacing(step)
    c2 = functional.uniform_c2(functional.spectra(grid).flatten(-3), *state, True, fractions)
    shortfall = torch.relu(_LEAST_STIFFNESS - 1 + density[:, None] * c2)
    short = functional.tensor(grid.wavenumbers().ravel() > _SHORTEST_WAVENUMBER)
    return (shortfall * short).amax(1).square().mean()
