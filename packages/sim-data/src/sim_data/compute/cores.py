"""Using several cores on small arrays.

Torch splits each operation over its threads, which then wait for each other. On a thousand small
operations this gains almost nothing, and it is a hundred times slower when another program occupies
one of the cores. So whole pieces of work go to Python threads that each use one core.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from threading import Barrier, local
from typing import TypeVar

import torch

Part = TypeVar("Part")
Result = TypeVar("Result")


class Cores:
    """A pool of up to ``most`` threads, in each of which torch uses a single core."""

    def __init__(self, most: int) -> None:
        self._most, self._held = most, local()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: vars(self).pop("_pool", None))

    @property
    def count(self) -> int:
        """The number of threads to use: torch's setting in the calling thread, up to ``most``."""
        return min(getattr(self._held, "count", 0) or torch.get_num_threads(), self._most)

    @contextmanager
    def confined(self) -> Iterator[None]:
        """Keep torch to one core, except through `map`."""
        callers, outer = torch.get_num_threads(), getattr(self._held, "count", 0)
        self._held.count = outer or callers
        torch.set_num_threads(1)
        try:
            yield
        finally:
            self._held.count = outer
            # This also matters to new threads, which inherit the last count that was set.
            torch.set_num_threads(callers)

    def map(
        self, work: Callable[[Part], Result], parts: Sequence[Part], threads: int | None = None
    ) -> list[Result]:
        """Apply ``work`` to all ``parts`` in order, divided among at most so many ``threads``."""
        count = min(self.count, threads or self.count, len(parts))
        runs = [
            parts[len(parts) * n // count : len(parts) * (n + 1) // count] for n in range(count)
        ]
        others = [self._pool.submit(list, map(work, run)) for run in runs[1:]]
        with self.confined():
            results = list(map(work, runs[0]))
        return results + [result for other in others for result in other.result()]

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        pool, everyone = ThreadPoolExecutor(self._most), Barrier(self._most)

        def use_one_core(_: int) -> None:
            torch.get_num_threads()  # a thread's first call would otherwise undo the next line
            torch.set_num_threads(1)
            everyone.wait()

        with self.confined():
            list(pool.map(use_one_core, range(self._most)))
        return pool
