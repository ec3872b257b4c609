"""What each subcommand does: read, call the library, print and write."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

import spectra

from ..output.destination import PICTURES, SPECTRA, TABLES, check_destination, draft_of
from ..units import ABSOLUTE

_ESTIMATE = "temperature method resolution window spacing max_wavenumber order correct_integrator"


def _user_options(arguments: Namespace, names: str) -> dict[str, Any]:
    """The options that the user set. Others are left out, so that the library's defaults apply."""
    return {name: value for name in names.split() if (value := vars(arguments)[name]) is not None}


def _note(text: str) -> None:
    print(f"spectra: note: {text}", file=sys.stderr)


def _print_notes(data: xr.DataArray) -> xr.DataArray:
    """Print the notes that a reader attached to ``data``, and return ``data``."""
    for note in data.attrs.get("notes", []):
        _note(note)
    return data


def _dipoles(arguments: Namespace) -> xr.DataArray:
    options = _user_options(arguments, "interval timestep unit time_unit columns cell")
    each = [spectra.read_dipoles(path, **options) for path in arguments.files]
    return _print_notes(spectra.as_replicas(each) if len(each) > 1 else each[0])


def _spectrum(arguments: Namespace) -> xr.DataArray:
    options = _user_options(arguments, "block x_unit y_unit columns")
    return _print_notes(spectra.read_spectrum(arguments.file, **options))


def _report_spectrum(
    spectrum: xr.DataArray, arguments: Namespace, peaks: xr.Dataset | None = None
) -> None:
    """Print a summary of the spectrum and any peaks, and write the requested files."""
    x, units = spectrum.wavenumber.values, spectrum.attrs["units"]
    print(
        f"{len(x)} points from {x[0]:g} to {x[-1]:g} cm^-1; "
        f"{float(spectrum.min()):.6g} to {float(spectrum.max()):.6g} {units}"
    )
    if peaks is not None:
        print(spectra.format_peaks(peaks))
    if arguments.output:
        spectra.write_spectrum(spectrum, arguments.output)
    if arguments.plot:
        _plot(spectrum, peaks, arguments)


def _plot(spectrum: xr.DataArray, peaks: xr.Dataset | None, arguments: Namespace) -> None:
    title, as_dips = spectrum.attrs.get("title"), arguments.transmittance
    spectra.plot_spectrum(spectrum, arguments.plot, peaks, title, transmittance=as_dips)


def _report_estimate(spectrum: xr.DataArray, arguments: Namespace) -> None:
    """Deliver a spectrum from a trajectory, with its settings and its fitted peaks."""
    attrs = spectrum.attrs
    shift = f"undone for {attrs['timestep']:g} fs" if "timestep" in attrs else "not undone"
    print(
        f"{attrs['method']}, {attrs['replicas']} replica(s) sampled every {attrs['interval']:g} fs,"
        f" {attrs['temperature']:g} K, resolution {attrs['resolution']:.3g} cm^-1, "
        f"Verlet shift {shift}"
    )
    if "blocks" in attrs:
        _note(
            f"the errors come from {attrs['blocks']} blocks of one trajectory. Only several runs "
            "can show how much a mode that keeps its energy varies from run to run"
        )
    _report_spectrum(spectrum, arguments, spectra.fit_peaks(spectrum))


def _ir(arguments: Namespace) -> None:
    options = _user_options(arguments, f"{_ESTIMATE} quantum correct_difference")
    _report_estimate(spectra.infrared(_dipoles(arguments), **options), arguments)


def _vdos(arguments: Namespace) -> None:
    velocities = _print_notes(spectra.read_velocities(arguments.file, arguments.unit))
    options = _user_options(arguments, f"{_ESTIMATE} interval timestep masses")
    _report_estimate(spectra.density_of_states(velocities, **options), arguments)


def _acf(arguments: Namespace) -> None:
    options = _user_options(arguments, "max_lag normalise subtract_mean")
    result = spectra.autocorrelation(_dipoles(arguments), **options)
    print(
        f"{result.size} lags to {float(result.lag[-1]):g} fs; from {float(result[0]):.6g} "
        f"to {float(result[-1]):.6g} {result.attrs['units']}"
    )
    if arguments.output:
        spectra.write_autocorrelation(result, arguments.output)
    if arguments.plot:
        spectra.plot_autocorrelation(result, arguments.plot)


def _peaks(arguments: Namespace) -> None:
    spectrum = _spectrum(arguments)
    options = _user_options(arguments, "positions widths within threshold max_peaks baseline")
    peaks = spectra.fit_peaks(spectrum, **options)
    if spectrum.attrs["units"] in ABSOLUTE and "standard_error" not in spectrum.coords:
        _note(
            "this file has no error band, so the errors are those of the fit alone. "
            "A spectrum from dynamics keeps its error band in a .csv file"
        )
    print(spectra.format_peaks(peaks))
    if arguments.output:
        spectra.write_peaks(peaks, arguments.output)
    if arguments.plot:
        shown = spectrum.sel(wavenumber=slice(*sorted(arguments.within or [None])))
        _plot(shown, peaks, arguments)


def _compare(arguments: Namespace) -> None:
    spectrum = _print_notes(spectra.read_spectrum(arguments.spectrum))
    options = _user_options(arguments, "within tolerance smoothing threshold")
    result = spectra.compare(spectrum, reference := _spectrum(arguments), **options)
    print(spectra.format_comparison(result))
    if arguments.output:
        spectra.write_peaks(result.matches, arguments.output)
    if arguments.plot:
        pairs = (spectrum, arguments.spectrum), (reference, arguments.file)
        labels = [each.attrs.get("title") or Path(path).stem for each, path in pairs]
        spectra.plot_comparison(result, arguments.plot, labels)


def _broaden(arguments: Namespace) -> None:
    lines = spectra.read_sticks(arguments.file, arguments.columns)
    _report_spectrum(spectra.broaden(*lines, **_user_options(arguments, "width shape")), arguments)


def _convert(arguments: Namespace) -> None:
    spectrum = _spectrum(arguments)
    _report_spectrum(
        spectra.to_absorbance(spectrum) if arguments.absorbance else spectrum, arguments
    )


_COMMANDS = {
    "ir": (_ir, SPECTRA),
    "acf": (_acf, TABLES),
    "vdos": (_vdos, SPECTRA),
    "peaks": (_peaks, TABLES),
    "compare": (_compare, TABLES),
    "broaden": (_broaden, SPECTRA),
    "convert": (_convert, SPECTRA),
}


def _refuse_inputs_as_output(path: str, arguments: Namespace) -> None:
    given = vars(arguments)
    for source in [*given.get("files", []), given.get("file"), given.get("spectrum")]:
        if source and Path(source).exists() and Path(path).exists() and Path(path).samefile(source):
            raise ValueError(f"{path} is also an input, which would be lost: choose another name")


def run(arguments: Namespace) -> None:
    """Run the chosen subcommand, after checking that its results can be written.

    The table and the picture are moved into place only when both are complete, so that a failure
    never leaves a new file beside an old one.
    """
    command, suffixes = _COMMANDS[arguments.command]
    outputs = [
        (name, path, allowed)
        for name, allowed in (("output", suffixes), ("plot", PICTURES))
        if (path := getattr(arguments, name))
    ]
    for _, path, allowed in outputs:
        _refuse_inputs_as_output(path, arguments)
        check_destination(path, allowed, arguments.overwrite)
    with ExitStack() as drafts:
        for name, path, allowed in outputs:
            draft = drafts.enter_context(draft_of(path, allowed, arguments.overwrite))
            setattr(arguments, name, draft)
        command(arguments)
