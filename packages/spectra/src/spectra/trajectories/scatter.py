"""How a spectrum varies between its replicas, or between blocks of its one trajectory.

Each replica or block is a "part". Its spectrum, divided by the whole spectrum, is attached to the
DataArray as a coordinate ``part_0``, ``part_1`` and so on, and so survives slicing and scaling.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..units import GAUSSIAN_FWHM

_MOST_PARTS = 32
# A variance from few parts is shrunk towards the typical variance, which gets this many degrees of
# freedom.
PRIOR_FREEDOM = 4


@dataclass(frozen=True)
class Scatter:
    """The parts' spectra relative to the whole spectrum.

    The blocks of a short trajectory cannot reach the whole trajectory's resolution. Their lines are
    then broader, as if convolved with a Gaussian of the full width ``blur`` in cm^-1.
    """

    ratios: np.ndarray  # (part, wavenumber)
    blur: float = 0.0

    @classmethod
    def between(
        cls, x: np.ndarray, y: np.ndarray, spectra: np.ndarray, blur: float = 0.0
    ) -> "Scatter":
        """The scatter of the parts' ``spectra`` about y(x). Many replicas are first grouped."""
        if len(spectra) > _MOST_PARTS:
            mean, groups = spectra.mean(axis=0), np.array_split(spectra, _MOST_PARTS)
            # The mean of a larger group deviates less, so its deviation is scaled up to match.
            size = len(spectra) / _MOST_PARTS
            spectra = mean + [(g.mean(axis=0) - mean) * np.sqrt(len(g) / size) for g in groups]
        whole = blurred(x, y, blur)
        known = whole > 1e-12 * whole.max()
        return cls(np.divide(spectra, whole, np.ones_like(spectra), where=known), blur)

    @classmethod
    def of(cls, spectrum: xr.DataArray) -> "Scatter | None":
        """The scatter that ``coords`` attached to a spectrum, or None if it has none."""
        names = [name for name in spectrum.coords if str(name).startswith("part_")]
        if len(names) < 2:
            return None
        parts = [spectrum.coords.variables[name] for name in names]
        return cls(np.array([part.values for part in parts], float), parts[0].attrs.get("blur", 0))

    def coords(self) -> dict[str, tuple]:
        """The coordinates that carry this scatter on a spectrum."""
        attrs = {"units": "1", "blur": self.blur}
        return {f"part_{i}": ("wavenumber", row, attrs) for i, row in enumerate(self.ratios)}

    def relative_error(self, resolution: float) -> np.ndarray:
        """The spectrum's standard error, as a fraction of its value."""
        spread = self.ratios.std(axis=0, ddof=1)
        count = independent_values(len(self.ratios), self.blur, resolution)
        return spread / self.ratios.mean(axis=0).clip(min=1e-100) / np.sqrt(count)

    def spectra(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The parts of the spectrum y(x), on its scale."""
        return self.ratios * blurred(x, y, self.blur)


def independent_values(parts: int, blur: float, resolution: float) -> float:
    """The effective number of independent values that each point of the spectrum averages.

    It is below the number of parts if the spectrum has a finer resolution than they do.
    """
    return max(2.0, parts * resolution / float(np.hypot(resolution, blur)))


def blurred(x: np.ndarray, y: np.ndarray, width: float) -> np.ndarray:
    """``y`` smoothed along its last axis by a Gaussian of this full width at half maximum."""
    points = min(width / GAUSSIAN_FWHM / np.median(np.diff(x)), len(x))
    if points < 0.3:
        return y
    from scipy.ndimage import gaussian_filter1d  # not at the top, since readers do not need it

    return gaussian_filter1d(y, points, mode="nearest")
