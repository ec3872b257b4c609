"""One potential at many temperatures and chemical potentials, on any executor."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import xarray as xr

from sim_data.jobs import spread

from ..functionals.base import Functional
from ..grid import Grid
from ..solver.equilibrium import solve
from ..solver.external import External
from ..solver.landscape import Landscape
from .failures import attempt, mark_failures, values_of

MOST_STATES = 10**5
_MOST_BYTES = 2**32
_UNITS = {"particles": "1", "grand_potential": "epsilon", "free_energy": "epsilon"}


def sweep(
    fluid: Functional,
    grid: Grid,
    potential: External,
    temperatures: Sequence[float],
    chemical_potentials: Sequence[float],
    *,
    densities: bool = False,
    executor: Executor | None = None,
) -> xr.Dataset:
    """`solve` for the stable state at every pair of a temperature and a chemical potential.

    The result has ``particles``, ``grand_potential`` and ``free_energy`` over both axes, and also
    ``density`` if ``densities`` is set. Each state is one task for the ``executor``; the results do
    not depend on the executor. A state that has no result is NaN, and ``reason`` then says why.
    """
    axes = {"temperature": temperatures, "chemical_potential": chemical_potentials}
    coords = {name: np.array(values, float, ndmin=1) for name, values in axes.items()}
    ts, mus = coords.values()
    if fluid.species > 1:
        raise ValueError("a sweep is for a pure fluid: for a mixture, see `cdft.isotherm`")
    if ts.ndim + mus.ndim != 2 or not 1 <= len(ts) * len(mus) <= MOST_STATES:
        raise ValueError(f"give two lists that make 1 to {MOST_STATES:,} states")
    if 8 * np.prod(grid.shape, dtype=float) * len(ts) * (8 + densities * len(mus)) > _MOST_BYTES:
        raise ValueError(
            f"this sweep's fields are past the limit of {_MOST_BYTES >> 30} GB: "
            "ask for fewer states at a time"
        )
    if not (np.isfinite(ts).all() and ts.min() > 0):
        raise ValueError(f"temperatures must be positive and finite, got {ts.min():g}")
    fluid.trained.nominal_spacing(grid)
    energies = [Landscape.of(fluid, potential, grid, t).detached() for t in ts.tolist()]
    tasks = [(v, t, mu) for v, t in zip(energies, ts.tolist(), strict=True) for mu in mus]
    rows = spread(partial(attempt, _state, fluid, grid, densities), tasks, executor)
    shape = len(ts), len(mus)
    result = xr.Dataset(coords={k: (k, v, {"units": "epsilon"}) for k, v in coords.items()})
    for name, unit in _UNITS.items():
        result[name] = (
            tuple(axes),
            values_of(rows, itemgetter(name)).reshape(shape),
            {"units": unit},
        )
    if densities:
        fields = values_of(rows, itemgetter("density"), grid.shape).reshape(shape + grid.shape)
        first = grid.label(fields[0, 0], "density", "sigma^-3")
        result = result.assign_coords(first.coords)
        result["density"] = (*axes, *first.dims), fields, first.attrs
    return mark_failures(result, list(axes), rows).assign_attrs(model=fluid.name)


def _state(
    fluid: Functional, grid: Grid, keep: bool, task: tuple[Landscape, float, float]
) -> dict[str, Any]:
    energy, temperature, mu = task
    state = solve(fluid, grid, energy, temperature, chemical_potential=float(mu))
    density = state.density.values if keep else None
    return {name: getattr(state, name) for name in _UNITS} | {"density": density}
