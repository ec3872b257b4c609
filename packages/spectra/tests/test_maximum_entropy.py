import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import find_peaks, lfilter

import spectra

PROCESS = [1, -2.7607, 3.8106, -2.6535, 0.9238]  # two sharp, close resonances


def simulated(count, channels=1):
    return lfilter([1], PROCESS, np.random.default_rng(0).normal(size=(count, channels)), axis=0)


def lattice_burg(x, order):
    """Burg's method as he stated it, with every prediction error formed."""
    forward, backward, a = x, x, np.ones(1)
    for _ in range(order):
        forward, backward = forward[1:], backward[:-1]
        k = -2 * (forward * backward).sum() / (forward**2 + backward**2).sum()
        forward, backward = forward + k * backward, backward + k * forward
        a = np.append(a, 0) + k * np.append(0, a[::-1])
    return a


@pytest.mark.parametrize("channels", [1, 3])
def test_the_fast_recursion_is_burgs(channels):
    x = simulated(300, channels)
    assert_allclose(spectra.burg(x, 40).coefficients, lattice_burg(x, 40), atol=1e-5)


def test_a_known_process_is_recovered():
    model = spectra.burg(simulated(50_000))
    assert 4 <= model.order <= 10
    assert_allclose(model.coefficients[:5], PROCESS, atol=0.06)
    assert model.noise_variance == pytest.approx(1, rel=0.02)


def test_the_autocorrelation_is_the_transform_of_the_power():
    model = spectra.burg(simulated(1000), 12)
    expected = np.fft.irfft(model.power(2**14))[:300]
    assert_allclose(model.autocorrelation(300), expected, atol=1e-8 * expected[0])


def test_two_lines_that_the_fft_cannot_separate(oscillator):
    dipoles = oscillator(1000, duration=1000) + np.roll(oscillator(1020, duration=1000), 1, 1)
    dipoles += 0.01 * dipoles.std() * np.random.default_rng(0).normal(size=dipoles.shape)

    def maxima(**options):
        ir = spectra.infrared(dipoles, interval=0.5, **options)
        return ir.wavenumber.values[find_peaks(ir.values, prominence=0.1 * ir.values.max())[0]]

    assert len(maxima()) == len(maxima(window="rectangular")) == 1
    assert_allclose(maxima(method="maxent"), [1000, 1020], atol=4)


@pytest.mark.parametrize("order", [None, 30])
def test_both_methods_share_a_scale(order):
    dipoles = simulated(40_000, 3)
    fft = spectra.infrared(dipoles, interval=1.5, resolution=60)
    maxent = spectra.infrared(dipoles, interval=1.5, resolution=60, method="maxent", order=order)
    assert_allclose(maxent, fft, atol=0.08 * float(fft.max()))
    assert float(maxent.sum()) == pytest.approx(float(fft.sum()), rel=0.02)


def test_a_constant_dipole_has_no_spectrum():
    assert not spectra.infrared(np.ones((100, 3)), interval=1, method="maxent").any()
