"""Ranking candidate structures against a measured infrared spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass

import ase
import numpy as np
import xarray as xr

import spectra

from ..model.trained import Model
from ..modes.ensemble import ensemble

_WIDTH, _SMOOTHING = 25.0, 35.0  # cm^-1: a gas's rotational contour, and the error of a position
_RANGE = 500.0, 3900.0


@dataclass(frozen=True)
class Candidate:
    """A ``score`` is 1 for spectra of one shape, and about 0 for unrelated ones."""

    name: str
    score: float
    comparison: spectra.Comparison  # of the predicted spectrum with the measured one


def identify(
    model: Model, measured: xr.DataArray, candidates: Mapping[str, ase.Atoms]
) -> list[Candidate]:
    """The named ``candidates``, the best match to the ``measured`` gas-phase spectrum first.

    Each is predicted from its conformers' fundamentals. The score is the correlation of the square
    roots of the two absorbances, so that weak bands count too.
    """
    found = []
    for name, atoms in candidates.items():
        try:
            predicted = ensemble(model, atoms).spectrum(width=_WIDTH)
        except (ValueError, RuntimeError) as error:
            raise type(error)(f"for the candidate {name}, {error}") from None
        pair = spectra.compare(predicted, measured, within=_RANGE, smoothing=_SMOOTHING)
        roots = np.sqrt(np.clip([pair.spectrum.values, pair.reference.values], 0, None))
        found.append(Candidate(name, float(np.corrcoef(roots)[0, 1]), pair))
    return sorted(found, key=lambda each: -each.score)
