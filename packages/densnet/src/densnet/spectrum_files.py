"""A spectrum as the picture and the two tables that a job leaves."""

from pathlib import Path
from typing import TYPE_CHECKING

import spectra

if TYPE_CHECKING:
    import xarray as xr

NAMES = "spectrum.png", "spectrum.csv", "peaks.csv"


def write_spectrum_files(ir: "xr.DataArray", folder: Path, title: str) -> "xr.Dataset":
    """Write those that a resumed job has not yet written, and return the peaks."""
    peaks, (plot, table, bands) = spectra.fit_peaks(ir), (folder / name for name in NAMES)
    if not plot.exists():
        spectra.plot_spectrum(ir, plot, peaks=peaks, title=title)
    if not table.exists():
        spectra.write_spectrum(ir, table)
    if not bands.exists():
        spectra.write_peaks(peaks, bands)
    return peaks
