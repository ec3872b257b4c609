"""Runs commands in forks of itself, which spares each the imports, and makes things go wrong.

It reads a JSON list of requests from each line, runs them at the same time, and prints a JSON list
of how they ended. A fault comes at the n-th change to a file in the request's folder.
"""

import importlib
import io
import json
import os
import pkgutil
import resource
import signal
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import sim_data
import sim_data.jobs.shards

CHANGES = "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"
HEAVY = (
    "densnet.cli.commands densnet.learning.job cdft.cli.confined cdft.training.learning e3nn.o3 "
)
HEAVY += "sim_data.labels.kohn_sham spectra.output.plots ase.io ase.md.langevin"


def strike(fault, room):
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # as if the disk were full from here


def run(command, folder, fault=None, moment=0, room=0, memory=None, patches=None):
    os.chdir(folder)
    for name, value in ({"sim_data.jobs.checkpoints:_LATEST": 0.3} | (patches or {})).items():
        module, attribute = name.split(":")
        setattr(importlib.import_module(module), attribute, value)
    if memory:
        cap = psutil.Process().memory_info().data + memory
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    if fault == "kill while writing":  # Python ignores this signal, which a write too long brings
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    changes = []

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and str(Path(str(arguments[0])).absolute()).startswith(
            folder
        ):
            changes.append(event)
            if fault and len(changes) == moment:
                strike(fault, room)

    sys.addaudithook(watch)
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    program, *words = command.split()
    try:
        status = pkgutil.resolve_name(f"{program.replace('-', '_')}.cli:main")(words)
    except BaseException:
        status = traceback.print_exc()
    return {"status": status, "errors": sys.stderr.getvalue()[-3000:], "changes": len(changes)}


def start(request):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, json.dumps(run(**request)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    return child, reading


def wait(child, reading):
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else {"status": "killed", "errors": ""}


if __name__ == "__main__":
    for name in HEAVY.split():
        importlib.import_module(name)
    sim_data.sample_field(sim_data.random_systems(1, symmetry="planar", temperatures=[2])[0], 1000)
    sim_data.process_pool = sim_data.jobs.shards.process_pool = lambda *_: ThreadPoolExecutor(1)
    for line in sys.stdin:
        children = list(map(start, json.loads(line)))
        print(json.dumps([wait(*child) for child in children]), flush=True)
