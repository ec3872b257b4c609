"""The options that every ``cdft`` command has."""

from pathlib import Path
from typing import Any

from sim_data.cli import deferred


def add_command(commands: Any, name: str, summary: str, uses_model: bool = True) -> Any:
    """``name`` is a module of `cdft.cli` and a function in it."""
    run, name = deferred(f"cdft.cli.{name}"), name.partition(":")[2].rstrip("_")
    parser = commands.add_parser(name.replace("_", "-"), help=summary, description=summary)
    parser.set_defaults(run=run, command=name.replace("_", "-"))
    parser.add_argument("--device", default="cpu", help="a torch device (default: %(default)s)")
    if uses_model:
        parser.add_argument("--model", default="ljts", help="a name or a path (default: ljts)")
        parser.add_argument("-o", "--output", type=Path, help="a folder (default: NAME-COMMAND)")
        parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    return parser
