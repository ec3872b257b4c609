"""Peak tables of noisy spectra: errors that cover the true values, and no noise among the peaks."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

import spectra

known = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))


def infrared(make, replicas, duration, seed=0):
    rng = np.random.default_rng(seed)
    dipoles = np.array([make(rng, duration) for _ in range(replicas)])
    return spectra.infrared(dipoles, interval=known.INTERVAL)


@pytest.mark.parametrize(
    ("make", "replicas", "duration"),
    [(known.molecule, 32, 1000), (known.molecule, 8, 1000), (known.liquid, 1, 30_000)],
)
def test_errors_match_the_scatter_between_seeds(make, replicas, duration):
    tables = [spectra.fit_peaks(infrared(make, replicas, duration, seed)) for seed in range(16)]
    whole = [table for table in tables if table.sizes["peak"] == len(known.POSITIONS)]
    assert len(whole) >= 14
    repeats = xr.concat(whole, "seed")
    for name, truth in (("position", known.POSITIONS), ("area", known.AREAS)):
        scores = (repeats[name] - truth) / repeats[f"{name}_error"]
        assert (abs(scores) < 2).mean() > 0.85
    for name in ("position", "height", "width", "area"):
        ratio = np.sqrt((repeats[f"{name}_error"] ** 2).mean("seed")) / repeats[name].std("seed")
        assert 0.8 < ratio.median() < 1.7


@pytest.mark.parametrize("replicas", [1, 2, 3])
def test_a_quick_run_lists_its_strongest_band(replicas):
    for seed in range(6):
        ir = infrared(known.molecule, replicas, 600, seed)
        assert abs(spectra.fit_peaks(ir).position - float(ir.idxmax())).min() < 60


def test_errors_survive_scaling_slicing_and_a_comparison():
    ir = infrared(known.molecule, 32, 1000)
    peaks = spectra.fit_peaks(ir)
    part = spectra.fit_peaks((ir / 64).assign_attrs(ir.attrs).sel(wavenumber=slice(2000, None)))
    assert_allclose(64 * part.area_error, peaks.area_error[3:], rtol=0.2)
    matches = spectra.compare(ir, spectra.broaden(known.POSITIONS, known.AREAS, 55)).matches
    assert_allclose(matches.position_difference_error, peaks.position_error, rtol=0.1)


def test_a_saved_spectrum_gives_errors_no_smaller(tmp_path):
    spectra.write_spectrum(ir := infrared(known.molecule, 32, 1000), tmp_path / "ir.csv")
    saved, peaks = map(spectra.fit_peaks, (spectra.read_spectrum(tmp_path / "ir.csv"), ir))
    assert_allclose(saved.position, peaks.position, atol=0.5)
    assert (saved.position_error > 0.9 * peaks.position_error).all()
    assert (saved.area_error > 0.8 * peaks.area_error).all()


@pytest.mark.parametrize("method", ["fft", "maxent"])
@pytest.mark.parametrize("shape", [(2000, 3), (30_000, 3), (4, 2000, 3)])
def test_a_random_walk_has_no_peaks(shape, method):
    dipoles = 0.01 * np.random.default_rng(0).normal(size=shape).cumsum(axis=-2)
    assert not spectra.fit_peaks(spectra.infrared(dipoles, interval=1, method=method)).sizes["peak"]


@pytest.mark.parametrize("method", ["fft", "maxent"])
def test_close_undamped_lines_are_listed_once_each(method):
    phases = 2 * np.pi * 2.9979e-5 * np.outer(0.5 * np.arange(8000), [1420, 1445, 3000])
    dipoles = np.outer(0.02 * np.cos(phases).sum(axis=1), [1, 0, 0])
    dipoles += 1e-4 * np.random.default_rng(0).normal(size=dipoles.shape)
    peaks = spectra.fit_peaks(spectra.infrared(dipoles, interval=0.5, method=method))
    assert_allclose(peaks.position, [1420, 1445, 3000], atol=1.5)


@pytest.mark.parametrize("points", [1, 4])
def test_an_instruments_smoothed_noise_is_not_listed(points):
    x = np.arange(400.0, 4000)
    noise = gaussian_filter1d(np.random.default_rng(0).normal(size=len(x)), points)
    y = np.exp(-(((x - 1300) / 20) ** 2)) + 0.5 * np.exp(-(((x - 1720) / 30) ** 2))
    peaks = spectra.fit_peaks(xr.DataArray(y + 0.03 * noise / noise.std(), {"wavenumber": x}))
    assert_allclose(peaks.position, [1300, 1720], atol=2)


def test_crowded_lines_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    lines = spectra.broaden(rng.uniform(1000, 2000, 60), rng.exponential(size=60), 8)
    peaks = spectra.fit_peaks(lines.sel(wavenumber=slice(1000, 2000)), max_peaks=5)
    assert abs(peaks.position - float(lines.idxmax())).min() < 3
