"""The ``densnet`` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import densnet
import sim_data
import spectra

if TYPE_CHECKING:
    import ase

_MOLECULE = "a shipped model's name, or a file that ASE reads"
_RECIPE = {
    "density_steps": "steps of the first stage",
    "energy_steps": "steps of the second stage",
    "batch": "molecules in a step",
    "learning_rate": "at its peak",
    "seed": "of the weights and batches",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="densnet", description="Electron densities, forces and infrared spectra of molecules."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    ir = commands.add_parser("ir", help="an infrared spectrum from molecular dynamics")
    ir.add_argument("molecule", help=f"{_MOLECULE}; MD starts from its last frame")
    ir.add_argument("-o", "--output", type=Path, help="folder for the results (NAME-ir)")
    ir.add_argument("-T", "--temperature", type=float, default=300.0, help="K (300)")
    ir.add_argument("--replicas", type=int, default=32, help="independent trajectories (32)")
    ir.add_argument("--steps", type=int, default=2000, help="recorded steps of each (2000)")
    ir.add_argument("--timestep", type=float, default=0.5, help="fs (0.5)")
    ir.add_argument("--warm-up", type=float, default=1000.0, help="fs of Langevin MD first (1000)")
    ir.add_argument("--seed", type=int, default=0)
    ir.set_defaults(run=_ir)

    predict = commands.add_parser("predict", help="energy, dipole and forces of geometries")
    predict.add_argument("molecule", help=_MOLECULE)
    predict.add_argument("-o", "--output", type=Path, help="extended XYZ file, with the forces")
    predict.set_defaults(run=_predict)
    for command in (ir, predict):
        command.add_argument("--model", help="name or path (a shipped one that fits the molecule)")

    train = commands.add_parser("train", help="train a model on DFT labels; repeat to resume")
    train.add_argument("data", nargs="+", help="label stores, or folders of them")
    train.add_argument("-o", "--output", type=Path, required=True, help="folder for the model")
    train.add_argument("--validation", nargs="+", help="held-out labels (the data's last tenth)")
    for name, meaning in _RECIPE.items():
        default = getattr(densnet.Recipe, name)
        flag = f"--{name.replace('_', '-')}"
        train.add_argument(flag, type=type(default), default=default, help=f"{meaning} ({default})")
    train.set_defaults(run=_train)

    evaluate = commands.add_parser("evaluate", help="a model's errors against DFT labels")
    evaluate.add_argument("model", help="name or path")
    evaluate.add_argument("data", nargs="+", help="label stores, or folders of them")
    evaluate.set_defaults(run=_evaluate)

    for command in (ir, predict, train, evaluate):
        command.add_argument("--device", default="cpu", help="cpu or cuda (cpu)")
    return sim_data.run_command(parser, argv)


def _molecules(arguments: argparse.Namespace) -> "tuple[densnet.Model, list[ase.Atoms]]":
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


def _ir(arguments: argparse.Namespace) -> None:
    name = Path(arguments.molecule).stem
    folder = arguments.output or Path(f"{name}-ir")
    files = [folder / file for file in ("spectrum.png", "spectrum.csv", "peaks.csv")]
    if not (folder / "run.zarr").exists():  # with it, they are this run's own, and stay as they are
        for file in files:
            sim_data.refuse_existing(file)
    if arguments.temperature == 0:
        raise ValueError("a spectrum needs a temperature above 0 K")
    model, frames = _molecules(arguments)
    options = ("temperature", "steps", "timestep", "replicas", "seed", "warm_up")
    settings = {option: getattr(arguments, option) for option in options}
    run = densnet.simulate(model, frames[-1], **settings, output=folder / "run.zarr", progress=True)

    ir = spectra.infrared(run.dipole, temperature=arguments.temperature)
    peaks = spectra.fit_peaks(ir)
    plot, table, bands = files
    if not plot.exists():
        spectra.plot_spectrum(ir, plot, peaks=peaks, title=f"{name}, {arguments.temperature:g} K")
    if not table.exists():
        spectra.write_spectrum(ir, table)
    if not bands.exists():
        spectra.write_peaks(peaks, bands)
    print(spectra.format_peaks(peaks))
    print(f"\nResults: {', '.join(map(str, [*files, folder / 'run.zarr']))}")


def _predict(arguments: argparse.Namespace) -> None:
    import ase.io
    from ase.calculators.singlepoint import SinglePointCalculator

    if arguments.output:
        sim_data.refuse_existing(arguments.output)
    model, frames = _molecules(arguments)
    predictions = model.predict(frames)
    print(f"{'frame':>5} {'energy / eV':>14} {'largest force / eV/A':>21} {'dipole / e A':>27}")
    for index, (atoms, found) in enumerate(zip(frames, predictions, strict=True)):
        largest = (found.forces**2).sum(axis=1).max() ** 0.5
        dipole = "".join(f"{component:9.4f}" for component in found.dipole)
        print(f"{index:5} {found.energy:14.5f} {largest:21.4f} {dipole}")
        atoms.calc = SinglePointCalculator(
            atoms, energy=found.energy, forces=found.forces, dipole=found.dipole
        )
    if arguments.output:
        with sim_data.atomic_path(arguments.output) as draft:
            ase.io.write(draft, frames, format="extxyz")


def _train(arguments: argparse.Namespace) -> None:
    model = densnet.train(
        arguments.data,
        arguments.output,
        validation=arguments.validation,
        recipe=densnet.Recipe(**{name: getattr(arguments, name) for name in _RECIPE}),
        device=arguments.device,
        progress=True,
    )
    print(f"Model in {arguments.output}. On the validation set:")
    _print_errors(model.card["validation"])


def _evaluate(arguments: argparse.Namespace) -> None:
    model = densnet.load(arguments.model, device=arguments.device, extrapolate=True)
    _print_errors(densnet.evaluate(model, arguments.data))


def _print_errors(errors: dict[str, float]) -> None:
    from .evaluation import UNITS

    for name, value in errors.items():
        print(f"{name:15} {value:10.4g}  {UNITS[name]}".rstrip())
