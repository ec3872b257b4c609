"""The equilibrium density in an external potential."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from ..acceleration.threaded import CORES, FastGridFunctional
from ..functionals.base import Functional
from ..grid import Grid
from ..species import number_or_array, per_species
from .external import External, density_values
from .implicit import Tensors
from .landscape import Landscape
from .solution import solve_on


@dataclass(frozen=True)
class Equilibrium:
    """A minimum of the grand potential. ``free_energy`` includes the external potential.

    ``residual`` is the density-weighted RMS deviation of the local mu / T. ``tensors`` holds the
    results again, for differentiating them with respect to a torch potential. For a mixture,
    ``particles`` and ``chemical_potential`` are arrays, and the fields have a ``species`` axis.
    ``model`` is the name of the functional. ``uncertainty`` is the error of mu / T that the model
    expects of itself for this density, or NaN for a model that has no such estimate.
    """

    density: xr.DataArray = field(repr=False)
    potential: xr.DataArray = field(repr=False)
    grid: Grid
    temperature: float
    particles: Any
    chemical_potential: Any
    grand_potential: float
    free_energy: float
    residual: float
    iterations: int
    tensors: Tensors = field(repr=False)
    model: str = "unnamed"
    uncertainty: float = math.nan

    def to_dataset(self) -> xr.Dataset:
        """The density and the potential, with the other results as attributes."""
        attrs = {
            name: np.asarray(value).tolist()
            for name, value in vars(self).items()
            if isinstance(value, int | float | str | np.ndarray) and value is not math.nan
        }
        attrs_ = {**attrs, "lengths": list(self.grid.lengths), "cdft": version("cdft")}
        attrs_ |= {} if self.grid.cell is None else {"cell": self.grid.vectors.tolist()}
        return xr.Dataset({"density": self.density, "potential": self.potential}, attrs=attrs_)


@CORES.confined()
def solve(
    fluid: Functional,
    grid: Grid,
    potential: External | Sequence[External] | Landscape,
    temperature: float,
    *,
    particles: Any = None,
    chemical_potential: Any = None,
    initial: Any = None,
    tolerance: float = 1e-4,
    max_iterations: int = 2000,
) -> Equilibrium:
    """Minimise the grand potential at fixed ``particles`` or fixed ``chemical_potential``.

    ``potential`` is a function of NumPy arrays x, y, z or a torch module, either of which is
    Boltzmann-averaged over each voxel, or else an array of voxel values. inf is a wall. Where
    liquid and vapour compete, the solver finds which pores are full in the most stable state; with
    an ``initial`` density it finds the nearest minimum instead. The work is done on the model's
    device. A mixture takes a number of particles or a chemical potential for each species, and
    either one potential for all species or a list with one for each.

    Raises `ConvergenceError`, or `OutOfRangeError` for conditions that the model was not trained
    on.
    """
    counts, mus = checked_loading(fluid, particles, chemical_potential)
    if not 0 < tolerance < 1 or max_iterations < 0:
        raise ValueError(
            f"need 0 < tolerance < 1 and iterations >= 0: {tolerance}, {max_iterations}"
        )
    fluid.trained.check_conditions(grid, temperature)
    given = [] if initial is None else [density_values(initial, grid, fluid.species)]
    landscape = Landscape.of(fluid, potential, grid, temperature)
    model = FastGridFunctional(fluid, landscape.grid, temperature)
    starts = list(map(landscape.on_solver_grid, given))
    found = solve_on(model, landscape, counts, mus, starts, tolerance, max_iterations)
    density = found.tensors.density.double().numpy(force=True)
    return Equilibrium(
        density=grid.label(density, "density", "sigma^-3"),
        potential=grid.label(landscape.voxel_potential(), "potential", "epsilon"),
        grid=grid,
        temperature=float(temperature),
        particles=number_or_array(found.particles),
        chemical_potential=number_or_array(found.chemical_potential),
        grand_potential=found.grand_potential,
        free_energy=found.free_energy,
        residual=found.residual,
        iterations=found.iterations,
        tensors=Tensors(*(each.squeeze(0) for each in found.tensors)),
        model=fluid.name,
        uncertainty=found.uncertainty,
    )


def checked_loading(
    fluid: Functional, particles: Any, mus: Any
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The particle numbers and the chemical potentials as arrays; exactly one of them is None."""
    if (particles is None) == (mus is None):
        raise ValueError("give exactly one of particles and chemical_potential")
    if mus is not None:
        if not np.isfinite(mus).all():
            raise ValueError(f"the chemical potential must be finite, got {mus}")
        return None, per_species(mus, fluid.species, "chemical potential")
    counts = per_species(particles, fluid.species, "number of particles")
    if not (np.isfinite(counts) & (counts > 0)).all():
        raise ValueError(f"particles must be positive and finite, got {particles}")
    return counts, None
