"""A functional's errors on simulated fields that it was not trained on."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError
from ..solver.equilibrium import solve
from ..solver.landscape import Landscape
from ..solver.minimiser import ConvergenceError
from .examples import Field


def density_error(field: Field, density: np.ndarray) -> float:
    """The RMS error on voxels twice as wide as the ``field``'s, without the simulation's noise.

    Multiplying the errors against the two halves of the run cancels the noise.
    """
    if density.shape == field.density.shape:
        density = dataclasses.replace(field, halves=density[None]).coarsened().density
    first, second = density - field.coarsened().halves
    return float(np.sqrt(max(np.mean(first * second), 0)))


def predict(fluid: Functional, field: Field) -> tuple[np.ndarray, bool]:
    """The density at the field's mu, and whether the simulation was in a metastable phase.

    In that case the solver is restarted from the simulated density.
    """
    potential = field.external if fluid.band else field.potential
    landscape = Landscape.of(fluid, potential, field.grid, field.temperature)
    request = fluid, field.grid, landscape, field.temperature
    state = solve(*request, chemical_potential=field.chemical_potential)
    if metastable := not 0.5 < np.sum(state.particles) / field.particles < 2:
        state = solve(*request, chemical_potential=field.chemical_potential, initial=field.density)
    return state.density.values, metastable


def validate(fluid: Functional, fields: Iterable[Field]) -> dict[str, Any]:
    """Errors on grand-canonical fields of spacing 0.25, and a count of those left unsolved."""
    rows, refused, unconverged = [], 0, 0
    for field in fields:
        try:
            density, metastable = predict(fluid, field)
        except OutOfRangeError:
            refused += 1
        except ConvergenceError:
            unconverged += 1
        else:
            noise = np.sqrt(np.mean(np.diff(field.coarsened().halves, axis=0) ** 2)) / 2
            pooled = dataclasses.replace(field, halves=np.stack([field.density] * 2))
            loading = abs(density.sum() / max(field.density.sum(), 1e-30) - 1)
            rows.append(
                (
                    density_error(field, density),
                    density_error(pooled, density),
                    loading,
                    noise,
                    metastable,
                )
            )
    if not rows:
        raise RuntimeError("the model solved none of the test fields: give it a larger budget")
    errors, noisy, loadings, noises, restarts = np.transpose(rows)
    return {
        "fields": len(rows),
        "out_of_range": refused,
        "unconverged": unconverged,
        "restarted": int(restarts.sum()),
        "rmse_mean": float(errors.mean()),
        "rmse_median": float(np.median(errors)),
        "rmse_worst": float(errors.max()),
        "rmse_mean_with_noise": float(noisy.mean()),
        "noise_mean": float(noises.mean()),
        "particle_error_median": float(np.median(loadings)),
    }
