"""Where independent tasks run: in this machine's processes, on Dask, or on any executor."""

import json
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future, as_completed
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENMM_CPU_THREADS",
)
# loky restarts a worker, with a warning, once it has grown by this many bytes since its first task.
# Its default of 300 MB is less than a later task takes just to import PySCF, numba and torch.
_WORKER_GROWTH = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
_SCHEDULER_TIMEOUT = 10.0  # seconds for a scheduler to answer


@contextmanager
def process_pool(workers: int | None = None, tasks: int = 2**30) -> Iterator[Executor]:
    """A pool of at most ``tasks`` processes, which share ``workers`` cores and end with ours."""
    import loky

    check_workers(workers)
    cores = workers or loky.cpu_count()
    processes = min(cores, tasks)
    threads = dict.fromkeys(_THREAD_VARIABLES, str(cores // processes))

    class Pool(loky.ProcessPoolExecutor):
        def submit(self, *call: Any, **options: Any) -> Future:
            # On shutting down, loky fails every waiting future, which raises if one is cancelled.
            future = super().submit(*call, **options)
            fail = future.set_exception
            future.set_exception = lambda error: future.cancelled() or fail(error)
            return future

    variables = threads | _WORKER_GROWTH
    pool = Pool(processes, env=variables, initializer=_end_with, initargs=[os.getpid()])
    try:
        yield pool
    except loky.process_executor.TerminatedWorkerError:
        raise RuntimeError(
            "a worker process crashed or was killed, most often for lack of memory: "
            "repeat the command with fewer --workers"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_pool(scheduler: str) -> Iterator[Executor]:
    """The workers of a running Dask cluster, given its ``scheduler``'s address or JSON file.

    Dask gives the tasks of a worker that dies to the others.
    """
    if not find_spec("distributed"):
        raise ImportError("a scheduler needs Dask: install sim-data with its [dask] extra")
    import distributed

    address = _address_in(Path(scheduler)) if scheduler.lower().endswith(".json") else scheduler
    try:
        client = distributed.Client(address, timeout=_SCHEDULER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        with client:  # closing it also drops the tasks that are left
            yield client.get_executor(pure=False)
    except distributed.KilledWorker:
        raise RuntimeError(
            "one task killed every worker that took it: give the workers more memory"
        ) from None


def finished(
    executor: Executor | None, work: Callable[[Any], Result], tasks: Mapping[int, Any]
) -> Generator[tuple[int, "Future[Result]"], None, None]:
    """Yield each task's key and future as it ends. Closing the generator cancels the rest."""
    if executor is None:
        yield from ((key, _done_here(work, task)) for key, task in tasks.items())
        return
    futures: dict[Future[Result], int] = {}
    try:
        for key, task in tasks.items():
            futures[executor.submit(work, task)] = key
        for future in as_completed(futures):
            if future.cancelled() or isinstance(future.exception(), CancelledError):
                raise RuntimeError("the executor dropped a task: its scheduler may have stopped")
            yield futures.pop(future), future
    finally:
        for future in futures:
            future.cancel()


def spread(
    work: Callable[[Any], Result], tasks: Iterable[Any], executor: Executor | None
) -> list[Result]:
    """The results of ``work`` on every task, in order, from the ``executor`` or this process."""
    results = {n: done.result() for n, done in finished(executor, work, dict(enumerate(tasks)))}
    return [results[n] for n in range(len(results))]


def check_workers(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= 1024:
        raise ValueError(f"workers must be from 1 to 1024, got {workers}")


def _done_here(work: Callable[[Any], Result], task: Any) -> "Future[Result]":
    future: Future[Result] = Future()
    try:
        future.set_result(work(task))
    except Exception as error:
        future.set_exception(error)
    return future


def _address_in(file: Path) -> str:
    try:
        return str(json.loads(file.read_bytes())["address"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{file} is not the file of `dask scheduler --scheduler-file`") from None


def _end_with(parent: int) -> None:
    """Make this worker exit when its parent process is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # false where a launcher starts Python, as on Windows
        threading.Thread(target=watch, daemon=True).start()
