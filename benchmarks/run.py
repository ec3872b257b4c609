"""Time every public feature, in Python and as a command, on an input and on one ten times larger.

python benchmarks/run.py [--device cuda] [--no-commands] [--seconds LIMIT] [WORD ...]

Words keep only the features whose names hold one. Each feature has a process of its own, so its
first call pays for all that is lazy. A peer that is not installed is left out, and so is a feature
that lacks a library, a dataset or a compiler. Only the features named "compiled" use compiled code,
which is built before they are timed. On a GPU, only the Python calls that use it are timed.
"""

import argparse
import json
import os
import resource
import shlex
import sys
import tempfile
import time
from pathlib import Path

from features import FEATURES, Unavailable, blocks, data, fluids, molecules, signals  # noqa: F401
from processes import MB, run_process

COLUMNS = "Feature", "Size", "First call", "Later", "MB", "Command", "MB", "Peer"


def seconds(call, device="cpu"):
    """The time of one call, in an empty folder for whatever it writes."""
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        start = time.perf_counter()
        call()
        if device != "cpu":
            sys.modules["torch"].cuda.synchronize()
        elapsed = time.perf_counter() - start
        os.chdir(home)
    return elapsed


def settled(call, first, device="cpu"):
    """The median of as many more calls as fit in a second. A long call is not repeated."""
    times = sorted(seconds(call, device) for _ in range(min(int(1 / first) + (first < 10), 15)))
    return times[len(times) // 2] if times else first


def measure(name, device):
    """In this process: both sizes in Python, and then the peer, whose memory does not count."""
    feature, rows, jobs = FEATURES[name], [], []
    for size in feature.sizes:
        (folder := Path(str(size)).absolute()).mkdir()
        jobs.append(job := feature.prepare(size, folder, device))
        on = device if "torch" in sys.modules else "cpu"
        first = seconds(job.call, on)
        rows.append({"first": first, "later": settled(job.call, first, on), "line": job.command})
        rows[-1]["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MB
    for row, job in zip(rows, jobs, strict=True):
        try:
            row["peer"] = device == "cpu" and job.peer and settled(job.peer, seconds(job.peer))
        except ImportError:
            row["peer"] = None
    return rows


def store_rows(name, device):
    """Write the feature's rows, or else the reason why it cannot run here."""
    try:
        rows = measure(name, device)
    except (ImportError, Unavailable) as error:
        rows = str(error)
    Path("rows.json").write_text(json.dumps(rows))


def process(words, folder, deadline=None):
    """The seconds and the peak MB of Python, given these ``words``."""
    result = run_process([sys.executable, *words], folder, deadline)
    if result.status and result.timed_out:
        raise TimeoutError
    if result.status:
        raise RuntimeError(f"{shlex.join(map(str, words))} failed:\n{result.output[-2000:]}")
    return result.seconds, result.megabytes


def command(line, folder):
    program, *words = shlex.split(line)
    elapsed, memory = process(["-m", program.replace("-", "_"), *words], folder)
    return shown(elapsed), f"{memory:.0f}"


def shown(elapsed):
    return f"{elapsed:.3g} s" if elapsed >= 0.9995 else f"{1e3 * elapsed:.3g} ms"


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def report(name, device, commands, deadline):
    feature = FEATURES[name]
    os.environ["DENSNET_COMPILE"] = os.environ["CDFT_COMPILE"] = str(int("compiled" in name))
    with tempfile.TemporaryDirectory() as scratch:
        process([__file__, "--measure", "--device", device, name], scratch, deadline)
        rows = json.loads(Path(scratch, "rows.json").read_bytes())
        if isinstance(rows, str):
            return show(name, f"skipped: {rows}")
        for size, row in zip(feature.sizes, rows, strict=True):
            line, peer = commands and row["line"], row["peer"]
            show(
                name if row is rows[0] else "",
                f"{size:,} {feature.unit.removesuffix('s') if size == 1 else feature.unit}",
                shown(row["first"]),
                shown(row["later"]) if row["later"] != row["first"] else "",
                f"{row['memory']:.0f}",
                *(command(line, Path(scratch, str(size))) if line else ("", "")),
                f"{feature.peer}: {shown(peer)}, {peer / row['later']:.2g}x" if peer else "",
            )


def start_up():
    """An import counts up to the point where one name can be used."""
    names = "densnet.load", "cdft.solve", "spectra.infrared", "sim_data.label"
    for name in (*names, "gto_basis.Basis", "cace_grid.Features", "torch.ones"):
        package = name.partition(".")[0]
        elapsed, memory = process(["-c", f"import {package}; {name}"], ".")
        has_command = name in names
        helped = command(f"{package.replace('_', '-')} --help", ".") if has_command else ("", "")
        label = f"import {package}" + "; `--help`" * has_command
        show(label, "", shown(elapsed), "", f"{memory:.0f}", *helped, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-commands", action="store_true")
    parser.add_argument("--seconds", type=float, help="stop after this long")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return store_rows(arguments.words[0], arguments.device)
    show(*COLUMNS)
    print("|---" * len(COLUMNS) + "|")
    failures, on_cpu = [], arguments.device == "cpu"
    deadline = arguments.seconds and time.monotonic() + arguments.seconds
    for name in ("import", *FEATURES) if on_cpu else (n for n in FEATURES if FEATURES[n].on_gpu):
        if not any(word in name for word in arguments.words or [""]):
            continue
        try:
            if name == "import":
                start_up()
            else:
                report(name, arguments.device, on_cpu and not arguments.no_commands, deadline)
        except TimeoutError:
            show(name, "skipped: out of time")
        except RuntimeError as error:
            show(name, "failed")
            failures.append(str(error))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
