"""The memory of a long job with a time budget, which outlives the process."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

import numpy as np

from .atomic import PathLike, atomic_path, exclusive

Log = Callable[[str], None]
_TICK = 5.0  # seconds


class Journal:
    """Keeps the time spent, and each decision, so that a resumed job takes the same course."""

    def __init__(self, folder: Path, job: Any, minutes: float, seed: int, log: Log) -> None:
        self.folder, self.budget, self._lock = folder, 60 * minutes, Lock()
        self._seed, self._log, self.report = seed, log, folder / "report.json"
        self._file, self._opened = folder / "journal.json", time.monotonic()
        fresh = {"job": json.loads(json.dumps(job)), "seconds": 0.0, "notes": {}}
        self._state = json.loads(self._file.read_bytes()) if self._file.exists() else fresh
        if self._state["job"] != fresh["job"]:
            raise FileExistsError(
                f"{folder} holds a job with other input or settings: choose another folder"
            )
        self._before = self._state["seconds"]

    @property
    def spent(self) -> float:
        """Seconds, over all runs."""
        return float(self._before + time.monotonic() - self._opened)

    @property
    def left(self) -> float:
        return self.budget - self.spent

    def once(self, name: str, work: Callable[[], Any]) -> Any:
        """What ``work`` returned, as JSON, the first time that ``name`` was asked for."""
        if name not in self._state["notes"]:
            result = json.loads(json.dumps(work()))
            with self._lock:
                self._state["notes"][name] = result
            self.store()
        return self._state["notes"][name]

    def clock(self, name: str, seconds: float, least: float = 0.0) -> Callable[[], float]:
        """The share that is used of ``seconds``, or of ``least``, since ``name`` first came up."""
        start, length = self.once(name, lambda: [self.spent, max(seconds, least, 1e-3)])
        return lambda: (self.spent - start) / length

    def batches(self, name: str, seconds: float, first: int) -> Iterator[tuple[int, int]]:
        """The index and size of each batch of like tasks: ``first``, then what the time allows."""
        clock, done, count = self.clock(name, seconds), 0, first
        for index in itertools.count():
            yield index, count
            done += count
            affordable = min(int(0.9 * done * (1 / max(clock(), 1e-9) - 1)), 4 * done)
            count = self.once(f"{name} {index + 1}", partial(int, affordable))
            if count < max(1, done // 16):
                return

    def seed(self, name: str) -> int:
        """The seed of one part of the job."""
        return int(np.random.default_rng([self._seed, *name.encode()]).integers(2**30))

    def say(self, text: str) -> None:
        self._log(f"{self.spent / 60:5.1f} min  {text}")

    def close(self, results: dict[str, Any]) -> None:
        """Write the ``report``, which marks the job as done."""
        with atomic_path(self.report) as draft:
            text = json.dumps(results | {"minutes": self.spent / 60}, indent=1)
            draft.write_text(text + "\n", encoding="utf-8")

    def store(self) -> None:
        with self._lock, atomic_path(self._file, overwrite=True) as draft:
            draft.write_text(json.dumps(self._state | {"seconds": self.spent}), encoding="utf-8")


@contextmanager
def open_journal(
    folder: PathLike, job: Any, minutes: float, seed: int = 0, log: Log = lambda _: None
) -> Iterator[Journal]:
    """Claim ``folder`` for the job that the JSON ``job`` identifies. It may be a resumed one."""
    if not 0 < minutes < math.inf:
        raise ValueError(f"the time budget must be positive and finite, got {minutes} minutes")
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, got {seed}")
    folder, done = Path(folder), Event()
    if any(folder.glob("[!.]*")) and not (folder / "journal.json").exists():
        raise FileExistsError(f"{folder} already holds other files: choose another folder")
    with exclusive(folder / ".job"):
        journal = Journal(folder, [job, float(minutes), seed], minutes, seed, log)
        journal.store()

        def tick() -> None:
            while not done.wait(_TICK):
                with suppress(OSError):  # the job itself will report a full disk
                    journal.store()

        clock = Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield journal
        finally:
            done.set()
            clock.join()
            journal.store()
