import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import spectra


def test_autocorrelation_is_the_mean_over_time_origins():
    mu = np.random.default_rng(0).normal(1, size=(2, 60, 3))
    each = np.array([(mu[:, k:] * mu[:, : 60 - k]).sum(axis=2).mean(axis=1) for k in range(11)])
    result = spectra.autocorrelation(mu, interval=2, max_lag=20, subtract_mean=False)
    assert_allclose(result.lag, 2 * np.arange(11))
    assert_allclose(result, each.mean(axis=1))
    assert_allclose(result.standard_error, np.ptp(each, axis=1) / 2)


def test_an_oscillator_correlates_as_a_cosine(oscillator):
    result = spectra.autocorrelation(oscillator(2000) + 3, interval=0.5, normalise=True)
    assert_allclose(result, np.cos(2 * np.pi * 2.99792458e-5 * 2000 * result.lag), atol=0.003)


def test_each_thermal_mode_counts_once():
    masses, time = np.array([1.008, 16.0]), np.arange(4000.0)
    speeds = 1e2 * np.sqrt(2 * 8.3144626e-7 * 300 / masses)  # nm/ps
    velocities = np.zeros((4000, 2, 3))
    velocities[:, :, 1] = speeds * np.cos(2 * np.pi * 2.99792458e-5 * np.outer(time, [3000, 700]))
    coords = {"frame": time, "masses": ("atom", masses)}
    run = xr.DataArray(velocities, coords, ("frame", "atom", "xyz"), attrs={"units": "nm/ps"})
    peaks = spectra.fit_peaks(spectra.density_of_states(run))
    assert_allclose(peaks.position, [700, 3000], atol=0.1)
    assert_allclose(peaks.area, 1, rtol=0.005)
    with pytest.raises(ValueError, match="masses must be 2"):
        spectra.density_of_states(run, [1.0])


@pytest.mark.parametrize("shape", ["gaussian", "lorentzian", "voigt"])
def test_broadened_lines_have_their_width_and_area(shape):
    line = spectra.broaden([2000], [50], 10, shape=shape, grid=np.arange(0, 4000, 0.02))
    assert float(line.integrate("wavenumber")) == pytest.approx(50, rel=0.002)
    assert 0.02 * int((line > line.max() / 2).sum()) == pytest.approx(10, abs=0.04)


def test_sticks_and_dynamics_share_a_scale(oscillator):
    ir = spectra.infrared(oscillator(1500), interval=0.5, resolution=30)
    sticks = spectra.broaden([1500], [42.256], 30, grid=ir.wavenumber)
    assert_allclose(ir, sticks, atol=0.01 * float(ir.max()))


def test_imaginary_modes_are_refused():
    with pytest.raises(ValueError, match="imaginary"):
        spectra.broaden(np.array([120j, 900]), [1, 1])
