"""The arguments of the ``cdft`` command. The modules that do the work load only when run."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim_data.cli import PAIR_HELP, add_pool, run_command

from . import adsorbent_arguments, liquid_arguments, porosimetry_arguments
from .command import add_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cdft", description="Classical density functional theory, in Lennard-Jones units."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    solve = add_command(
        commands, "confined:solve", "the equilibrium density in a pore or around solutes"
    )
    _geometry(solve)
    _loading(solve)

    sweep = add_command(
        commands, "confined:sweep", "the stable state at many temperatures and chemical potentials"
    )
    _geometry(sweep, nargs="+", required=True, help="one or more")
    _range(sweep, "--chemical-potential", (-5.0, -2.0, 16))
    sweep.add_argument("--densities", action="store_true", help="store every density too")

    isotherm = add_command(commands, "confined:isotherm", "adsorption and desorption in a pore")
    _geometry(isotherm)
    _range(isotherm, "--chemical-potential", (-5.0, -2.0, 16))
    adsorbent_arguments.add_real_gas(isotherm)
    adsorbent_arguments.add_screen(commands)
    porosimetry_arguments.add_commands(commands)

    selectivity = add_command(
        commands, "confined:selectivity", "how a pore separates a binary mixture"
    )
    _geometry(selectivity)
    add = selectivity.add_argument
    add("--affinity", type=float, default=1.0, help="B's potential divided by A's (default: 1)")
    add("--density", type=float, required=True, help="the total density of the reservoir")
    _range(selectivity, "--fraction", (0.1, 0.9, 9))

    solvation = add_command(
        commands, "solvation:solvation", "the free energy of putting a solute in the fluid"
    )
    liquid_arguments.add_chemical_potential(solvation, _geometry(solvation))
    liquid_arguments.add_molecule(solvation)
    liquid_arguments.add_commands(commands)

    invert = add_command(
        commands, "confined:invert", "the external potential that holds a given density"
    )
    invert.add_argument("density", type=Path, help="a .npy file of voxel values along x, y and z")
    invert.add_argument("--lengths", type=float, nargs=3, required=True, help="of its box")
    invert.add_argument("--temperature", type=float, required=True)
    invert.add_argument("--chemical-potential", type=float, default=0.0, help="default: 0")

    force = add_command(commands, "confined:force", "the solvation force between two colloids")
    _range(force, "--separation", (4.5, 9.0, 10))
    force.add_argument("--temperature", type=float, default=1.2, help="default: %(default)s")
    force.add_argument("--spacing", type=float, default=0.5, help="default: %(default)s")
    _loading(force)

    phases = add_command(
        commands, "uniform:phases", "the binodal, the spinodal and the critical point"
    )
    phases.add_argument(
        "--temperature", type=float, nargs="+", help="default: up to the critical point"
    )

    eos = add_command(commands, "uniform:eos", "pressure, chemical potential and compressibility")
    eos.add_argument("--temperature", type=float, nargs="+", required=True)
    _range(eos, "--density", (0.02, 0.84, 42))

    interface = add_command(
        commands, "uniform:interface", "the liquid-vapour profile and surface tension"
    )
    interface.add_argument("--temperature", type=float, required=True)

    structure = add_command(commands, "uniform:structure", "S(k) and c2(k) of the uniform fluid")
    structure.add_argument("--temperature", type=float, required=True)
    structure.add_argument("--density", type=float, required=True)

    train = add_command(
        commands, "models:train", "fit a functional; repeat the command to resume", False
    )
    train.add_argument(
        "data", type=Path, nargs="+", help="shards, folders of them, or .extxyz files"
    )
    train.add_argument("--pair", nargs="+", help=f"for files: {PAIR_HELP} (default: lj)")
    train.add_argument("--init", help="a model whose corrections to start from")
    train.add_argument("-o", "--output", type=Path, required=True, help="the model folder to write")
    train.add_argument("--form", choices=("hybrid", "paper"), default=argparse.SUPPRESS)
    for name, kind in (
        ("steps", int),
        ("learning-rate", float),
        ("weight-decay", float),
        ("seed", int),
    ):
        train.add_argument(f"--{name}", type=kind, default=argparse.SUPPRESS)

    learn = add_command(
        commands, "models:learn", "simulate, train and test; repeat to resume", False
    )
    add = learn.add_argument
    add("pair", nargs="+", help=PAIR_HELP)
    add("-o", "--output", type=Path, required=True, help="a folder for the model and its data")
    add("--temperature", type=float, nargs=2, required=True, metavar=("LOW", "HIGH"))
    add("--minutes", type=float, default=30.0, help="the time budget (default: 30)")
    add("--seed", type=int, default=0)
    add_pool(learn)

    build = add_command(
        commands, "models:compile_", "build a model's faster code, once, for later runs", False
    )
    build.add_argument("model", nargs="?", default="ljts", help="a name or a path (default: ljts)")

    for command in (sweep, isotherm, selectivity, solvation, force):
        add_pool(command, "just this one")
    return run_command(parser, argv)


def _geometry(parser: argparse.ArgumentParser, **temperature: Any) -> argparse.Action:
    """Add the options of an external potential, and return the argument that names it."""
    add = parser.add_argument
    potential = add(
        "potential", help="slit, gyroid, colloids, solute, or a .json, .npy or .extxyz file"
    )
    temperature.setdefault("help", "needed for a file; otherwise 1.2 by default")
    add("--temperature", type=float, **temperature)
    add(
        "--spacing",
        type=float,
        help="0.5 or 0.25 (default: 0.25, but 0.5 for the smooth gyroid and colloids)",
    )
    add("--width", type=float, help="of the slit (default: 8)")
    add("--strength", type=float, help="of the slit's walls (default: 2) or the solute (1)")
    add("--sigma", type=float, help="of the solute (default: 1)")
    add("--separation", type=float, help="of the colloids (default: 6)")
    add(
        "--side", type=float, help="of the box (default: slit 8, gyroid 16, colloids 20, solute 10)"
    )
    add("--lengths", type=float, nargs=3, help="of the box of a .npy file")
    return potential


def _loading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--particles", type=float, nargs="+", help="one number for each species")
    group.add_argument(
        "--chemical-potential",
        type=float,
        nargs="+",
        help="one for each species (default for built-in geometries: -2, a dense fluid)",
    )


def _range(parser: argparse.ArgumentParser, flag: str, default: tuple[float, float, int]) -> None:
    names, shown = ("FIRST", "LAST", "COUNT"), " ".join(map(str, default))
    parser.add_argument(
        flag, type=float, nargs=3, metavar=names, default=default, help=f"default: {shown}"
    )
