"""What each ``densnet`` command does: call the library, write and print."""

import json
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ase
import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator
from ase.units import Debye

import densnet
import sim_data
from sim_data.cli import chosen_method, chosen_pool
from sim_data.training import is_first

from ..md.protocol import check_settings
from ..md.system import is_same_molecule
from ..model.estimate import KCAL
from ..properties.spectrum_files import NAMES
from ..training.evaluation import BASELINES, UNITS
from .inputs import MOST_RECORDS, chosen_records, output_path

if TYPE_CHECKING:
    import xarray as xr

_MD = {"replicas": 1, "steps": 2000, "timestep": 0.5, "warm_up": 1000.0}
_FRAME_INTERVAL = 3.5  # fs; the velocities then give a density of states up to 4000 cm^-1


def md(arguments: Namespace) -> None:
    folder = output_path(arguments, "md")
    model, starts, settings = dynamics_settings(arguments, _MD)
    paths: dict[str, Any] = {"output": folder / "run.zarr", "trajectories": folder / "trajectories"}
    run = densnet.simulate(model, starts, **settings | paths, ensemble=arguments.ensemble)
    print_run(run)
    print_expected_error(model, starts)
    spread = 1e3 * run.total_energy.values[run.stopped.values < 0].std(axis=1).max()
    print(f"{float(run.time[-1]):g} fs; the total energy's standard deviation is {spread:.3g} meV")
    print(f"Results: {', '.join(map(str, paths.values()))}")


def cube(arguments: Namespace) -> None:
    def write(model: densnet.Model, atoms: ase.Atoms, folder: Path) -> list[str]:
        options = {name: getattr(arguments, name) for name in ("spacing", "margin", "error")}
        return [file.name for file in densnet.write_cubes(model, atoms, folder, **options)]

    write_each_record(arguments, "cube", write)


def relax(arguments: Namespace) -> None:
    output = output_path(arguments, "relaxed.xyz")
    sim_data.refuse_existing(output)
    records, relaxed = chosen_records(arguments), []
    for number, (model, atoms) in enumerate(records):
        with _naming_record(number, len(records)):
            relaxed.append((model, densnet.relax(model, atoms, arguments.fmax)))
    _report(relaxed, output, arguments.record)
    print(f"Geometries in {output}")


def predict(arguments: Namespace) -> None:
    if arguments.output:
        sim_data.refuse_existing(arguments.output)
    _report(chosen_records(arguments), arguments.output, arguments.record)


def charges(arguments: Namespace) -> None:
    records = chosen_records(arguments)
    for number, (model, atoms) in enumerate(records):
        _print_model(model, atoms, number, len(records))
        found = model.predict(atoms)
        print(f"{'atom':>5} {'':2} {'Hirshfeld charge / e':>21} {'CHELPG charge / e':>18}")
        rows = zip(atoms, found.hirshfeld_charges(), found.esp_charges(), strict=True)
        for atom, hirshfeld, fitted in rows:
            print(f"{atom.index:5} {atom.symbol:2} {hirshfeld:21.4f} {fitted:18.4f}")
        moments = ", ".join(f"{each / Debye:.2f}" for each in np.linalg.eigvalsh(found.quadrupole))
        print(f"Dipole: {np.linalg.norm(found.dipole) / Debye:.3f} D")
        print(f"Quadrupole about the centre of mass, principal values: {moments} D A")
        points, potential = found.surface()
        print("Electrostatic potential where the density is 0.001 e/bohr^3:")
        for word, place in (("lowest", potential.argmin()), ("highest", potential.argmax())):
            atom = atoms[int(np.linalg.norm(atoms.positions - points[place], axis=1).argmin())]
            print(f"  {word} {potential[place]:+.3f} V, near atom {atom.index} ({atom.symbol})")


def learn(arguments: Namespace) -> None:
    names = "minutes", "temperature", "target", "seed", "workers", "device"
    options, folder = {name: getattr(arguments, name) for name in names}, arguments.output
    with chosen_pool(arguments) as pool:
        options |= {"method": chosen_method(arguments), "executor": pool}
        model = densnet.learn(arguments.molecule, folder, **options, log=print)
    report = json.loads((folder / "report.json").read_bytes())
    print(
        f"Stopped by the {report['stopped_by']}, with {report['training_labels']} training labels, "
        f"after {report['minutes']:.1f} minutes. On new frames at {report['temperature']:g} K:"
    )
    _print_errors(report["test"])
    if found := report.get("frequencies"):
        print(f"{len(found['dft'])} harmonic frequencies against DFT: MAE {found['mae']:.1f} cm^-1")
    print(f"Results in {folder}: model, data, report.json, {', '.join(NAMES)}")
    name = shlex.quote(model.name.removesuffix("/model"))
    print(f"Use the model as in `densnet modes {name}` or `densnet predict FILE --model {name}`.")


def train(arguments: Namespace) -> None:
    if (arguments.fixed or arguments.direct) and not arguments.paper:
        raise ValueError("--fixed and --direct are options of the paper's basis: add --paper")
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
    print(f"Model: {model.name}")
    _print_errors(errors)
    if "afe" in errors and "pbe_xc_mae" not in errors:
        print("Install sim-data[pyscf] for exchange-correlation energies and density fitting.")


def compile_(arguments: Namespace) -> None:
    densnet.load(arguments.model, device=arguments.device).compile()
    print(f"Later runs of {arguments.model} on this kind of machine use the compiled code.")


def dynamics_settings(
    arguments: Namespace, usual: dict[str, Any], lowest: bool = True
) -> tuple[densnet.Model, list[ase.Atoms], dict[str, Any]]:
    """The arguments of `densnet.simulate`. Every record starts a replica."""
    settings = dynamics_options(arguments, usual)
    records = chosen_records(arguments, max(arguments.replicas or 0, MOST_RECORDS), lowest)
    if len(records) > (arguments.replicas or len(records)):
        raise ValueError(
            f"{arguments.molecule} holds {len(records)} records, and each starts a replica: "
            f"use --replicas {len(records)} or more, or pick one with --record N"
        )
    for number, (_, atoms) in enumerate(records):
        if not is_same_molecule(atoms, records[0][1]):
            raise ValueError(
                f"record {number} of {arguments.molecule} differs from record 0 in its atoms, "
                "their order or their masses, and a run takes one molecule: use --record N"
            )
    settings["replicas"] = max(settings["replicas"], len(records))
    settings |= {"molecule": arguments.molecule, "progress": True}
    return records[0][0], [atoms for _, atoms in records], settings


def dynamics_options(arguments: Namespace, usual: dict[str, Any]) -> dict[str, Any]:
    """The numbers that the user gave, checked, and the ``usual`` ones for the others."""
    names = "temperature", "steps", "timestep", "seed", "warm_up", "replicas", "frame_every"
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    check_settings(given, _flag)
    settings = usual | given
    return {"frame_every": max(1, int(_FRAME_INTERVAL / settings["timestep"]))} | settings


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def print_run(run: "xr.Dataset") -> None:
    print(f"Model: {run.attrs['model']}")
    if stopped := int((run.stopped >= 0).sum()):
        print(
            f"Stopped {stopped} of {run.sizes['replica']} replicas, which blew up or left the "
            "training data. These results are from the others."
        )


def _print_model(model: densnet.Model, atoms: ase.Atoms, number: int, count: int) -> None:
    heading = f"Record {number}, model" if count > 1 else "Model:"
    if number > 0:
        print()
    print(f"{heading} {model.name}")
    print_expected_error(model, [atoms])


def print_expected_error(model: densnet.Model, frames: Sequence[ase.Atoms]) -> None:
    if model.estimate:
        error = np.mean([found.force_errors.mean() for found in model.predict(frames)])
        print(f"Expected force error: {error / KCAL:.2g} kcal/mol/A")


def write_each_record(
    arguments: Namespace,
    suffix: str,
    write: Callable[[densnet.Model, ase.Atoms, Path], list[str]],
    lowest: bool = True,
) -> None:
    """Call ``write`` for each record. It makes a folder, and returns the names of its files.

    That folder is the output itself for a single record, and otherwise a subfolder for each.
    """
    folder = output_path(arguments, suffix)
    sim_data.refuse_existing(folder)
    records = chosen_records(arguments, MOST_RECORDS, lowest)
    several = len(records) > 1
    with sim_data.atomic_path(folder) as draft:
        if several:
            draft.mkdir()
        for number, (model, atoms) in enumerate(records):
            _print_model(model, atoms, number, len(records))
            with _naming_record(number, len(records)):
                names = write(model, atoms, draft / f"record-{number}" if several else draft)
    place = f"{folder / 'record-0'} to record-{len(records) - 1}" if several else folder
    print(f"Results in {place}: {', '.join(names)}")


@contextmanager
def _naming_record(number: int, count: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if count == 1:
            raise
        raise RuntimeError(f"record {number}: {error}") from error


def _report(
    records: Sequence[tuple[densnet.Model, ase.Atoms]], output: Path | None, first: int | None
) -> None:
    columns = f"{'energy / eV':>14} {'largest force / eV/A':>21} {'dipole / e A':>27}"
    estimated = any(model.estimate for model, _ in records)
    last = "  force error / eV/A" * estimated
    print(f"{'frame':>5} {columns} {'size / D':>9}{last}  model")
    numbers = count(first or 0)
    for model, group in groupby(records, key=lambda record: record[0]):
        frames = [atoms for _, atoms in group]
        for atoms, found in zip(frames, model.predict(frames), strict=True):
            largest = np.linalg.norm(found.forces, axis=1).max()
            dipole = "".join(f"{component:9.4f}" for component in found.dipole)
            size = np.linalg.norm(found.dipole) / Debye
            row = f"{next(numbers):5} {found.energy:14.5f} {largest:21.4f} {dipole} {size:9.3f}"
            if estimated:
                row += f"{found.force_errors.mean():20.3f}"
                atoms.set_array("force_errors", found.force_errors)
            print(f"{row}  {model.name}")
            atoms.info["model"] = model.name
            atoms.calc = SinglePointCalculator(
                atoms, energy=found.energy, forces=found.forces, dipole=found.dipole
            )
    if output:
        sim_data.write_molecules(output, [atoms for _, atoms in records])


def _print_errors(errors: dict[str, float]) -> None:
    columns = {"model": ""} | {name: f"_{name}" for name in BASELINES if f"afe_{name}" in errors}
    print(" " * 20 + "".join(f"{name.replace('_', ' '):>12}" for name in columns))
    for name in filter(errors.__contains__, UNITS):
        values = [errors.get(name + suffix) for suffix in columns.values()]
        cells = "".join(" " * 12 if value is None else f"{value:12.4g}" for value in values)
        print(f"{name:20}{cells}  {UNITS[name]}".rstrip())
