"""How often a peak table's errors cover the true values, on signals whose bands are known.

Prints, for each kind of run, the share of true bands that are listed, the false peaks in a
table, and the share of values within two standard errors (95% if the errors are right).
"""

import argparse

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import spectra
from spectra.units import BAND_STRENGTH, BOLTZMANN, LIGHT_SPEED

INTERVAL = 2.0  # fs
POSITIONS = np.array([860.0, 1030, 1350, 2950, 3680])
AREAS = np.array([20.0, 110, 50, 150, 20])
OMEGA = 2 * np.pi * LIGHT_SPEED * POSITIONS
VARIANCE = AREAS / BAND_STRENGTH * BOLTZMANN * 300 / OMEGA**2  # of each mode's dipole


def molecule(rng: np.random.Generator, duration: float) -> np.ndarray:
    """Modes that keep their thermal energies, at wavenumbers that differ between replicas."""
    omega = 2 * np.pi * LIGHT_SPEED * rng.normal(POSITIONS, 12)
    phase = np.outer(np.arange(0, duration, INTERVAL), omega) + rng.uniform(0, 2 * np.pi, 5)
    axes = rng.normal(size=(5, 3))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.sqrt(2 * VARIANCE * rng.exponential(size=5)) * np.cos(phase) @ axes


def liquid(rng: np.random.Generator, duration: float) -> np.ndarray:
    """Randomly driven, damped modes, whose bands are 40 cm^-1 wide."""
    radius, count = np.exp(-np.pi * LIGHT_SPEED * 40 * INTERVAL), int(duration / INTERVAL)
    dipole = np.zeros((count, 3))
    for omega, variance in zip(OMEGA, VARIANCE, strict=True):
        a, b = 2 * radius * np.cos(omega * INTERVAL), -(radius**2)
        drive = np.sqrt(variance / 3 * (1 + b) * ((1 - b) ** 2 - a**2) / (1 - b))
        dipole += lfilter([drive], [1, -a, -b], rng.normal(size=(count + 999, 3)), axis=0)[999:]
    return dipole


def row(tables: list[xr.Dataset]) -> str:
    """The figures of one kind of run."""
    scores, false = [], 0
    for table in tables:
        distance = np.abs(table.position.values[:, None] - POSITIONS)
        found = np.flatnonzero(distance.min(axis=0, initial=np.inf) < 50)
        peaks = table.isel(peak=[distance[:, band].argmin() for band in found])
        false += table.sizes["peak"] - len(found)
        for name, truth in (("position", POSITIONS), ("area", AREAS)):
            scores.append(((peaks[name] - truth[found]) / peaks[f"{name}_error"]).values)
    position, area = (np.abs(np.concatenate(scores[i::2])) for i in (0, 1))
    return (
        f"{len(area) / len(tables) / len(AREAS):.0%} | {false / len(tables):.2f} | "
        f"{np.mean(position < 2):.0%} | {np.mean(area < 2):.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    seeds = range(parser.parse_args().seeds)
    print("| Signal | Replicas | ps | Bands listed | False peaks | Positions | Areas |")
    print("|---|---|---|---|---|---|---|")
    runs = [(molecule, count, 1) for count in (2, 4, 8, 32)] + [(molecule, 32, 8)]
    runs += [(liquid, 1, duration) for duration in (4, 20, 100)] + [(liquid, 4, 10)]
    for make, replicas, duration in runs:
        tables = []
        for rng in map(np.random.default_rng, seeds):
            dipoles = np.array([make(rng, 1000 * duration) for _ in range(replicas)])
            tables.append(spectra.fit_peaks(spectra.infrared(dipoles, interval=INTERVAL)))
        print(f"| {make.__name__} | {replicas} | {duration} | {row(tables)} |", flush=True)


if __name__ == "__main__":
    main()
