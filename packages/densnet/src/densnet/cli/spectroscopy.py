"""The commands for spectra: ``ir``, ``modes`` and ``identify``."""

import csv
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import ase
import numpy as np
import xarray as xr
from ase import units
from matplotlib.figure import Figure

import densnet
import sim_data
import spectra

from ..model.shipped import load
from ..modes.assignment import molecule_of
from ..modes.ensemble import Ensemble, populated
from ..modes.files import write_animations, write_molden
from ..modes.thermochemistry import SADDLE
from ..properties.spectrum_files import (
    NAMES,
    add_columns,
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
    write_each_record,
)
from .inputs import is_smiles, molecule_title, output_path, read_candidate

_PAGE = "report.html"
# The replicas, steps, timestep and warm-up of a start from normal modes, and of any other.
_FROM_MODES = {"replicas": 16, "steps": 1000, "timestep": 1.0, "warm_up": 0.0}
_FROM_WARM_UP = {"replicas": 32, "steps": 2000, "timestep": 0.5, "warm_up": 1000.0}
_MOST_SEARCHED, _MOST_FOR_MODES = 60, 200  # atoms
_MOST_CANDIDATES = 100
_UNDECIDED = 0.07  # between two scores; a homologue has outscored the true molecule by this much
_KJ = units.kJ / units.mol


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
    spectrum = spectra.infrared(run.dipole[run.stopped.values < 0])
    peaks, name = spectra.fit_peaks(spectrum), molecule_title(arguments)
    peaks = ensemble.assign(peaks) if ensemble else peaks
    title, drawing = f"{name}, {arguments.temperature:g} K", {"label": "classical MD"}
    with sim_data.write_results(folder, overwrite=True) as draft:
        write_spectrum_files(
            spectrum,
            peaks,
            draft,
            title,
            model.name,
            **drawing,
            transmittance=arguments.transmittance,
        )
        if ensemble:
            write_page(draft / _PAGE, title, shown_part(spectrum), peaks, ensemble, model)
    print_run(run)
    print_expected_error(model, ensemble.geometries if ensemble else given)
    if ensemble and not is_fixed:
        _print_conformers(ensemble)
    print(spectra.format_peaks(peaks))
    if ensemble:
        print("Positions are those of classical MD; a fundamental estimates the measured band.")
    names = *NAMES, *[_PAGE] * bool(ensemble), "run.zarr"
    print(f"\nResults: {', '.join(str(folder / name) for name in names)}")
    if replaces:
        print("They replace the spectrum of an earlier run, whose run.zarr was no longer there.")


def _sampled(
    ensemble: Ensemble, arguments: Namespace, settings: dict[str, Any]
) -> tuple[list[ase.Atoms], dict[str, Any]]:
    """Starts from the conformers: in their normal modes, or else for a Langevin warm-up."""
    if arguments.warm_up is None and (arguments.replicas or 0) % 2 == 0:
        is_usual = arguments.steps is None and arguments.timestep is None
        usual = _FROM_MODES if is_usual else _FROM_WARM_UP | {"replicas": 16, "warm_up": 0.0}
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
        found = _conformers(model, atoms, arguments.temperature) if search else None
        return found or populated(model, [densnet.vibrations(model, atoms)], arguments.temperature)
    except (RuntimeError, densnet.ExtrapolationError) as error:
        logging.getLogger("densnet").warning("densnet: the bands get no assignments: %s", error)
        return None


def _conformers(model: densnet.Model, atoms: ase.Atoms, temperature: float) -> Ensemble | None:
    """The ensemble, unless the molecule is large or RDKit cannot vary it, as in a pair."""
    try:
        if len(atoms) <= _MOST_SEARCHED:
            return densnet.ensemble(model, atoms, temperature)
        cause = f"the molecule has over {_MOST_SEARCHED} atoms"
    except densnet.ExtrapolationError:
        raise
    except ValueError as error:
        cause = str(error)
    logging.getLogger("densnet").warning("densnet: only the given conformer is used: %s", cause)
    return None


def _print_conformers(ensemble: Ensemble) -> None:
    print(f"conformer  energy / kJ/mol  population at {ensemble.temperature:g} K")
    energies = (ensemble.energies - ensemble.energies.min()) / _KJ
    for number, (energy, share) in enumerate(zip(energies, ensemble.populations, strict=True)):
        print(f"{number:9}{energy:17.2f}{share:12.1%}")
    print()


def modes(arguments: Namespace) -> None:
    if not 0 < arguments.temperature < np.inf:
        raise ValueError(f"--temperature must be finite and above 0 K, got {arguments.temperature}")

    def write(model: densnet.Model, atoms: ase.Atoms, folder: Path) -> list[str]:
        found = densnet.vibrations(model, atoms, optimise=not arguments.as_given)
        ensemble = None if arguments.as_given else _conformers(model, atoms, arguments.temperature)
        if ensemble and is_smiles(arguments.molecule):
            found = ensemble.modes[int(ensemble.energies.argmin())]
        folder.mkdir()
        _write_modes(found, atoms, folder)
        _print_modes(found, arguments.temperature)
        if ensemble:
            print()
            _print_conformers(ensemble)
            sim_data.write_molecules(folder / "conformers.xyz", _with_populations(ensemble, model))
        if (found.wavenumber > 0).any():
            alone = Ensemble([found], np.zeros(1), np.ones(1), arguments.temperature)
            _write_broadened(ensemble or alone, arguments, model.name, folder)
        return sorted(path.name for path in folder.iterdir())

    write_each_record(arguments, "modes", write, lowest=arguments.as_given)


def _write_modes(found: xr.Dataset, atoms: ase.Atoms, folder: Path) -> None:
    model = found.attrs["model"]
    table = _mode_table(found).assign(model=model)
    # Programs read the first three columns by their places.
    order = [*table.columns[:2], "model", *table.columns[2:-1]]
    table[order].to_csv(folder / "modes.csv", index=False, float_format="%.3f")
    found.to_zarr(folder / "modes.zarr", zarr_format=2)
    geometry = ase.Atoms(atoms.numbers, found.positions.values, info={"model": model})
    geometry.set_array("masses", atoms.arrays.get("masses"))
    geometry.new_array("born_charges", found.born_charges.values.reshape(-1, 9))
    sim_data.write_molecules(folder / "geometry.xyz", [geometry])
    write_molden(found, folder / "modes.molden")
    write_animations(found, folder / "animations")


def _mode_table(found: xr.Dataset) -> Any:
    table = found[["wavenumber", "intensity", "fundamental", "assignment"]].to_dataframe()
    table.columns = [
        "wavenumber / cm^-1",
        "intensity / km/mol",
        "fundamental / cm^-1",
        "assignment",
    ]
    return table


def _print_modes(found: xr.Dataset, temperature: float) -> None:
    print(
        f"{'harmonic / cm^-1':>16}{'intensity / km/mol':>20}{'fundamental / cm^-1':>21}  assignment"
    )
    for harmonic, intensity, fundamental, text in _mode_table(found).itertuples(index=False):
        print(f"{harmonic:16.1f}{intensity:20.1f}{fundamental:21.0f}  {text}")
    print("A fundamental is an empirical estimate of the measured band.")
    charges = zip(
        molecule_of(found).symbols, np.einsum("aii->a", found.born_charges) / 3, strict=True
    )
    listed = ", ".join(f"{symbol} {charge:+.3f}" for symbol, charge in charges)
    print(f"\nAtomic polar tensors, a third of the trace / e: {listed}")
    if (found.wavenumber > -SADDLE).all():
        gas = densnet.thermochemistry(found, temperature)
        print(
            f"\nThis conformer as an ideal gas at {temperature:g} K and 1 bar, with harmonic modes "
            f"and the symmetry number {gas.symmetry_number}:\n"
            f"zero-point energy {gas.zero_point_energy / _KJ:.2f}, H - E {gas.enthalpy / _KJ:.2f}, "
            f"G - E {gas.free_energy / _KJ:.2f} kJ/mol; S {1e3 * gas.entropy / _KJ:.1f}, "
            f"Cp {1e3 * gas.heat_capacity / _KJ:.1f} J/mol/K"
        )


def _with_populations(ensemble: Ensemble, model: densnet.Model) -> list[ase.Atoms]:
    geometries = ensemble.geometries
    for atoms, population in zip(geometries, ensemble.populations, strict=True):
        atoms.info = {"population": round(float(population), 4), "model": model.name}
    return geometries


def _write_broadened(ensemble: Ensemble, arguments: Namespace, model: str, folder: Path) -> None:
    lines = ensemble.lines()
    is_harmonic = arguments.harmonic or bool(lines.fundamental.isnull().any())
    spectrum = ensemble.spectrum("harmonic" if is_harmonic else "fundamental", arguments.width)
    label = "harmonic" if is_harmonic else "estimated fundamentals"
    lines = lines.assign(position=lines.wavenumber if is_harmonic else lines.fundamental)
    spectra.plot_spectrum(
        spectrum,
        folder / "spectrum.png",
        lines.assign(height=lines.intensity).isel(
            mode=lines.intensity > 0.03 * lines.intensity.max()
        ),
        f"{molecule_title(arguments)}, {ensemble.temperature:g} K, model {model}",
        label=label,
        transmittance=arguments.transmittance,
        sticks=(lines.position, lines.intensity),
    )
    spectra.write_spectrum(spectrum, folder / "spectrum.csv")
    add_columns(folder / "spectrum.csv", model=model, positions=label)


def identify(arguments: Namespace) -> None:
    folder = arguments.output or Path(f"{arguments.measured.stem}-identify")
    sim_data.refuse_existing(folder)
    if len(arguments.candidates) > _MOST_CANDIDATES:
        raise ValueError(f"give at most {_MOST_CANDIDATES} candidates at a time")
    measured = spectra.read_spectrum(arguments.measured)
    for note in measured.attrs.get("notes", []):
        logging.getLogger("densnet").warning("densnet: %s", note)
    model = load(arguments.model, device=arguments.device)
    candidates = {name: read_candidate(name) for name in arguments.candidates}
    ranked = densnet.identify(model, measured, candidates)
    sample = f"measured: {measured.attrs.get('title') or arguments.measured.stem}"
    figure = Figure((9, 0.6 + 2.1 * len(ranked)), layout="constrained")
    print(f"Model: {model.name}\nrank  score  candidate")
    for rank, (each, ax) in enumerate(
        zip(ranked, figure.subplots(len(ranked), squeeze=False)[:, 0], strict=True), 1
    ):
        print(f"{rank:4}{each.score:7.3f}  {each.name}")
        title = f"{rank}. {each.name}: score {each.score:.3f}, model {model.name}"
        labels = "estimated fundamentals", sample
        spectra.plot_comparison(each.comparison, labels=labels, title=title, ax=ax)
        ax.set_ylabel("intensity")
        ax.label_outer()
    if close := [each.name for each in ranked[1:] if each.score > ranked[0].score - _UNDECIDED]:
        print(f"The spectrum does not tell {ranked[0].name} from {' or '.join(close)}.")
    # A spreadsheet would run a name that begins like a formula.
    rows = [(f"./{c.name}" if c.name[0] in "=+-@" else c.name, c.score, model.name) for c in ranked]
    with sim_data.atomic_path(folder) as draft:
        draft.mkdir()
        figure.savefig(draft / "overlays.png", dpi=150)
        with (draft / "ranking.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [("candidate", "score", "model"), *rows]
            )
    print(f"Results in {folder}: overlays.png, ranking.csv")
