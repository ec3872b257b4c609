"""The arguments of the commands for solutes, nuclei and wetting."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any

from .command import add_command

MOLECULE = "pressure", "atoms", "cutoff", "record"


def add_chemical_potential(solvation: ArgumentParser, potential: Action) -> None:
    """One number or a range of three, which the name of the ``potential`` may follow."""

    class Numbers(Action):
        def __call__(self, _: Any, found: Namespace, words: Any, flag: str | None = None) -> None:
            if len(words) in (2, 4) and found.potential is None and not _is_number(words[-1]):
                found.potential, potential.required = words.pop(), False
            if not all(map(_is_number, words)):
                solvation.error(f"{flag} takes numbers, got {' '.join(words)}")
            found.chemical_potential = list(map(float, words))

    solvation.add_argument(
        "--chemical-potential",
        action=Numbers,
        nargs="+",
        default=(-2.0,),
        metavar="MU",
        help="one value, or a range as FIRST LAST COUNT, in units of epsilon (default: -2)",
    )


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def add_molecule(solvation: ArgumentParser) -> None:
    title = "a molecule in a geometry file, such as XYZ or SDF; --temperature is then in K"
    add = solvation.add_argument_group(title).add_argument
    add(
        "--solvent",
        "--gas",
        help="argon, krypton, xenon, methane, nitrogen, or SIGMA:EPSILON in A and K",
    )
    add("--pressure", type=float, nargs="+", help="in bar (default: the saturated liquid)")
    add("--atoms", nargs="+", help="ELEMENT:SIGMA:EPSILON in A and K, or a table (default: uff)")
    add("--cutoff", type=float, help="of the molecule's potential, in A (default: 12)")
    add("--record", type=int, help="which geometry of a file that holds several, from 0")


def add_commands(commands: Any) -> None:
    summary = "the critical droplet or bubble, and its nucleation barrier"
    nucleus = add_command(commands, "liquids:nucleus", summary)
    nucleus.add_argument("--temperature", type=float, required=True)
    add = nucleus.add_mutually_exclusive_group(required=True).add_argument
    for flag, meaning in (
        ("--supersaturation", "pressure / vapour pressure; above 1 a droplet, below 1 a bubble"),
        ("--pressure", "of the metastable phase; a liquid's may be negative"),
        ("--chemical-potential", "of the metastable phase"),
    ):
        add(flag, type=float, nargs="+", help=f"one or more: {meaning}")

    summary = "the contact angle of the liquid on a planar wall"
    add = add_command(commands, "liquids:contact_angle", summary).add_argument
    add("--temperature", type=float, required=True)
    add(
        "--strength",
        type=float,
        nargs="+",
        required=True,
        help="one or more, of the wall STRENGTH (2/15 z^-9 - z^-3); 0 is a hard wall",
    )
