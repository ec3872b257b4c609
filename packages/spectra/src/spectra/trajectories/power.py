"""The power spectrum of a time series, used for infrared spectra and densities of states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import fft

from ..spectrum import make_spectrum
from ..units import LIGHT_SPEED, positive
from .correlation import line_width, mean_and_error, taper, windowed_autocorrelation
from .maximum_entropy import burg, downsample
from .scatter import Scatter
from .series import Series

_DEFAULT_RESOLUTION = {"fft": 8.0, "maxent": 2.0}
HIGHEST_FUNDAMENTAL = 4000.0  # cm^-1
_DEFAULT_TOP = 5000.0  # cm^-1
_MAX_TRANSFORM = 2**25
_POINTS_PER_LINE = 16
_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 16
_SHORTEST_RUN = 50.0  # fs, which blurs a line over 1000 cm^-1


def highest_wavenumber(interval: float, timestep: float | None) -> float:
    """The Nyquist limit in cm^-1, after the correction for the Verlet integrator's shift."""
    reach = 1 / (2 * LIGHT_SPEED * interval)
    if timestep:  # the last factor keeps the limit off the pole of that correction
        reach *= float(np.sinc(LIGHT_SPEED * reach * timestep)) * 0.999
    return reach


@dataclass(frozen=True)
class Estimator:
    """The settings of a spectral estimate. ``infrared`` describes them."""

    method: str
    window: str
    resolution: float | None
    spacing: float | None
    max_wavenumber: float | None
    order: int | None
    correct_integrator: bool

    def __post_init__(self) -> None:
        if self.method not in _DEFAULT_RESOLUTION:
            raise ValueError(f"method must be 'fft' or 'maxent', got {self.method!r}")
        if self.order is not None and self.method != "maxent":
            raise ValueError("order applies only to method 'maxent'")
        for name in ("resolution", "spacing", "max_wavenumber"):
            if getattr(self, name) is not None:
                positive(name, getattr(self, name))

    def line_width(self, duration: float) -> float:
        """The resolution in cm^-1 for a series of ``duration`` fs."""
        if duration < _SHORTEST_RUN:
            raise ValueError(
                f"too few samples: they span {duration:g} fs, and no bands can be resolved "
                f"in under {_SHORTEST_RUN:g} fs. Run for longer"
            )
        wanted = self.resolution or _DEFAULT_RESOLUTION[self.method]
        if self.method == "maxent":
            return wanted
        finest = line_width(self.window, duration)
        if self.resolution and wanted < 0.99 * finest:
            raise ValueError(
                f"too few samples for a resolution of {wanted:g} cm^-1, which needs "
                f"{duration * finest / wanted:.0f} fs: these {duration:g} fs give {finest:.3g} "
                "cm^-1. Run for longer, or use method maxent"
            )
        return max(wanted, finest)

    def top(self, interval: float, timestep: float | None) -> float:
        """The highest wavenumber to report, if samples ``interval`` fs apart can show it."""
        reach = highest_wavenumber(interval, timestep)
        needed = self.max_wavenumber or HIGHEST_FUNDAMENTAL
        if needed > reach:
            raise ValueError(
                f"the sampling is too coarse: samples {interval:g} fs apart reach {int(reach)} "
                f"cm^-1, and higher bands are aliased. Sample at least every "
                f"{0.98 / (2 * LIGHT_SPEED * needed):.3g} fs to reach {needed:g}; or, if nothing "
                "vibrates faster, lower max_wavenumber"
            )
        return self.max_wavenumber or min(_DEFAULT_TOP, reach)

    def grid(self, resolution: float, interval: float, timestep: float | None) -> np.ndarray:
        """The wavenumbers to report."""
        top = self.top(interval, timestep)
        spacing = self.spacing or min(1.0, resolution / 4)
        if spacing > min(resolution, top) / 2:
            raise ValueError(
                f"a spacing of {spacing:g} cm^-1 would step over lines: it must be at most half "
                f"of the resolution ({resolution:.3g} cm^-1) and of the range ({top:g} cm^-1)"
            )
        padded = 1 / (LIGHT_SPEED * interval * min(spacing, resolution / _POINTS_PER_LINE))
        if padded > _MAX_TRANSFORM:
            raise ValueError(
                f"samples {interval:g} fs apart need a transform of {padded:.2g} points, and the "
                f"limit is {_MAX_TRANSFORM:.2g}: check that times are in fs, or coarsen "
                "resolution and spacing"
            )
        return spacing * np.arange(int(top / spacing + 1e-9) + 1)


def power_spectrum(
    series: Series,
    signal: Callable[[np.ndarray], np.ndarray],
    gain: Callable[[np.ndarray, np.ndarray], np.ndarray | float],
    estimator: Estimator,
    units: str,
) -> xr.DataArray:
    """The one-sided power of ``signal(replica)`` (time, channel), as a mean over replicas.

    Verlet integration with step h shows a mode of wavenumber nu at nu', where
    sin(pi c nu' h) = pi c nu h. The power at nu' is moved back to nu, with the Jacobian that
    keeps its area, and multiplied by ``gain(nu, nu')``.
    """
    dt = series.interval
    timestep = series.timestep if estimator.correct_integrator else None
    resolution = estimator.line_width((series.values.shape[1] - 1) * dt)
    wavenumber = estimator.grid(resolution, dt, timestep)
    observed, jacobian = wavenumber, np.ones(1)
    if timestep:
        phase = np.pi * LIGHT_SPEED * timestep
        observed = np.arcsin(phase * wavenumber) / phase
        jacobian = 1 / np.cos(phase * observed)
    scale = jacobian * gain(wavenumber, observed)

    attrs: dict[str, object] = {"method": estimator.method, "resolution": resolution}
    fine = min(observed[1], resolution / _POINTS_PER_LINE)
    powers, orders, blocks = [], [], None
    most = _MOST_BLOCKS if len(series.values) == 1 else 1
    for replica in series.values:
        step, values = dt, signal(replica)
        if estimator.method == "fft":
            correlation, blocks = _by_fft(values, dt, resolution, estimator.window, most)
        else:
            if estimator.order is None:
                values, stride = downsample(values, observed[-1] * LIGHT_SPEED * dt)
                step = dt * stride
            correlation, order = _by_maximum_entropy(values, step, resolution, estimator.order)
            orders.append(order)
        powers.append(scale * _transform(correlation, step, observed, fine))
    attrs |= {"order": orders} if orders else {"window": estimator.window}
    attrs |= {"temperature": series.temperature, "replicas": len(powers), "interval": dt}
    if timestep:
        attrs["timestep"] = timestep
    if series.notes:
        attrs["notes"] = series.notes
    if series.groups is not None and len(names := np.unique(series.groups)) > 1:
        powers = [np.compress(series.groups == name, powers, 0).mean(axis=0) for name in names]
    mean, error = mean_and_error(np.array(powers))
    if error is not None:
        scatter = Scatter.between(wavenumber, mean, np.array(powers))
    else:
        spectra, blur = _block_spectra(values, step, observed, resolution, blocks)
        scatter = Scatter.between(wavenumber, mean, scale * spectra, blur)
        error, attrs["blocks"] = mean * scatter.relative_error(resolution), len(spectra)
    return make_spectrum(wavenumber, mean, units, error, scatter, **attrs)


def _by_fft(
    signal: np.ndarray, dt: float, resolution: float, window: str, blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The windowed autocorrelation at this resolution, and those of up to ``blocks`` blocks."""
    length = max(4, round(line_width(window, dt) / resolution))
    return windowed_autocorrelation(signal, taper(window, min(length, len(signal))), blocks)


def _block_spectra(
    signal: np.ndarray,
    dt: float,
    wavenumber: np.ndarray,
    resolution: float,
    blocks: np.ndarray | None,
) -> tuple[np.ndarray, float]:
    """The power spectra of blocks of one trajectory, and their extra line width in cm^-1.

    ``blocks`` are autocorrelations. If they are too few, the trajectory is cut into shorter blocks.
    """
    width = resolution
    if blocks is None or len(blocks) < _FEWEST_BLOCKS:
        finest = line_width("gaussian", dt * len(signal) / (1 + 0.4 * (_FEWEST_BLOCKS - 1)))
        width = max(finest, resolution, _DEFAULT_RESOLUTION["fft"])
        _, blocks = _by_fft(signal, dt, width, "gaussian", _MOST_BLOCKS)
    spectra = np.array([_transform(block, dt, wavenumber, width / 8) for block in blocks])
    return spectra, float(np.sqrt(width**2 - resolution**2))


def _by_maximum_entropy(
    signal: np.ndarray, dt: float, resolution: float, order: int | None
) -> tuple[np.ndarray, int]:
    """The autocorrelation of the maximum-entropy model, and the model's order.

    The model's lines can be far narrower than the spacing of any grid, and sampling them would lose
    their areas. A Gaussian lag window gives each line a known minimum width.
    """
    model = burg(signal, order)
    width = np.sqrt(2 * np.log(2)) / (np.pi * LIGHT_SPEED * dt * resolution)
    fade = np.exp(-0.5 * (np.arange(int(6.5 * width) + 1) / width) ** 2)
    return model.autocorrelation(len(fade)) * fade, model.order


def _transform(
    correlation: np.ndarray, dt: float, wavenumber: np.ndarray, step: float
) -> np.ndarray:
    """The one-sided power per cm^-1, read off a cosine transform padded to ``step`` cm^-1."""
    size = fft.next_fast_len(int(1 / (LIGHT_SPEED * dt * step)) + 8, real=True)
    power = 2 * fft.rfft(correlation, size).real - correlation[0]
    power = np.interp(wavenumber, fft.rfftfreq(size, LIGHT_SPEED * dt), power)
    return 2 * LIGHT_SPEED * dt * power.clip(min=0)  # negative values are only rounding error
