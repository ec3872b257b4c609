"""The arguments of the commands for pore-size distributions."""

from typing import Any


def add_commands(commands: Any) -> None:
    pass
