"""How a command ends: with its result, or with one line that names the cause."""

import argparse
import os
import sys
from collections.abc import Sequence


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Parse ``argv``, call the ``run`` default of the chosen subcommand and give an exit status."""
    arguments = parser.parse_args(argv)
    # Idle OpenMP threads spin for long by default, which stalls torch on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    try:
        return arguments.run(arguments) or 0
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130
