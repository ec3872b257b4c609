"""The ``densnet`` command."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import densnet
from sim_data.cli import add_method, deferred, run_command

_MOLECULE = "a SMILES string or a geometry file; or a model's name or folder, for its molecule"
_DATA = "DFT datasets (labels) or folders of them; or extended XYZ files of energies and forces"
_RECIPE = {
    "density_steps": "training steps of the density network",
    "energy_steps": "training steps of the energy network",
    "joint_steps": "steps that then train both networks together",
    "batch": "molecules in a step",
    "points": "points in each molecule at which a step compares densities",
    "dipole_weight": "weight of the dipole in the density loss; --paper has none",
    "charge_weight": "weight of local charges in the density loss",
    "learning_rate": "peak learning rate",
    "weight_decay": "weight decay per unit of learning rate",
    "seed": "seed of the initial weights and the batches",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="densnet", description="Electron densities, forces and infrared spectra of molecules."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    ir = commands.add_parser("ir", help="an infrared spectrum from molecular dynamics")
    ir.set_defaults(run=_handler("ir", "infrared"))
    md = commands.add_parser("md", help="molecular dynamics, with trajectories that ASE reads")
    md.add_argument("--ensemble", choices=("nve", "langevin"), default="nve", help="(nve)")
    md.add_argument("--frame-every", type=int, default=20, help="steps between frames (20)")
    ir.add_argument("--frame-every", type=int, help="steps between frames (as many as fit 3.5 fs)")
    md.set_defaults(run=_handler("md"))
    ir.add_argument("--as-given", action="store_true", help="do not search for other conformers")
    _add_dynamics(ir, "16", "1 ps", "1, or 0.5 with --steps or --warm-up", "none is needed")
    _add_dynamics(md, "1", "2000", "0.5", "1000")

    modes = commands.add_parser(
        "modes", help="assigned normal modes, their spectrum, and thermochemistry"
    )
    modes.add_argument("--as-given", action="store_true", help="do not optimise the geometry")
    modes.add_argument("-T", "--temperature", type=float, default=298.15, help="K (298.15)")
    modes.add_argument("--width", type=float, default=20.0, help="of the bands, in cm^-1 (20)")
    modes.add_argument(
        "--harmonic", action="store_true", help="broaden harmonic lines, not estimated fundamentals"
    )
    modes.set_defaults(run=_handler("modes", "modes"))
    for command in (ir, modes):
        command.add_argument("--transmittance", action="store_true", help="draw the bands as dips")
    for command in (ir, md, modes):
        command.add_argument(
            "--isotope", action="append", help="such as OH=D, H=D, or 2=13C for atom 2; repeatable"
        )

    identify = commands.add_parser("identify", help="rank structures against a measured spectrum")
    identify.add_argument(
        "measured", type=Path, help="a gas-phase IR spectrum: JCAMP-DX or a table"
    )
    identify.add_argument("candidates", nargs="+", help="SMILES strings or geometry files")
    identify.add_argument("-o", "--output", type=Path, help="folder to write (NAME-identify)")
    identify.add_argument("--model", default="organics", help="name or path (organics)")
    identify.set_defaults(run=_handler("identify", "identify"))

    cube = commands.add_parser("cube", help="densities and the potential, as cube files")
    cube.add_argument("--spacing", type=float, default=0.15, help="A between points (0.15)")
    cube.add_argument("--margin", type=float, default=3.0, help="A beyond the atoms (3)")
    cube.add_argument("--error", action="store_true", help="also write the error against PySCF")
    cube.set_defaults(run=_handler("cube"))
    for name, command in {"ir": ir, "md": md, "modes": modes, "cube": cube}.items():
        command.add_argument("molecule", help=_MOLECULE)
        command.add_argument("-o", "--output", type=Path, help=f"folder to write (NAME-{name})")

    relax = commands.add_parser("relax", help="optimise geometries")
    relax.add_argument("molecule", help=_MOLECULE)
    relax.add_argument("-o", "--output", type=Path, help="extended XYZ file (NAME-relaxed.xyz)")
    relax.add_argument("--fmax", type=float, default=1e-3, help="largest force in eV/A (0.001)")
    relax.set_defaults(run=_handler("relax"))

    predict = commands.add_parser("predict", help="energy, dipole and forces of geometries")
    predict.add_argument("molecule", help=_MOLECULE)
    predict.add_argument("-o", "--output", type=Path, help="extended XYZ file, with the forces")
    predict.set_defaults(run=_handler("predict"))

    charges = commands.add_parser("charges", help="atomic charges, multipoles and the potential")
    charges.add_argument("molecule", help=_MOLECULE)
    charges.set_defaults(run=_handler("charges"))
    for command in (ir, md, modes, cube, relax, predict, charges):
        command.add_argument("--model", help="name or path (the molecule's own, or organics)")
        command.add_argument(
            "--record",
            type=int,
            help="only this one of a file's geometries, from 0; -1 is the last",
        )

    learn = commands.add_parser("learn", help="label, train and test a new molecule; resumes")
    add = learn.add_argument
    add("molecule", help="a SMILES string, or a geometry file")
    add("-o", "--output", type=Path, required=True, help="folder for the model and its data")
    add("--minutes", type=float, default=30.0, help="the time budget (30)")
    add("--target", type=float, default=0.12, help="mean force error to stop at, kcal/mol/A (0.12)")
    add("-T", "--temperature", type=float, default=300.0, help="K, of the intended MD (300)")
    add("--seed", type=int, default=0)
    add_method(learn)
    learn.set_defaults(run=_handler("learn"))

    train = commands.add_parser("train", help="train a model on DFT labels; repeat to resume")
    train.add_argument("data", nargs="+", help=_DATA)
    train.add_argument("-o", "--output", type=Path, required=True, help="folder for the model")
    train.add_argument("--validation", nargs="+", help="held-out labels (the data's last tenth)")
    train.add_argument("--init", help="a model to start from, by name or path")
    train.add_argument("--general", action="store_true", help="for molecules beyond the data's")
    train.add_argument("--paper", action="store_true", help="the paper's basis and losses")
    train.add_argument("--fixed", action="store_true", help="with --paper: fix exponents, scales")
    train.add_argument(
        "--direct", action="store_true", help="with --paper: learn the whole density"
    )
    for name, meaning in _RECIPE.items():
        default, flag = getattr(densnet.Recipe, name), f"--{name.replace('_', '-')}"
        described = f"{meaning} ({default})"
        train.add_argument(flag, type=type(default), default=argparse.SUPPRESS, help=described)
    train.set_defaults(run=_handler("train"))

    evaluate = commands.add_parser("evaluate", help="a model's errors against DFT labels")
    evaluate.add_argument("model", help="name or path")
    evaluate.add_argument("data", nargs="+", help=_DATA)
    evaluate.add_argument("--no-fitting", action="store_true", help="skip density fitting")
    evaluate.set_defaults(run=_handler("evaluate"))

    build = commands.add_parser("compile", help="build a model's faster code, once, for later runs")
    build.add_argument("model", help="name or path")
    build.set_defaults(run=_handler("compile_"))

    for command in commands.choices.values():
        command.add_argument("--device", default="cpu", help="cpu or cuda (cpu)")
    return run_command(parser, argv)


def _add_dynamics(
    command: argparse.ArgumentParser, replicas: str, steps: str, timestep: str, warm_up: str
) -> None:
    add = command.add_argument
    add("-T", "--temperature", type=float, default=300.0, help="K (300)")
    add(
        "--replicas",
        type=int,
        help=f"independent trajectories ({replicas}, and at least one for each geometry)",
    )
    add("--steps", type=int, help=f"recorded steps of each replica ({steps})")
    add("--timestep", type=float, help=f"fs ({timestep})")
    add("--warm-up", type=float, help=f"fs of Langevin MD before recording ({warm_up})")
    add("--seed", type=int, default=0)


def _handler(name: str, module: str = "commands") -> Callable[[argparse.Namespace], None]:
    return deferred(f"densnet.cli.{module}:{name}")
