"""Signals with known spectra."""

import numpy as np
import pytest

LIGHT_SPEED = 2.99792458e-5  # cm/fs
BOLTZMANN = 8.3144626e-7  # amu A^2 / (fs^2 K)
DEBYE = 0.20819433  # e A


@pytest.fixture(scope="session")
def oscillator():
    """Dipoles in e A of a mode with energy k T and d mu / dQ = 1 D / (A amu^1/2): 42.256 km/mol."""

    def make(wavenumber, interval=0.5, duration=4000, phase=0.3, temperature=300):
        omega = 2 * np.pi * LIGHT_SPEED * wavenumber
        time = np.arange(0, duration, interval)
        amplitude = np.sqrt(2 * BOLTZMANN * temperature) / omega
        return np.outer(DEBYE * amplitude * np.cos(omega * time + phase), [0.6, 0, 0.8])

    return make


@pytest.fixture
def saved(tmp_path):
    """Write text as it is, line ends included, and give the path."""

    def save(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save
