import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from scipy.special import voigt_profile

import spectra
from spectra.peaks import voigt

X = np.arange(800.0, 1400.0)


def bands(*rows, x=X, units=None):
    """Rows of (position, area, sigma, gamma)."""
    y = sum(area * voigt_profile(x - at, sigma, gamma) for at, area, sigma, gamma in rows)
    return xr.DataArray(y, {"wavenumber": x}, attrs={"units": units} if units else {})


def test_derivatives_match_finite_differences():
    band = np.array([[30.0, 1100.0, 25.0, 4.0]])
    for step, derivative in zip(1e-4 * np.eye(4), voigt.profiles(X, band)[0], strict=True):
        change = voigt.total(X, band + step) - voigt.total(X, band - step)
        assert_allclose(derivative, change / 2e-4, atol=1e-8)


def test_overlapping_peaks_on_a_slope():
    rows = [(1000, 50, 8, 3), (1030, 30, 6, 5), (1250, 10, 0, 9)]
    peaks = spectra.fit_peaks(bands(*rows) + 0.5 + 3e-4 * X)
    assert_allclose(peaks.position, [1000, 1030, 1250], atol=0.01)
    assert_allclose(peaks.area, [50, 30, 10], rtol=0.002)
    assert_allclose(peaks.height, [a * voigt_profile(0, s, g) for _, a, s, g in rows], rtol=0.002)
    assert float(peaks.width[2]) == pytest.approx(18, rel=0.002)
    assert_allclose(peaks.baseline, 0.5 + 3e-4 * peaks.position, atol=1e-3)


@pytest.mark.parametrize("noise", [0, 0.003])
def test_a_shoulder_without_a_maximum_is_found(noise):
    spectrum = bands((1000, 50, 8, 3), (1018, 15, 8, 3))
    spectrum += noise * np.random.default_rng(0).normal(size=len(X))
    peaks = spectra.fit_peaks(spectrum)
    assert_allclose(peaks.position, [1000, 1018], atol=0.3)
    assert_allclose(peaks.area, [50, 15], rtol=0.05)


def test_a_start_by_hand_lists_only_those_peaks():
    spectrum = bands((1000, 50, 8, 3), (1012, 40, 8, 3), (1100, 90, 5, 9))
    peaks = spectra.fit_peaks(spectrum, [995, 1018])
    assert_allclose(peaks.position, [1000, 1012], atol=0.05)
    assert_allclose(peaks.area, [50, 40], rtol=0.01)


def test_uncertainties_match_the_scatter_between_repeats():
    rng, clean = np.random.default_rng(0), bands((1000, 50, 8, 3), (1035, 30, 6, 5))
    fits = [spectra.fit_peaks(clean + 0.03 * rng.normal(size=len(X))) for _ in range(40)]
    assert {fit.sizes["peak"] for fit in fits} == {2}
    repeats = xr.concat(fits, "repeat")
    for name in ("position", "height", "width", "area"):
        ratio = repeats[f"{name}_error"].mean("repeat") / repeats[name].std("repeat")
        assert ((ratio > 0.7) & (ratio < 1.5)).all()


def test_noise_and_flat_lines_have_no_peaks():
    for y in (np.random.default_rng(0).normal(size=len(X)), np.ones(len(X)), np.zeros(len(X))):
        peaks = spectra.fit_peaks(xr.DataArray(y, {"wavenumber": X}))
        assert spectra.format_peaks(peaks) == "no peaks found"


def test_transmittance_is_fitted_as_absorbance():
    percent = 100 * 10 ** -bands((1100, 20, 8, 3))
    peaks = spectra.fit_peaks(percent.assign_attrs(units="transmittance"))
    assert_allclose([peaks.position, peaks.area], [[1100], [20]], rtol=1e-3)


def test_tumbling_molecules_give_a_short_table(oscillator):
    rng, modes, time = np.random.default_rng(0), [900, 1240, 2950, 3700], np.arange(1000)
    replicas = []
    for _ in range(32):
        parts = [
            rng.rayleigh(0.5**0.5) * oscillator(rng.normal(mode, 8), 1, 1000, rng.uniform(0, 7))
            for mode in modes
        ]
        turning = Rotation.from_rotvec(np.outer(time, rng.normal(0, 0.003, 3)))
        replicas.append(turning.apply(sum(parts)))
    peaks = spectra.fit_peaks(spectra.infrared(np.array(replicas), interval=1))
    assert_allclose(peaks.position, modes, atol=6)
    assert (abs(peaks.area - 42.256) < 3 * peaks.area_error).all()
    assert (peaks.area_error < 0.3 * peaks.area).all()


def test_measured_bands_are_found(reference_data):
    peaks = spectra.fit_peaks(spectra.read_spectrum(reference_data / "ir" / "resorcinol.jdx"))
    for maximum in (758, 954, 1142, 1186, 1310, 1494, 1614, 3650):
        assert abs(peaks.position - maximum).min() < 8


def test_comparison_of_shifted_lines():
    ours = spectra.broaden([1000, 1500, 3000], [10, 40, 20], 30)
    theirs = spectra.broaden([1010, 1480, 2200], [10, 20, 5], 30, grid=np.arange(500, 3500, 2))
    result = spectra.compare(ours, theirs)
    assert_allclose(result.matches.position_difference, [-10, 20], atol=0.01)
    assert_allclose(result.matches.area_difference, [0, 20], atol=0.1)
    assert_allclose(
        [result.unmatched.position, result.missing.position], [[3000], [2200]], atol=0.1
    )
    assert result.position_mae == pytest.approx(15, abs=0.01)
    overlap = 10 * 10 * 4 ** -((10 / 30) ** 2) + 40 * 20 * 4 ** -((20 / 30) ** 2)
    assert result.similarity == pytest.approx(overlap / np.sqrt(2100 * 525), rel=0.003)


def test_comparison_with_a_measurement_ignores_its_scale_and_baseline():
    ours = spectra.broaden([1000, 1500], [10, 40], 30)
    measured = (0.8 * 10 ** (-ours / 3)).assign_attrs(units="transmittance")
    result = spectra.compare(ours, measured)
    assert result.similarity == pytest.approx(1, abs=1e-6)
    assert result.reference_scale == pytest.approx(3, rel=1e-3)


def test_a_strong_band_is_not_matched_with_a_nearer_weak_one():
    result = spectra.compare(spectra.broaden([1000], [50]), spectra.broaden([990, 1050], [3, 50]))
    assert_allclose(result.matches.reference_position, [1050], atol=0.1)


def test_bad_input_is_named():
    line = bands((1000, 50, 8, 3))
    for call, message in [
        (lambda: spectra.fit_peaks(line, [3000]), "outside the spectrum"),
        (lambda: spectra.fit_peaks(line, within=(10, 20)), "too few points"),
        (lambda: spectra.fit_peaks(line.where(line < 1)), "NaN"),
        (lambda: spectra.fit_peaks(line.values), "must be a DataArray"),
        (lambda: spectra.compare(line, line.assign_coords(wavenumber=X + 900)), "do not overlap"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
