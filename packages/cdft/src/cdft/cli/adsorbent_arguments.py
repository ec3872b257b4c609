"""The arguments of the commands for real gases in real solids."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from sim_data.cli import add_pool

from .command import add_command

OPTIONS = "cutoff", "method", "block_pockets"
REAL_GAS = "gas", "atoms", "pressure", "points", "density_at", *OPTIONS


def add_real_gas(isotherm: ArgumentParser) -> None:
    title = "a real gas in a structure file, such as a CIF; --temperature is then in K"
    add = isotherm.add_argument_group(title).add_argument
    _add_conditions(add, required=False)
    add("--points", type=int, help="this many pressures, log-spaced between the two given")
    add("--density-at", type=float, help="the pressure of the density files (default: highest)")


def add_screen(commands: Any) -> None:
    summary = "loadings and pore sizes of many structures, as one table; repeat to resume"
    screen = add_command(commands, "adsorbents:screen", summary)
    screen.add_argument("structures", type=Path, nargs="+", help="CIFs, or folders of them")
    screen.add_argument("--temperature", type=float, required=True, help="in K")
    _add_conditions(screen.add_argument, required=True)
    add_pool(screen)


def _add_conditions(add: Any, required: bool) -> None:
    add(
        "--gas",
        required=required,
        help="argon, krypton, xenon, methane, nitrogen, SIGMA:EPSILON in A and K, or a mixture "
        "such as xenon=0.2,krypton=0.8",
    )
    add("--pressure", type=float, nargs="+", required=required, help="in bar")
    add(
        "--atoms",
        nargs="+",
        help="uff (default), zeolite, a table, a force-field file of RASPA, or "
        "ELEMENT:SIGMA:EPSILON in A and K for each element",
    )
    add(
        "--method",
        help="auto (default) simulates where the model is unsure; functional; simulation",
    )
    add("--cutoff", type=float, help="of the solid's potential, in A (default: 12)")
    add("--block-pockets", action="store_true", default=None, help="keep closed pockets empty")
