"""What the commands share: how they start, where their tasks run, and how they end."""

import argparse
import atexit
import gc
import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..jobs.pools import dask_pool, process_pool

_FAILURES = ValueError, OSError, RuntimeError, ImportError, MemoryError


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Parse ``argv``, call the ``run`` default of the chosen subcommand and give an exit status."""
    arguments = parser.parse_args(argv)
    # Idle OpenMP threads spin for long by default, which stalls torch on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if argv is None:
        # Imports create a million objects. Garbage collection over them is a third of a short run.
        gc.set_threshold(50_000, 20, 20)
        atexit.register(_skip_final_collection)
    try:
        return arguments.run(arguments) or 0
    except _FAILURES as error:
        print(f"{parser.prog}: error: {str(error) or type(error).__name__}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130


def deferred(name: str) -> Callable[[argparse.Namespace], Any]:
    """A handler that imports ``module:function`` only when called, so that --help is quick."""
    return lambda arguments: pkgutil.resolve_name(name)(arguments)


def add_pool(parser: argparse.ArgumentParser, default: str = "one a core") -> None:
    """Add the options that `chosen_pool` reads."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, help=f"processes on this machine (default: {default})")
    add("--scheduler", help="a Dask scheduler's address, or its JSON file, to run the tasks on")


def chosen_pool(
    arguments: argparse.Namespace, own_processes: bool = True
) -> AbstractContextManager[Executor | None]:
    """The executor that was asked for. A job with ``own_processes`` takes ``workers`` itself."""
    if arguments.scheduler:
        for name in ("client", "utils"):  # they would log tracebacks of errors that we report
            logging.getLogger(f"distributed.{name}").disabled = True
        return dask_pool(arguments.scheduler)
    local = arguments.workers is not None and not own_processes
    return process_pool(arguments.workers) if local else nullcontext()


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # Triton would report its objects as leaked
        gc.freeze()
