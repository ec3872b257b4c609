"""The ``sim-data`` command."""

import argparse
from collections.abc import Sequence

from . import fields as field_commands
from . import labels as label_commands
from .console import run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="sim-data", description="Make training data: DFT labels and fluid density fields."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    label_commands.register(commands)
    field_commands.register(commands)
    return run_command(parser, argv)
