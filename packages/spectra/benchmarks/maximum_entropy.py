"""Agreement with memspectrum, and CPU time against it, on 200,000 samples.

OMP_NUM_THREADS=1 uv run --with memspectrum python packages/spectra/benchmarks/maximum_entropy.py
"""

import time
import timeit

import numpy as np
from memspectrum import MESA
from scipy.signal import lfilter

import spectra

SAMPLES, INTERVAL = 200_000, 0.5


def damped_modes(wavenumbers, width=10.0, seed=0):
    """Dipoles of noise-driven oscillators, with a little white noise on top."""
    rng = np.random.default_rng(seed)
    phase = 2 * np.pi * 2.99792458e-5 * INTERVAL
    total = np.zeros((SAMPLES, 3))
    for wavenumber in wavenumbers:
        pole = np.exp(phase * (1j * wavenumber - width / 2))
        mode = lfilter([1], np.poly([pole, pole.conj()]).real, rng.normal(size=total.shape), axis=0)
        total += mode / mode.std()
    return total + 1e-3 * rng.normal(size=total.shape)


def peer(series, order=None):
    model = MESA()
    model.solve(series, **({"m": order, "optimisation_method": "Fixed"} if order else {}))
    return model


def peer_spectra(current):
    return [peer(component).spectrum(INTERVAL, onesided=True) for component in current.T]


def race(name, ours, theirs):
    a, b = (min(timeit.repeat(f, timer=time.process_time, number=1)) for f in (ours, theirs))
    print(f"{name:40} {a * 1e3:6.1f} ms, memspectrum {b * 1e3:6.1f} ms: {b / a:.1f} times")


if __name__ == "__main__":
    dipoles = damped_modes([420, 790, 880, 1050, 1230, 1440, 2930, 3050, 3700])
    current = np.diff(dipoles, axis=0)
    x = current[:, 0].copy()
    for order in (100, 1000):
        theirs = peer(x, order)
        ours = spectra.burg(x, len(theirs.a_k) - 1)
        power = theirs.P / np.abs(np.fft.rfft(theirs.a_k, 2**16)) ** 2
        print(f"order {ours.order}: differs by {np.abs(ours.power(2**16) / power - 1).max():.1e}")
        race(f"order {order}", lambda m=order: spectra.burg(x, m), lambda m=order: peer(x, m))
    print(f"orders by FPE: {spectra.burg(x).order}, memspectrum {len(peer(x).a_k) - 1}")
    race("order by FPE", lambda: spectra.burg(x), lambda: peer(x))
    race(
        "spectrum of x, y and z, order by FPE",
        lambda: spectra.infrared(dipoles, interval=INTERVAL, method="maxent"),
        lambda: peer_spectra(current),
    )
