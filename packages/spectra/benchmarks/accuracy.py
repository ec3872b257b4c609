"""Errors on analytic oscillators: ``python packages/spectra/benchmarks/accuracy.py``."""

import numpy as np
from scipy.signal import find_peaks

import spectra

STRENGTH = 42.256  # km/mol, for d mu / dQ = 1 D / (A amu^1/2)
rng = np.random.default_rng(0)


def oscillator(wavenumber, interval, duration):
    """Dipoles in e A of a mode with energy k T at 300 K, with a random phase and direction."""
    omega = 2 * np.pi * 2.99792458e-5 * wavenumber
    amplitude = 0.20819433 * np.sqrt(2 * 8.3144626e-7 * 300) / omega
    wave = np.cos(omega * np.arange(0, duration, interval) + rng.uniform(0, 2 * np.pi))
    direction = rng.normal(size=3)
    return np.outer(amplitude * wave, direction / np.linalg.norm(direction))


def errors(method, wavenumber, interval, duration):
    ir = spectra.infrared(
        oscillator(wavenumber, interval, duration), interval=interval, method=method
    )
    return abs(float(ir.idxmax()) - wavenumber), abs(
        float(ir.integrate("wavenumber")) / STRENGTH - 1
    )


def separates(dipoles, lines, method):
    """Whether there are just two maxima, each within a quarter of the gap from its line."""
    ir = spectra.infrared(dipoles, interval=0.5, method=method)
    found = ir.wavenumber.values[find_peaks(ir.values, prominence=0.05 * ir.values.max())[0]]
    return len(found) == 2 and np.abs(found - lines).max() < np.ptp(lines) / 4


if __name__ == "__main__":
    print("worst of 10 wavenumbers from 400 to 3800 cm^-1, at 0.5, 1 and 2 fs")
    for method in ("fft", "maxent"):
        for duration in (1000, 20_000):
            cases = [(nu, dt, duration) for dt in (0.5, 1, 2) for nu in rng.uniform(400, 3800, 10)]
            position, area = np.max([errors(method, *case) for case in cases], axis=0)
            print(f"{method:7}{duration:6} fs: maximum {position:.2f} cm^-1, area {area:.3%}")
    lines, wins = np.array([1000, 1020]), {"fft": 0, "maxent": 0}
    for _ in range(40):
        dipoles = sum(oscillator(line, 0.5, 1000) for line in lines)
        dipoles += 0.01 * dipoles.std() * rng.normal(size=dipoles.shape)
        for method in wins:
            wins[method] += int(separates(dipoles, lines, method))
    print(f"lines 20 cm^-1 apart in 1 ps with 1% noise, separated in 40 tries: {wins}")
