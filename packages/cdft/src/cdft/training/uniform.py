"""Learning from the uniform fluid: its equation of state by least squares, and its S(k)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import xarray as xr
from torch import Tensor

import sim_data
from sim_data.fields import LENNARD_JONES, Fluid, fluid_of
from sim_data.storage import PathLike, path_list

from ..functionals.base import Functional

# The ridge penalty on the bulk polynomial's lowest Chebyshev term, and its growth per degree
# in the density and in the temperature.
_RIDGE = 1.0, 1.6, 1.1
_DILUTE, _FEWEST = 0.1, 20
_STATES_PER_STEP = 12
_RESOLVED = {0.5: 4.0, 0.25: 11.0}  # the largest wavenumber at which each spacing fits S(k)


@dataclass(frozen=True)
class States:
    """Simulated uniform states. Every variable of ``table`` has the axis ``sample``."""

    table: xr.Dataset

    @classmethod
    def read(
        cls, paths: PathLike | Iterable[PathLike], fluid: Fluid = LENNARD_JONES
    ) -> Self | None:
        """The states in sim-data shards, if there are any."""
        opened = sim_data.STATES.open(path for path in path_list(paths) if not path.is_file())
        if any(fluid_of(shard) != fluid for shard in opened):
            raise ValueError("the uniform states are of another fluid than the fields")
        shards = [shard[list(sim_data.STATES.variables)] for shard in opened]
        if len({side for shard in shards for side in shard.side.values}) > 1:
            raise ValueError("all uniform states must come from boxes of one size")
        return cls(xr.concat(shards, "sample").load()) if shards else None

    def covers(self, temperatures: Sequence[float]) -> bool:
        """Whether there are enough dense states, at both ends of these ``temperatures``."""
        dense = self.table.temperature.values[self.table.density.values > _DILUTE]
        low, high = min(temperatures), max(temperatures)
        return len(dense) >= _FEWEST and dense.min() <= 1.15 * low and dense.max() >= high / 1.15

    def check_cover(self, temperatures: Sequence[float]) -> None:
        """Refuse too few states, since the fields cannot mend a poorly fitted equation of state."""
        if not self.covers(temperatures):
            low, high = min(temperatures), max(temperatures)
            dense = int((self.table.density > _DILUTE).sum())
            raise ValueError(
                f"the equation of state needs {_FEWEST} uniform states denser than {_DILUTE}, from "
                f"T = {low:g} to {high:g} like the fields, and the {dense} given fall short: "
                "add some with `sim-data states`, or leave them all out"
            )

    def fit_equation_of_state(self, functional: Functional) -> None:
        """Fit the bulk coefficients: pressure, energy and chemical potential are linear in them."""
        bulk = functional.bulk_coefficients()
        assert bulk is not None
        shape = bulk.shape
        units = torch.eye(shape.numel(), device="cpu").unflatten(1, shape)
        start, *changed = (self._misfits(functional, bulk, each) for each in (0 * units[0], *units))
        slopes = np.transpose(changed) - start[:, None]
        # Inside the spinodal there are no states, so a smoothness penalty fixes the fit there.
        penalties = _RIDGE[0] * np.kron(
            *(g ** np.arange(n) for g, n in zip(_RIDGE[1:], shape, strict=True))
        )
        ridge = np.kron(*map(_to_chebyshev, shape)) * penalties[:, None]
        robust_weights = np.ones(len(start))
        for _ in range(8):  # Huber's loss, by reweighting: a run may have been slow to settle
            matrix = np.vstack([slopes * robust_weights[:, None], ridge])
            solution = np.linalg.lstsq(matrix, np.pad(-start * robust_weights, (0, len(ridge))))[0]
            robust_weights = np.maximum(abs(start + slopes @ solution) / 1.5, 1) ** -0.5
        bulk.data.copy_(functional.tensor(solution.reshape(shape)))

    def structure_loss(
        self, functional: Functional, spacing: float, step: float, rng: np.random.Generator
    ) -> Tensor:
        """The mean squared relative error of S(k), for a few states, along random directions."""
        rows = rng.choice(np.flatnonzero(self.table.density.values > _DILUTE), _STATES_PER_STEP)
        density, temperature, k, structure = (
            self.table[name].values[rows]
            for name in ("density", "temperature", "wavenumber", "structure_factor")
        )
        shells = np.flatnonzero(k[0] < _RESOLVED[spacing])
        directions = rng.normal(size=(3, len(shells)))
        waves = k[0, shells] * directions / np.linalg.norm(directions, axis=0)
        spectra = functional.spectra_at(functional.tensor(np.pad(waves, ((0, 0), (1, 0)))), step)
        state = (
            functional.tensor(density),
            functional.tensor(temperature),
            functional.spacing(step),
        )
        c2 = functional.uniform_c2(spectra, *state, keep_graph=True)[:, 1:]
        stiffness = 1 - functional.tensor(density[:, None]) * c2
        # The longest waves have few wavevectors per shell and relax slowly, so they count less.
        certainty = functional.tensor(np.minimum(k[:, shells] / 3, 1))
        return (
            ((functional.tensor(structure[:, shells]) * stiffness - 1) * certainty).square().mean()
        )

    def _misfits(self, functional: Functional, bulk: Tensor, values: Tensor) -> np.ndarray:
        """The errors of p, u and mu with these ``values`` of ``bulk``, in units of their noise."""
        bulk.data.copy_(values)
        rho, t, p, u, mu, steps, exchanges = (
            self.table[name].values
            for name in (
                *("density", "temperature", "pressure", "energy_density"),
                *("chemical_potential", "steps", "exchanges"),
            )
        )
        state = [torch.tensor(v, device=bulk.device, requires_grad=True) for v in (rho, t)]
        energy = functional.bulk_energy_density(*state)
        phi, slope, temperature_slope = (
            each.numpy(force=True) for each in (energy, *torch.autograd.grad(energy.sum(), state))
        )
        noise = np.sqrt(20_000 / steps)
        misfits = (
            (t * (rho + rho * slope - phi) - p)
            / (0.01 * noise * rho * (1 + 3.5 * rho**2) * t**0.5 + 1e-4),
            (-t * t * temperature_slope - u) / (0.002 * noise * rho * (1 + 2 * rho**2) + 1e-3),
            (np.log(rho) + slope - mu / t) / (2.5 / np.sqrt(exchanges + 1) + 0.001),
        )
        return np.nan_to_num(np.concatenate(misfits))


def _to_chebyshev(size: int) -> np.ndarray:
    """The matrix that turns a polynomial's coefficients into those of its Chebyshev series."""
    series = [np.polynomial.chebyshev.poly2cheb(row) for row in np.eye(size)]
    return np.transpose([np.pad(each, (0, size - len(each))) for each in series])
