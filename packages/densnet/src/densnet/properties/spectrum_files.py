"""The plot and the two CSV tables in which a job reports its spectrum."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import spectra

if TYPE_CHECKING:
    import xarray as xr

NAMES = "spectrum.png", "spectrum.csv", "peaks.csv"
_HIGHEST_SHOWN = 4000.0  # cm^-1
_TRIAL_DURATION = 500.0  # fs, which is ample for a spectrum


def write_spectrum_files(
    ir: "xr.DataArray", peaks: "xr.Dataset", folder: Path, title: str, model: str, **drawing: Any
) -> None:
    """Write the files, each naming the ``model``, into ``folder``."""
    plot, table, bands = (folder / name for name in NAMES)
    spectra.plot_spectrum(shown_part(ir), plot, peaks, f"{title}, model {model}", **drawing)
    spectra.write_spectrum(ir, table)
    spectra.write_peaks(peaks, bands)
    for path in (table, bands):
        add_columns(path, model=model)


def shown_part(ir: "xr.DataArray") -> "xr.DataArray":
    """The range that an instrument's plot shows."""
    return ir.sel(wavenumber=slice(_HIGHEST_SHOWN))


def add_columns(path: Path, **texts: str) -> None:
    """Add columns to a CSV file, each with one text in all rows."""
    header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([[*header, *texts], *([*row, *texts.values()] for row in rows)])


def check_spectrum_settings(temperature: float, steps: int, timestep: float) -> None:
    """Raise if these settings give no spectrum of a trial dipole, before any MD is run."""

    def works(count: int, interval: float) -> bool:
        dipole = np.sin(np.arange(count + 1) / 8)[:, None] * np.full(3, 0.01)
        try:
            spectra.infrared(dipole, interval=interval, timestep=interval)
        except ValueError:
            return False
        return True

    if temperature == 0:
        raise ValueError("a spectrum needs a temperature above 0 K: give another -T")
    ample = int(np.clip(_TRIAL_DURATION / timestep, 10, 100_000))
    if works(min(steps, ample), timestep):
        return
    if not works(ample, timestep):
        raise ValueError(
            f"--timestep {timestep:g} fs cannot give a spectrum up to 4000 cm^-1: use 0.1 to 1 fs"
        )
    raise ValueError(
        f"--steps {steps} of {timestep:g} fs last {steps * timestep:g} fs, too short to tell any "
        f"bands apart: use --steps {ample} or more"
    )
