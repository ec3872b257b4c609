"""The journal of a long job with a time budget, from which the job can be resumed."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

import numpy as np

from ..storage.atomic import PathLike, atomic_path, destination, exclusive
from ..storage.results import check_results, write_results
from .identity import fingerprint

Log = Callable[[str], None]
_JOURNAL = "journal.json"
_TICK = 5.0  # seconds between updates of the stored time


class Journal:
    """Records the time spent and each decision, so that a resumed job takes the same course.

    The budget and the target error are not part of a job's identity. A call with more minutes or a
    lower target than the last one extends the job, even after it has finished. The first call and
    each extension are the job's "legs". If earlier legs overran their budget, that time is not
    deducted from the new leg.
    """

    def __init__(
        self,
        folder: Path,
        inputs: Mapping[str, Any],
        minutes: float,
        target: float,
        seed: int,
        log: Log,
    ) -> None:
        self.folder, self._asked, self._lock = folder, 60 * minutes, Lock()
        self._seed, self._log, self.report = seed, log, folder / "report.json"
        self._file, self._opened = folder / _JOURNAL, time.monotonic()
        digests = {name: fingerprint(value) for name, value in {**inputs, "seed": seed}.items()}
        self._state = _read_state(self._file, digests)
        self._before, legs = self._state["seconds"], self._state["legs"]
        if not legs or self._asked > legs[-1]["asked"] or target < legs[-1]["target"]:
            overrun = max(self._before - legs[-1]["asked"], 0) if legs else 0
            times = {"asked": self._asked, "start": self._before, "overrun": overrun}
            legs.append(times | {"target": target, "closed": False})
        self.budget = self.budget_of(self.leg)

    @property
    def leg(self) -> int:
        """The index of the current leg, which is how often the job has been extended."""
        return len(self._state["legs"]) - 1

    def budget_of(self, leg: int) -> float:
        """The seconds, from the start of the job, by which a ``leg`` should end."""
        times = self._state["legs"][leg]
        return float(min(times["asked"], self._asked) + times["overrun"])

    def seconds_of(self, leg: int) -> float:
        """How long a ``leg`` may take."""
        return float(max(self.budget_of(leg) - self._state["legs"][leg]["start"], 0))

    @property
    def finished(self) -> bool:
        """Whether this leg has written its model and report, and they are still there."""
        present = self.report.exists() and (self.folder / "model").exists()
        return bool(self._state["legs"][-1]["closed"]) and present

    @property
    def earlier_result(self) -> Any:
        """The note that the latest finished leg before this one left, or None."""
        closed = [leg for leg in self._state["legs"][:-1] if leg["closed"]]
        return closed[-1]["result"] if closed else None

    @property
    def spent(self) -> float:
        """The seconds spent on the job, over all runs."""
        return float(self._before + time.monotonic() - self._opened)

    @property
    def left(self) -> float:
        return self.budget - self.spent

    def once(self, name: str, work: Callable[[], Any]) -> Any:
        """Call ``work`` the first time that ``name`` is asked for, and store its result as JSON."""
        if name not in self._state["notes"]:
            result = json.loads(json.dumps(work()))
            with self._lock:
                self._state["notes"][name] = result
            self.store()
        return self._state["notes"][name]

    def clock(self, name: str, seconds: float, least: float = 0.0) -> Callable[[], float]:
        """A function that gives the fraction of max(``seconds``, ``least``) used so far.

        The clock starts the first time that ``name`` is asked for, and continues in a resumed job.
        """
        start, length = self.once(name, lambda: [self.spent, max(seconds, least, 1e-3)])
        return lambda: (self.spent - start) / length

    def batches(self, name: str, seconds: float, first: int) -> Iterator[tuple[int, int]]:
        """Yield each batch's index and size: ``first`` tasks, then as many as the time allows."""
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

    def check_results(self, names: Iterable[str]) -> None:
        """Raise if results with these ``names``, or the report, would replace a user's files."""
        check_results(self.folder, [*names, self.report.name], overwrite=True, kind="learn")

    def results(self) -> AbstractContextManager[Path]:
        """A scratch folder whose contents replace the job's earlier results."""
        return write_results(self.folder, overwrite=True, kind="learn")

    @contextmanager
    def closing(self, report: Mapping[str, Any], result: Any) -> Iterator[Path]:
        """Yield a folder for this leg's results. They and the ``report`` replace earlier ones.

        ``result`` is a note in JSON, which a later leg finds as `earlier_result`.
        """
        with self.results() as draft:
            yield draft
            text = json.dumps({**report, "minutes": self.spent / 60}, indent=1)
            (draft / self.report.name).write_text(text + "\n", encoding="utf-8")
        with self._lock:
            self._state["legs"][-1] |= {"closed": True, "result": result}
        self.store()

    def store(self) -> None:
        with self._lock, atomic_path(self._file, overwrite=True) as draft:
            draft.write_text(json.dumps(self._state | {"seconds": self.spent}), encoding="utf-8")


def _read_state(file: Path, digests: dict[str, str]) -> dict[str, Any]:
    if not file.exists():
        return {"inputs": digests, "legs": [], "seconds": 0.0, "notes": {}}
    try:
        state = dict(json.loads(file.read_bytes()))
        changed = [name for name in digests if state["inputs"].get(name) != digests[name]]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise FileExistsError(
            f"{file} is damaged, or was not written by this version of the program, so the job "
            "cannot go on from it: choose another folder"
        ) from None
    if changed:
        raise FileExistsError(
            f"{file.parent} holds a job with other input ({', '.join(changed)}): "
            "repeat that job's settings to go on with it, or choose another folder"
        )
    return state


@contextmanager
def open_journal(
    folder: PathLike,
    inputs: Mapping[str, Any],
    minutes: float,
    seed: int = 0,
    log: Log = lambda _: None,
    target: float = 0.0,
) -> Iterator[Journal]:
    """Claim ``folder`` for the job with these named ``inputs``. The job may be new or resumed."""
    if not 0 < minutes < math.inf:
        raise ValueError(f"the time budget must be positive and finite, got {minutes} minutes")
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, got {seed}")
    folder, done = Path(folder), Event()
    if folder.is_symlink():
        destination(folder).mkdir(exist_ok=True)
    if any(folder.glob("[!.]*")) and not (folder / _JOURNAL).exists():
        raise FileExistsError(f"{folder} already holds other files: choose another folder")
    with exclusive(folder / _JOURNAL):
        journal = Journal(folder, inputs, float(minutes), float(target), seed, log)
        if journal.finished:
            log(f"The job in {folder} is finished. A larger time budget makes it go on.")
            yield journal
            return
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
            if [path.name for path in folder.glob("[!.]*")] == [_JOURNAL]:
                (folder / _JOURNAL).unlink()  # nothing was made, so a corrected job may start here
            else:
                journal.store()
