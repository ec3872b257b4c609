"""A spectrum prepared for fitting: scaled to a height of 1, with an estimate of its noise."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from ..spectrum import resample, standard_error
from ..trajectories.scatter import Scatter
from . import errors as peak_errors
from . import search as peak_search
from . import voigt
from .significance import significant_maxima


@dataclass(frozen=True)
class Curve:
    x: np.ndarray
    y: np.ndarray
    noise: float  # the standard deviation of a measurement's noise at each point
    noise_points: float  # how many points that noise is correlated over
    resolution: float  # cm^-1, or 0 if it is not known
    error: np.ndarray  # the standard error of a spectrum from dynamics; zero for any other
    parts: np.ndarray | None  # (part, x): the spectra of its replicas or blocks
    blur: float  # cm^-1; how much broader the lines of the parts are, as in ``Scatter``

    @classmethod
    def of(cls, spectrum: xr.DataArray, offset: float, scale: float) -> "Curve":
        """The curve of a checked spectrum, minus ``offset`` and divided by ``scale``."""
        x = spectrum.wavenumber.values.astype(float)
        y = (spectrum.values.astype(float) - offset) / scale
        error, scatter = standard_error(spectrum), Scatter.of(spectrum)
        resolution = spectrum.attrs.get("resolution", 0.0)
        if error is None:
            return cls(x, y, *peak_search.correlated_noise(y), resolution, 0 * y, None, 0.0)
        noise = peak_search.point_noise(y)
        if scatter is None:
            return cls(x, y, noise, 1, resolution, error / scale, None, 0.0)
        # The relative error is still right if the spectrum has been multiplied by a number.
        error = y * scatter.relative_error(resolution or 1.0)
        return cls(x, y, noise, 1, resolution, error, scatter.spectra(x, y), scatter.blur)

    @property
    def narrowest(self) -> float:
        """The least width of a band's Gaussian part."""
        return 0.5 * self.resolution

    def maxima(self, threshold: float) -> np.ndarray:
        """Bands at the maxima that stand above the noise, the most prominent first."""
        if not self.error.any():
            return peak_search.maxima(self.x, self.y, self.noise, self.noise_points, threshold)
        return significant_maxima(
            self.x, self.y, self.error, self.parts, self.blur, self.resolution, threshold
        )

    def downsampled(self, width: float) -> "Curve":
        """The curve on fewer points, if it has far more than a band of this ``width`` needs."""
        count = max(int(12 * np.ptp(self.x) / width), 400)
        if 2 * count > len(self.x):
            return self
        edges = np.linspace(self.x[0], self.x[-1], count + 1)

        def downsample(y: np.ndarray) -> np.ndarray:
            means = resample(self.x, y, edges)
            means[1:-1] -= np.diff(means, 2) / 24  # from bin means back to values at the centres
            return means

        points = self.noise_points * count / len(self.x)
        return replace(
            self,
            x=(edges[1:] + edges[:-1]) / 2,
            y=downsample(self.y),
            noise=self.noise * np.sqrt(min(points, 1)),
            noise_points=max(points, 1),
            error=resample(self.x, self.error, edges),
            parts=None
            if self.parts is None
            else np.array([downsample(part) for part in self.parts]),
        )

    def with_shoulders(self, start: voigt.Fit, threshold: float, most: int) -> np.ndarray:
        """The bands of the fit ``start``, plus any shoulders in their flanks."""
        # Replicas or blocks at the full resolution can confirm each shoulder. Without them, only a
        # large shoulder is accepted.
        parts = None if self.blur else self.parts
        floor = np.maximum(threshold / 8, self.error * (3.0 if parts is None else 0.5))
        noise = self.noise * np.sqrt(self.noise_points)  # white noise of the same effect on a band
        bands = peak_search.add_shoulders(self.x, start, noise, floor, self.narrowest, most, parts)
        return bands[voigt.heights(bands) > threshold / 2]

    def errors(self, result: voigt.Fit) -> np.ndarray:
        """The standard errors of a fit to this curve."""
        return peak_errors.estimate(self.x, self.y, result, self.error, self.parts, self.blur)
