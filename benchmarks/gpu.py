"""Check a GPU within 8 minutes: the CUDA tests, the headline timings, then every feature's.

python benchmarks/gpu.py [tests] [headlines] [features] [-o gpu-report.md] [--minutes 8]

It needs no network, and the packages need only be importable. What lacks a library or a dataset is
skipped, a row that fails does not stop the others, and the report says which did. With
--device cpu the headlines run at a small size, which checks this script.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from processes import run_process

HERE = Path(__file__).resolve().parent
# The share of the time by which each part must have ended.
PARTS = {"tests": 0.35, "headlines": 0.7, "features": 0.98}
HEADLINES = "dynamics", "solving", "sampling"


class Report:
    """A Markdown file that is whole after every addition, so that a kill loses no result."""

    def __init__(self, path):
        self.path, self.failed = path, False
        path.touch(exist_ok=False)

    def add(self, text):
        print(text, flush=True)
        with self.path.open("a", encoding="utf-8") as file:
            print(text, file=file)

    def run(self, words, deadline):
        """Add what Python prints when given these ``words``."""
        result = run_process([sys.executable, "-u", *words], HERE.parent, deadline)
        self.add(result.output.rstrip())
        if result.status:
            self.failed = True
            self.add(f"**{'Out of time' if result.timed_out else 'Failed'}:** {words[-1]}")


def run_part(part, report, device, deadline):
    if part == "tests":
        workers = str(min(8, os.cpu_count()))
        options = "-q", "-rfEs", "--tb=short", "-n", workers, "--maxprocesses", workers
        report.add("```")
        report.run(["-m", "pytest", *options, "-k", device.partition(":")[0]], deadline)
        report.add("```")
    elif part == "headlines":
        for done, name in enumerate(HEADLINES):  # a slow row leaves each later one half a share
            spared = (deadline - time.monotonic()) * (len(HEADLINES) - done - 1) / 6
            report.run([HERE / "headlines.py", device, name], deadline - spared)
    else:
        seconds = str(deadline - time.monotonic() - 3)
        report.run([HERE / "run.py", "--seconds", seconds, "--device", device], deadline)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--minutes", type=float, default=8.0)
    parser.add_argument("--device", default="cuda")
    arguments, start = parser.parse_args(), time.monotonic()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    words = [sys.executable, HERE / "headlines.py", arguments.device, "machine"]
    machine = run_process(words, HERE.parent, start + 60)
    if machine.status:
        sys.exit(machine.output.strip() or "error: torch did not start within a minute")
    try:
        report = Report(arguments.output)
    except OSError as error:
        sys.exit(f"error: {error}. Name a new file with -o")
    report.add(f"# {machine.output.strip()}")
    chosen = [part for part in PARTS if part in arguments.parts]
    for part in chosen:
        share = PARTS["features" if part == chosen[-1] else part]
        report.add(f"\n## {part.title()}\n")
        run_part(part, report, arguments.device, start + 60 * arguments.minutes * share)
    report.add(f"\nThis took {time.monotonic() - start:.0f} s.")
    sys.exit(report.failed)


if __name__ == "__main__":
    main()
