"""Which motion each normal mode is, and where an instrument will show its band."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import ase
import numpy as np
import xarray as xr
from ase import units
from scipy.optimize import linear_sum_assignment

from .coordinates import internal_coordinates

# The wavenumber, in cm^-1, of a mass-weighted force constant of 1 eV/A^2/amu.
_WAVENUMBER = units._hbar * units.m / (units._e * units._amu) ** 0.5 / units.invcm
FACTORS = Path(__file__).with_name("scale_factors.json")
_REDUNDANT = 1e-4  # of the largest singular value
_OTHER = "motion of whole parts"
_LEAST_SHARE, _MOST_NAMED = 0.15, 3


def wavenumbers_of(force_constants: np.ndarray) -> np.ndarray:
    """In cm^-1, from mass-weighted force constants. An imaginary one is given as negative."""
    return np.asarray(_WAVENUMBER * np.sign(force_constants) * np.sqrt(abs(force_constants)))


def molecule_of(modes: xr.Dataset) -> ase.Atoms:
    """The geometry and the masses of these ``modes``."""
    return ase.Atoms(modes.numbers.values, modes.positions.values, masses=modes.masses.values)


class Composition:
    """Normal ``modes`` in internal coordinates."""

    def __init__(self, modes: xr.Dataset) -> None:
        coordinates = internal_coordinates(molecule_of(modes))
        self.names, self.kinds = (np.array([c[n] for c in coordinates], str) for n in (0, 1))
        self.harmonic, size = modes.wavenumber.values, 3 * modes.sizes["atom"]
        gradients = np.reshape([each.gradient for each in coordinates], (-1, size))
        self.changes = gradients @ modes.displacement.values.reshape(-1, size).T
        self.inverse = np.linalg.pinv(self.changes, rtol=_REDUNDANT)

    def shares(self) -> xr.DataArray:
        """The total energy distribution of Pulay and Török: each motion's share of each mode."""
        motions = np.unique(self.names)
        shares = (self.inverse * self.changes.T) @ (self.names[:, None] == motions)
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)]).clip(0)
        labels = {"motion": np.array([*motions.tolist(), _OTHER], object)}
        shares /= shares.sum(axis=1, keepdims=True)
        return xr.DataArray(shares, labels, ("mode", "motion"), attrs={"units": "1"})

    def scaled(self, factors: Mapping[str, float]) -> np.ndarray:
        """Each mode's wavenumber after Pulay's scaling of the force constants, by ``kind``.

        A factor is the one that the wavenumber of a pure motion of its kind gets.
        """
        gains = np.array([factors[kind] - 1 for kind in self.kinds])
        stretch = np.eye(len(self.harmonic)) + self.inverse * gains @ self.changes
        constants = self.harmonic * abs(self.harmonic) / _WAVENUMBER**2
        values, vectors = np.linalg.eigh(stretch.T * constants @ stretch)
        return wavenumbers_of(values)[linear_sum_assignment(vectors**2, maximize=True)[1]]


def described(shares: xr.DataArray) -> str:
    """The main motions of one mode or band, such as "C=O stretch 82%"."""
    order = np.argsort(-shares.values)[:_MOST_NAMED]
    named = [n for n in order if n == order[0] or shares.values[n] >= _LEAST_SHARE]
    return " + ".join(f"{shares.motion.values[n]} {shares.values[n]:.0%}" for n in named)


def assigned(modes: xr.Dataset, theory: Mapping[str, Any]) -> xr.Dataset:
    """The ``modes`` with their ``assignment``, each motion's ``share``, and their ``fundamental``.

    The fundamental is NaN unless the scale factors were fitted for this level of ``theory``.
    """
    composition, fitted = Composition(modes), _fitted()
    shares, estimate = composition.shares(), np.full(modes.sizes["mode"], np.nan)
    if all(str(theory.get(key)).lower() == value for key, value in fitted["theory"].items()):
        estimate = np.where(modes.wavenumber > 0, composition.scaled(fitted["factors"]), np.nan)
    meaning = {"units": "cm^-1", "description": "empirical estimate of the measured band"}
    return modes.assign(
        fundamental=("mode", estimate, meaning),
        assignment=("mode", np.array(list(map(described, shares)), object)),
        share=shares,
    )


@cache
def _fitted() -> Any:
    return json.loads(FACTORS.read_bytes())
