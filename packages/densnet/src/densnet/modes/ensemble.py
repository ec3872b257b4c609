"""A molecule's conformers in equilibrium, and the spectrum that they give together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import ase
import numpy as np
import xarray as xr
from ase import units
from scipy.signal import find_peaks
from scipy.special import softmax

import spectra

from ..model.trained import Model
from ..properties.conformers import distinct, for_each, minima
from ..properties.harmonic import vibrations
from .assignment import described, molecule_of
from .symmetry import symmetry_counts
from .thermochemistry import thermochemistry

_WINDOW = 6.0  # in kT; a conformer with a higher potential energy is left out
_COLDEST = 1.0  # in K
_LEAST_REACH, _RELATIVE_REACH = 15.0, 0.012  # how far MD moves a band from its mode, in cm^-1
_BROADEST = 400.0  # cm^-1; a wider peak is a background, and no band
_ROTATION = 25.0  # cm^-1; about the width that rotation gives a band
_BAND_REACH = 200.0  # cm^-1; how far from its centre a band is integrated
_FAINTEST = 0.02  # the prominence of a band, relative to the tallest
_LINKED = 0.1  # a mode is linked to a peak if it gives this share of it


@dataclass(frozen=True)
class Ensemble:
    """Conformers at a ``temperature`` in K, the most populated first.

    ``modes`` holds the `vibrations` of each. ``energies`` are the potential energies in eV.
    """

    modes: Sequence[xr.Dataset]
    energies: np.ndarray
    populations: np.ndarray
    temperature: float

    @property
    def geometries(self) -> list[ase.Atoms]:
        return list(map(molecule_of, self.modes))

    def lines(self) -> xr.Dataset:
        """All conformers' real modes, with each ``intensity`` multiplied by its population."""
        names, tables = ["wavenumber", "fundamental", "intensity", "assignment", "share"], []
        for index, (modes, share) in enumerate(zip(self.modes, self.populations, strict=True)):
            numbers = np.arange(modes.sizes["mode"])
            table = modes[names].assign(intensity=share * modes.intensity)
            table = table.assign(conformer=("mode", 0 * numbers + index), number=("mode", numbers))
            tables.append(table.isel(mode=modes.wavenumber.values > 0))
        return xr.concat(tables, "mode", join="outer", fill_value={"share": 0})

    def spectrum(
        self, positions: Literal["fundamental", "harmonic"] = "fundamental", width: float = 20.0
    ) -> xr.DataArray:
        """The lines as bands of this full ``width`` in cm^-1, at either kind of ``positions``."""
        if positions not in ("fundamental", "harmonic"):
            raise ValueError(f'positions must be "fundamental" or "harmonic", got {positions!r}')
        lines = self.lines()
        centres = lines["wavenumber" if positions == "harmonic" else positions].values
        if np.isnan(centres).any():
            raise ValueError(
                "fundamentals are estimated only for models of PBE/aug-cc-pVDZ: ask for harmonic "
                "positions"
            )
        found = spectra.broaden(centres.clip(0), lines.intensity.values, width, shape="voigt")
        return found.assign_attrs(positions=positions)

    def bands(self, spectrum: xr.DataArray) -> xr.Dataset:
        """Integrate and `assign` the bands of an MD ``spectrum``.

        The harmonic spectrum says which bands there are, so they do not depend on a run's noise.
        A maximum far from all of those, such as the rotational band, is added.
        """
        width = np.hypot(spectrum.attrs["resolution"], _ROTATION)
        harmonic, reach = self.spectrum("harmonic", width), max(_BAND_REACH, 3 * width)
        expected, seen = (
            each.wavenumber.values[find_peaks(each, prominence=_FAINTEST * each.max().item())[0]]
            for each in (harmonic, spectrum)
        )
        centres = list(expected[expected < spectrum.wavenumber.values[-1]])
        for position in seen[np.argsort(-spectrum.sel(wavenumber=seen).values)]:
            if all(abs(position - each) > reach for each in centres):
                centres.append(position)
        return self.assign(spectra.integrate_bands(spectrum, centres, reach=reach))

    def assign(self, peaks: xr.Dataset) -> xr.Dataset:
        """Add to the ``peaks`` of an MD spectrum the modes under each, and what those imply.

        A mode counts by its intensity and its nearness. ``modes`` lists the linked ones as
        conformer:mode, both counted from 0, and ``fundamental`` estimates the measured band.
        """
        lines = self.lines()
        reach = np.hypot(_LEAST_REACH + _RELATIVE_REACH * peaks.position, peaks.width / 2).values
        offsets = (peaks.position.values[:, None] - lines.wavenumber.values) / reach[:, None]
        weights = (lines.intensity.values + 1e-9) * np.exp(-(offsets**2)) * (abs(offsets) < 2)
        weights[is_broad := peaks.width.values > _BROADEST] = 0
        texts, links, fundamentals = [], [], []
        for position, row, broad in zip(peaks.position.values, weights, is_broad, strict=True):
            shares = xr.DataArray(row / (row.sum() or np.nan), dims="mode")
            linked = lines.isel(
                mode=np.argsort(-row)[: int((shares >= _LINKED).sum()) or int(row.any())]
            )
            links.append(
                " ".join(map("{}:{}".format, linked.conformer.values, linked.number.values))
            )
            fundamentals.append(float(shares.values @ lines.fundamental.values))
            unmatched = (
                "rotation" if position < lines.wavenumber.min() else "overtone or combination"
            )
            unmatched = "unresolved weak bands" if broad else unmatched
            texts.append(described(shares.dot(lines.share)) if row.any() else unmatched)
        return peaks.assign(
            fundamental=("peak", np.array(fundamentals), {"units": "cm^-1"}),
            assignment=("peak", np.array(texts, object)),
            modes=("peak", np.array(links, object)),
        )


def ensemble(model: Model, atoms: ase.Atoms, temperature: float = 298.15) -> Ensemble:
    """The low conformers of the molecule ``atoms``, populated by their Gibbs energies.

    A conformer's mirror image counts with it. Up to 8 conformers are tried, as in
    `lowest_conformer`.
    """
    if not 0 < temperature < np.inf:
        raise ValueError(f"the temperature must be positive and finite, got {temperature}")
    found, thermal = minima(model, atoms), max(temperature, _COLDEST)
    highest = found[0].get_potential_energy() + _WINDOW * units.kB * max(thermal, 200)
    low = [each for each in found if each.get_potential_energy() <= highest]
    return populated(model, for_each(partial(vibrations, model), low), thermal)


def populated(model: Model, modes: Sequence[xr.Dataset], temperature: float) -> Ensemble:
    """The ensemble of the distinct minima among these ``modes``."""
    geometries = list(map(molecule_of, modes))
    kept = distinct(geometries)
    energies = np.array([each.energy for each in model.predict([geometries[n] for n in kept])])
    gibbs = energies + [thermochemistry(modes[n], temperature).free_energy for n in kept]
    mirrors = [1 if symmetry_counts(geometries[n])[1] else 2 for n in kept]
    populations = softmax(np.log(mirrors) - gibbs / (units.kB * temperature))
    order = np.argsort(-populations)
    return Ensemble(
        [modes[kept[n]] for n in order], energies[order], populations[order], temperature
    )
