"""The arguments of the commands for real gases in real solids."""

from argparse import ArgumentParser
from typing import Any

REAL_GAS = "gas", "atoms", "pressure", "points", "cutoff", "method", "density_at"


def add_real_gas(isotherm: ArgumentParser) -> None:
    add = isotherm.add_argument_group(
        "a real gas in a structure file, such as a CIF; --temperature is then in K"
    ).add_argument
    add("--gas", help="argon, krypton, xenon, methane, or SIGMA:EPSILON in A and K")
    add("--atoms", nargs="+", help="ELEMENT:SIGMA:EPSILON in A and K for each, a table, or uff")
    add("--pressure", type=float, nargs="+", help="in bar")
    add("--points", type=int, help="this many pressures, log-spaced between the two given")
    add(
        "--method",
        help="auto (default) simulates where the model is unsure; functional; simulation",
    )
    add("--cutoff", type=float, help="of the solid's potential, in A (default: 12)")
    add("--density-at", type=float, help="the pressure of the density files (default: highest)")


def add_screen(commands: Any) -> None:
    pass
