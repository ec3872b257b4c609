"""The command ``ir``."""

import logging
from argparse import Namespace
from typing import Any

import ase
import xarray as xr

import densnet
import sim_data
import spectra

from ..modes.ensemble import Ensemble, populated
from ..properties.spectrum_files import (
    NAMES,
    check_spectrum_settings,
    shown_part,
    write_spectrum_files,
)
from ..report.page import write_page
from .commands import (
    dynamics_options,
    dynamics_settings,
    print_expected_error,
    print_run,
)
from .conformers import print_conformers, searched
from .inputs import molecule_title, output_path

_PAGE = "report.html"
# The replicas, steps, timestep and warm-up of a start from normal modes, and of any other.
FROM_MODES = {"replicas": 16, "steps": 1000, "timestep": 1.0, "warm_up": 0.0}
_FROM_WARM_UP = {"replicas": 32, "steps": 2000, "timestep": 0.5, "warm_up": 1000.0}
_MOST_FOR_MODES = 200  # atoms


def ir(arguments: Namespace) -> None:
    folder = output_path(arguments, "ir")
    model, given, settings = dynamics_settings(arguments, _FROM_WARM_UP, arguments.as_given)
    check_spectrum_settings(arguments.temperature, settings["steps"], settings["timestep"])
    sim_data.check_results(folder, [*NAMES, _PAGE], overwrite=True)
    replaces = not (folder / "run.zarr").exists() and (folder / NAMES[1]).exists()
    is_fixed = len(given) > 1 or given[0].has("momenta")  # the user chose the starts
    is_fixed |= arguments.as_given and arguments.warm_up is not None
    ensemble = _ensemble_if_any(model, given[0], arguments, not (is_fixed or arguments.as_given))
    starts = given
    if ensemble and not is_fixed:
        starts, settings = _sampled(ensemble, arguments, settings)
        settings["identity"] = [given, arguments.as_given]
    run = densnet.simulate(model, starts, **settings, output=folder / "run.zarr")
    spectrum, peaks = _analysed(run, ensemble, not is_fixed)
    title = f"{molecule_title(arguments)}, {arguments.temperature:g} K"
    with sim_data.write_results(folder, overwrite=True) as draft:
        drawing = {"label": "classical MD", "transmittance": arguments.transmittance}
        write_spectrum_files(spectrum, peaks, draft, title, model.name, **drawing)
        if ensemble:
            write_page(draft / _PAGE, title, shown_part(spectrum), peaks, ensemble, model)
    print_run(run)
    print_expected_error(model, ensemble.geometries if ensemble else given)
    if ensemble and not is_fixed:
        print_conformers(ensemble)
    print(spectra.format_peaks(peaks))
    if ensemble:
        print("Positions are those of classical MD; a fundamental estimates the measured band.")
    names = *NAMES, *[_PAGE] * bool(ensemble), "run.zarr"
    print(f"\nResults: {', '.join(str(folder / name) for name in names)}")
    if replaces:
        print("They replace the spectrum of an earlier run, whose run.zarr was no longer there.")


def _analysed(
    run: xr.Dataset, ensemble: Ensemble | None, is_thermal: bool
) -> tuple[xr.DataArray, xr.Dataset]:
    """The spectrum and its peaks. Starts that the user chose need not obey equipartition."""
    if ensemble and is_thermal:
        spectrum = densnet.thermal_spectrum(run)
        return spectrum, ensemble.bands(spectrum)
    spectrum = spectra.infrared(run.dipole[run.stopped.values < 0])
    peaks = spectra.fit_peaks(spectrum)
    return spectrum, ensemble.assign(peaks) if ensemble else peaks


def _sampled(
    ensemble: Ensemble, arguments: Namespace, settings: dict[str, Any]
) -> tuple[list[ase.Atoms], dict[str, Any]]:
    """Starts from the conformers: in their normal modes, or else for a Langevin warm-up."""
    if arguments.warm_up is None and (arguments.replicas or 0) % 2 == 0:
        is_usual = arguments.steps is None and arguments.timestep is None
        usual = FROM_MODES if is_usual else _FROM_WARM_UP | {"replicas": 16, "warm_up": 0.0}
        settings = settings | dynamics_options(arguments, usual)
    count = settings["replicas"]
    starts = densnet.thermal_starts(
        ensemble, count + count % 2, settings["timestep"], arguments.seed
    )
    if settings["warm_up"] or arguments.warm_up is not None:
        masses = starts[0].get_masses()
        starts = [ase.Atoms(each.numbers, each.positions, masses=masses) for each in starts[:count]]
    return starts, settings


def _ensemble_if_any(
    model: densnet.Model, atoms: ase.Atoms, arguments: Namespace, search: bool
) -> Ensemble | None:
    """MD can do without modes, so a molecule that has none only loses the assignments."""
    if len(atoms) > _MOST_FOR_MODES or atoms.constraints:
        return None
    try:
        found = searched(model, atoms, arguments.temperature) if search else None
        return found or populated(model, [densnet.vibrations(model, atoms)], arguments.temperature)
    except (RuntimeError, densnet.ExtrapolationError) as error:
        logging.getLogger("densnet").warning("densnet: the bands get no assignments: %s", error)
        return None
