"""Using several cores on small tensors.

Torch splits each operation over its threads, which then wait for each other. On a network's
thousand small operations that gains almost nothing, and it is a hundred times slower when another
program has one of the cores. So whole molecules go to threads that each use one core.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import TypeVar

import torch

Part = TypeVar("Part")
Result = TypeVar("Result")

MOST_THREADS = 4  # more would queue for the interpreter


def map_on_cores(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """``work`` on every part, each on one core."""
    callers = torch.get_num_threads()
    others = [_pool().submit(work, part) for part in parts[1:]]
    torch.set_num_threads(1)
    try:
        return [work(parts[0]), *(other.result() for other in others)]
    finally:
        torch.set_num_threads(callers)  # the count is each thread's own, but new ones take the last


@cache
def _pool() -> ThreadPoolExecutor:
    pool, everyone = ThreadPoolExecutor(MOST_THREADS), Barrier(MOST_THREADS)

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line
        torch.set_num_threads(1)
        everyone.wait()

    list(pool.map(use_one_core, range(MOST_THREADS)))
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
