"""Running one program of a benchmark, with its time and memory."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from typing import NamedTuple

MB = 2**20 if sys.platform == "darwin" else 2**10  # in the unit of ru_maxrss


class Finished(NamedTuple):
    status: int
    output: str
    seconds: float
    megabytes: float
    timed_out: bool


def run_process(words, folder, deadline=None):
    """Run a program. At the ``deadline``, by `time.monotonic`, it and its workers are killed."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        group = 0 if deadline else None  # without a deadline of its own, it ends with the caller
        child = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log, process_group=group)
        alarm = threading.Timer((deadline or start) - start, os.killpg, [child.pid, signal.SIGKILL])
        if deadline:
            alarm.start()
        try:
            _, child.returncode, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            if deadline:
                os.killpg(child.pid, signal.SIGINT)
            raise
        finally:
            alarm.cancel()
        end = time.monotonic()
        log.seek(0)
        late = bool(deadline) and end >= deadline
        return Finished(child.returncode, log.read(), end - start, usage.ru_maxrss / MB, late)
