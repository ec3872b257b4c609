"""What each ``densnet`` command does: call the library, write and print."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

import ase
import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator

import densnet
import sim_data
import spectra
from sim_data.console import chosen_pool
from sim_data.labels.commands import chosen_method
from sim_data.tensors.ranks import is_first

from .evaluation import BASELINES, UNITS
from .spectrum_files import NAMES, write_spectrum_files

if TYPE_CHECKING:
    import xarray as xr


def ir(arguments: Namespace) -> None:
    name, folder = Path(arguments.molecule).stem, _output(arguments, "ir")
    files = [folder / file for file in NAMES]
    if not (folder / "run.zarr").exists():  # with it, they are this run's own, and stay as they are
        for file in files:
            sim_data.refuse_existing(file)
    if arguments.temperature == 0:
        raise ValueError("a spectrum needs a temperature above 0 K")
    run = _simulate(arguments, folder)
    ir = spectra.infrared(run.dipole, temperature=arguments.temperature)
    peaks = write_spectrum_files(ir, folder, f"{name}, {arguments.temperature:g} K")
    print(spectra.format_peaks(peaks))
    print(f"\nResults: {', '.join(map(str, [*files, folder / 'run.zarr']))}")


def md(arguments: Namespace) -> None:
    folder = _output(arguments, "md")
    run = _simulate(arguments, folder, folder / "trajectories")
    spread = 1e3 * float(run.total_energy.std("time").max())
    print(f"{float(run.time[-1]):g} fs; the total energy's standard deviation is {spread:.3g} meV")
    print(f"Results: {folder / 'run.zarr'}, {folder / 'trajectories'}")


def modes(arguments: Namespace) -> None:
    folder = _output(arguments, "modes")
    sim_data.refuse_existing(folder)
    model, frames = _molecules(arguments)
    found = densnet.vibrations(model, frames[-1], optimise=not arguments.as_given)
    table = found[["wavenumber", "intensity"]].to_dataframe()
    table.columns = ["wavenumber / cm^-1", "intensity / km/mol"]
    with sim_data.atomic_path(folder) as draft:
        draft.mkdir()
        table.to_csv(draft / "modes.csv", index=False, float_format="%.3f")
        found.to_zarr(draft / "modes.zarr", zarr_format=2)
        atoms = ase.Atoms(found.numbers.values, found.positions.values)
        atoms.new_array("born_charges", found.born_charges.values.reshape(-1, 9))
        sim_data.write_molecules(draft / "geometry.xyz", [atoms])
    print(table.to_string(index=False, float_format="%.1f"))
    charges = zip(atoms.symbols, np.einsum("aii->a", found.born_charges) / 3, strict=True)
    print("\nMean Born charges / e:", ", ".join(f"{symbol} {q:+.3f}" for symbol, q in charges))
    print(f"Results in {folder}: modes.csv, modes.zarr, geometry.xyz")


def cube(arguments: Namespace) -> None:
    folder = _output(arguments, "cube")
    model, frames = _molecules(arguments)
    options = {name: getattr(arguments, name) for name in ("spacing", "margin", "error")}
    files = densnet.write_cubes(model, frames[-1], folder, **options)
    print(f"Results in {folder}: {', '.join(file.name for file in files)}")


def relax(arguments: Namespace) -> None:
    output = _output(arguments, "relaxed.xyz")
    sim_data.refuse_existing(output)
    model, frames = _molecules(arguments)
    _report(model, [densnet.relax(model, atoms, arguments.fmax) for atoms in frames], output)
    print(f"Geometries in {output}")


def predict(arguments: Namespace) -> None:
    if arguments.output:
        sim_data.refuse_existing(arguments.output)
    _report(*_molecules(arguments), arguments.output)


def charges(arguments: Namespace) -> None:
    model, frames = _molecules(arguments)
    print(f"{'atom':>5} {'':2} {'Hirshfeld charge / e':>21}")
    for atom, charge in zip(frames[-1], model.predict(frames[-1]).hirshfeld_charges(), strict=True):
        print(f"{atom.index:5} {atom.symbol:2} {charge:21.4f}")


def learn(arguments: Namespace) -> None:
    names = "minutes", "temperature", "target", "seed", "workers", "device"
    options, folder = {name: getattr(arguments, name) for name in names}, arguments.output
    with chosen_pool(arguments) as pool:
        options |= {"method": chosen_method(arguments), "executor": pool}
        densnet.learn(arguments.molecule, folder, **options, log=print)
    report = json.loads((folder / "report.json").read_bytes())
    print(
        f"Stopped by the {report['stopped_by']}, with {report['training_labels']} training labels, "
        f"after {report['minutes']:.1f} minutes. On new frames at {report['temperature']:g} K:"
    )
    _print_errors(report["test"])
    print(f"Results in {folder}: model, data, report.json, {', '.join(NAMES)}")


def train(arguments: Namespace) -> None:
    if (arguments.fixed or arguments.direct) and not arguments.paper:
        raise ValueError("--fixed and --direct need --paper")
    names = {field.name for field in fields(densnet.Recipe)}
    settings = {name: value for name, value in vars(arguments).items() if name in names}
    form = {"basis": "fixed" if arguments.fixed else "flexible", "delta": not arguments.direct}
    model = densnet.train(
        arguments.data,
        arguments.output,
        validation=arguments.validation,
        recipe=(densnet.Recipe.paper if arguments.paper else densnet.Recipe)(**settings),
        architecture=densnet.Architecture.paper(**form) if arguments.paper else None,
        init=arguments.init,
        device=arguments.device,
        progress=True,
    )
    if is_first():
        print(f"Model in {arguments.output}. On the validation set:")
        _print_errors(model.card["validation"])


def evaluate(arguments: Namespace) -> None:
    model = densnet.load(arguments.model, device=arguments.device, extrapolate=True)
    errors = densnet.evaluate(model, arguments.data, fitting=not arguments.no_fitting)
    _print_errors(errors)
    if "afe" in errors and "pbe_xc_mae" not in errors:
        print("Install sim-data[pyscf] for exchange-correlation energies and density fitting.")


def compile_(arguments: Namespace) -> None:
    densnet.load(arguments.model, device=arguments.device).compile()
    print(f"Later runs of {arguments.model} on this kind of machine use the compiled code.")


def _molecules(arguments: Namespace) -> tuple[densnet.Model, list[ase.Atoms]]:
    name, device = arguments.molecule, arguments.device
    if name.lower() in densnet.shipped_names() and not Path(name).is_file():
        frames = [densnet.load(name).example()]
    elif Path(name).exists():
        frames = sim_data.read_molecules(name)
    else:
        shipped = ", ".join(densnet.shipped_names())
        raise FileNotFoundError(f"{name} is neither a file nor a shipped molecule ({shipped})")
    if arguments.model:
        return densnet.load(arguments.model, device=device), frames
    return densnet.model_for(frames[-1], device=device), frames


def _output(arguments: Namespace, suffix: str) -> Path:
    return arguments.output or Path(f"{Path(arguments.molecule).stem}-{suffix}")


def _simulate(arguments: Namespace, folder: Path, trajectories: Path | None = None) -> "xr.Dataset":
    model, frames = _molecules(arguments)
    names = "temperature", "steps", "timestep", "replicas", "seed", "warm_up"
    given = vars(arguments)
    settings = {name: given[name] for name in (*names, "ensemble", "frame_every") if name in given}
    output = folder / "run.zarr"
    return densnet.simulate(
        model, frames[-1], **settings, output=output, trajectories=trajectories, progress=True
    )


def _report(model: densnet.Model, frames: Sequence[ase.Atoms], output: Path | None) -> None:
    predictions = model.predict(frames)
    print(f"{'frame':>5} {'energy / eV':>14} {'largest force / eV/A':>21} {'dipole / e A':>27}")
    for index, (atoms, found) in enumerate(zip(frames, predictions, strict=True)):
        largest = (found.forces**2).sum(axis=1).max() ** 0.5
        dipole = "".join(f"{component:9.4f}" for component in found.dipole)
        print(f"{index:5} {found.energy:14.5f} {largest:21.4f} {dipole}")
        atoms.calc = SinglePointCalculator(
            atoms, energy=found.energy, forces=found.forces, dipole=found.dipole
        )
    if output:
        sim_data.write_molecules(output, frames)


def _print_errors(errors: dict[str, float]) -> None:
    columns = {"model": ""} | {name: f"_{name}" for name in BASELINES if f"afe_{name}" in errors}
    print(" " * 20 + "".join(f"{name.replace('_', ' '):>12}" for name in columns))
    for name in filter(errors.__contains__, UNITS):
        values = [errors.get(name + suffix) for suffix in columns.values()]
        cells = "".join(" " * 12 if value is None else f"{value:12.4g}" for value in values)
        print(f"{name:20}{cells}  {UNITS[name]}".rstrip())
