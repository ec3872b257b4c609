"""Bands integrated between their valleys."""

import numpy as np
import pytest

import spectra
from spectra.peaks.integrals import student_factor


def test_gaussian_bands_give_their_own_sizes():
    spectrum = spectra.broaden([900, 1000, 3000], [10, 40, 25], width=20, shape="gaussian")
    bands = spectra.integrate_bands(spectrum, [2960, 890, 1020])
    np.testing.assert_allclose(bands.position, [900, 1000, 3000], atol=0.01)
    np.testing.assert_allclose(bands.area, [10, 40, 25], rtol=1e-3)
    np.testing.assert_allclose(bands.width, 20, rtol=0.01)
    assert 930 < bands.end[0] == bands.start[1] < 970 and bands.end[1] == 1220
    assert not bands.area_error.any()


def test_the_error_of_an_area_is_that_of_the_mean_over_replicas():
    energies = np.random.default_rng(0).exponential(size=32)
    wave = np.sin(2 * np.pi * 2.998e-5 * 1500 * np.arange(1000))[:, None] * np.full(3, 0.01)
    spectrum = spectra.infrared(np.sqrt(energies)[:, None, None] * wave, interval=1.0)
    band = spectra.integrate_bands(spectrum, [1450]).isel(peak=0)
    relative = energies.std(ddof=1) / energies.mean() / 32**0.5
    assert band.area_error / band.area == pytest.approx(relative, rel=0.05)
    assert band.position == pytest.approx(1500, abs=1) and band.position_error < 0.01


def test_an_empty_range_is_no_band():
    spectrum = spectra.broaden([1000], [40], width=20, shape="gaussian")
    with pytest.raises(ValueError, match="no band from 50 to 150"):
        spectra.integrate_bands(spectrum * (spectrum.wavenumber > 500), [100], reach=50)


def test_the_jackknife_of_a_mean_gives_its_standard_error():
    sizes = np.random.default_rng(0).uniform(5, 15, 8)

    def mean_of(some):
        return spectra.broaden([1000], [some.mean()], width=20, shape="gaussian")

    without = [mean_of(np.delete(sizes, n)) for n in range(8)]
    band = spectra.integrate_bands(spectra.with_jackknife(mean_of(sizes), without), [1000])
    widened = student_factor(7) * sizes.std(ddof=1) / 8**0.5
    assert band.area_error.item() == pytest.approx(widened, rel=1e-3)
    with pytest.raises(ValueError, match="at least two spectra"):
        spectra.with_jackknife(mean_of(sizes), without[:1])
