"""The arguments of the commands for pore-size distributions."""

from pathlib import Path
from typing import Any

from sim_data.cli import add_pool

from .command import add_command


def add_commands(commands: Any) -> None:
    summary = "the pore-size distribution of a solid, from its measured isotherm"
    add = add_command(commands, "porosimetry:pore_sizes", summary, False).add_argument
    add("isotherm", type=Path, help="an AIF file, pyGAPS's JSON, or a table")
    add(
        "--kernel",
        help="carbon-slit, silica-cylinder, or a folder from pore-kernel "
        "(default: the better fit of the first two)",
    )
    add(
        "--branch",
        choices=("equilibrium", "adsorption"),
        default="equilibrium",
        help="equilibrium (default) fits the desorption points, where there are any",
    )
    add("--gas", help="if the file names none (default: nitrogen)")
    add("--pressure-unit", help="such as p/p0, bar, kPa or torr, in place of the file's")
    add("--loading-unit", help="such as mmol/g, 'cm3(STP)/g' or mg/g, in place of the file's")
    add("--saturation-pressure", type=float, help="p0 in bar (default: the file's, or 1 atm)")
    add("-o", "--output", type=Path, help="a folder (default: NAME-pore-sizes)")
    add("--overwrite", action="store_true", help="replace earlier results")

    summary = "the kernel of another gas or wall, for pore-sizes; repeat the command to resume"
    kernel = add_command(commands, "porosimetry:pore_kernel", summary)
    add = kernel.add_argument
    add("wall", help="carbon-slit or silica-cylinder, which the options below may change")
    add("--gas", required=True, help="a name, or SIGMA:EPSILON in A and K")
    add("--temperature", type=float, required=True, help="in K")
    add(
        "--widths",
        type=float,
        nargs=2,
        default=(0.4, 30.0),
        metavar=("FIRST", "LAST"),
        help="in nm (default: 0.4 30)",
    )
    add("--shape", choices=("slit", "cylinder"))
    add("--sigma", type=float, help="of the wall's atoms, in A")
    add("--epsilon", type=float, help="of the wall's atoms, in K")
    add("--density", type=float, help="of a sheet of the wall, in atoms per A^2")
    add("--spacing", type=float, help="of the wall's sheets, in A")
    add("--patches", nargs="+", metavar="SHARE:DEPTH", help="1:0 is a uniform wall")
    add_pool(kernel, "just this one")
