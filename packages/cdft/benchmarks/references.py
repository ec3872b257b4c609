"""Where the benchmarks find their data."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
DATASETS = ROOT / "packages" / "sim-data" / "datasets" / "ljts"
OUTSIDE = ROOT.parent / "shared" / "data" / "ljts"  # other people's results; may be absent


def table(name):
    return np.genfromtxt(OUTSIDE / f"{name}.csv", delimiter=",", names=True)


def md_field():
    """Grid, potential and density of the paper's held-out field, at T = 1.5 and N = 208."""
    import ase.io

    import cdft

    path = OUTSIDE / "md_field_T1.5.extxyz"
    grid, potential = cdft.read_potential(path)
    return grid, potential, ase.io.read(path).arrays["density"].reshape(grid.shape)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))
