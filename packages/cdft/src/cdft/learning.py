"""From a pair potential to a tested functional, within a time budget."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sim_data
from sim_data.atomic import PathLike, is_finished
from sim_data.journal import Journal, Log, open_journal
from sim_data.tensors.devices import Device, checked_device

from .functionals.base import Functional
from .functionals.on_grid import CORES
from .functionals.pair_terms import TEMPERATURES
from .storage import load
from .training.examples import read_fields
from .training.fit import Recipe, train
from .training.validation import validate

# For each kind of run: its share of the budget, its MD steps, and the fewest that make sense.
_TRAINING = {"planar": (0.25, 6000, 12), "axial": (0.1, 8000, 2), "cubic": (0.14, 8000, 2)}
_STATES = 0.11, 6000, 32
_TESTS = {"planar": (0.12, 30_000, 2), "axial": (0.09, 30_000, 1), "cubic": (0.12, 30_000, 1)}
_LEAST_TRAINING = 30.0  # seconds
_RESERVE = 0.04  # for the validation


def learn(
    fluid: sim_data.Fluid | str | Sequence[str],
    output: PathLike,
    temperatures: tuple[float, float],
    minutes: float = 30.0,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    device: Device = "cpu",
    log: Log = lambda _: None,
) -> Functional:
    """Simulate ``fluid`` between two ``temperatures``, train a functional, and test it.

    The folder ``output`` gets the ``model``, its ``train`` and ``test`` data, and ``report.json``.
    The same call after an interruption goes on with the time that is left. Simulations run on the
    ``executor``, or else in ``workers`` processes.
    """
    fluid = fluid if isinstance(fluid, sim_data.Fluid) else sim_data.read_fluid(fluid)
    (low, high), folder, device = temperatures, Path(output), checked_device(device)
    if not TEMPERATURES[0] <= low <= high <= TEMPERATURES[1]:
        raise ValueError(
            f"temperatures must rise within {TEMPERATURES[0]} to {TEMPERATURES[1]}, in units of "
            f"about the well's depth, got {low} to {high}"
        )
    job = ["cdft", fluid.to_json(), float(low), float(high)]
    with open_journal(folder, job, minutes, seed, log) as journal:
        write = partial(_write, journal, fluid, np.geomspace(low, high, 16).tolist())
        with nullcontext(executor) if executor else sim_data.process_pool(workers) as pool:
            if fluid.species == 1:
                write(pool, "train", "states", *_STATES)
            for kind, (share, *rest) in _TRAINING.items():
                write(pool, "train", kind, share * (1 if fluid.species == 1 else 1.2), *rest)
        # Training keeps one core busy, so the others make the test fields meanwhile.
        others = max(1, (workers or os.cpu_count() or 1) - 1)
        with (
            ThreadPoolExecutor(1) as thread,
            nullcontext(executor) if executor else sim_data.process_pool(others) as pool,
        ):
            tests = [thread.submit(write, pool, "test", k, *plan) for k, plan in _TESTS.items()]
            seconds = journal.left - _RESERVE * journal.budget
            clock = journal.clock("training", seconds, _LEAST_TRAINING)
            if not is_finished(folder / "model"):
                journal.say("training")
                recipe = Recipe(steps=50_000, learning_rate=0.005, seed=seed)
                with CORES.confined():
                    options: dict[str, Any] = {"init": "ljts", "device": device, "clock": clock}
                    train(folder / "train", folder / "model", recipe, **options)
            for test in tests:
                test.result()
        model = load(folder / "model", device=device)
        if not journal.report.exists():
            report = validate(model, read_fields(folder / "test"))
            journal.close(report | {"training": model.provenance})
    return model


def _write(
    journal: Journal,
    fluid: sim_data.Fluid,
    temperatures: list[float],
    pool: Executor,
    part: str,
    kind: str,
    share: float,
    steps: int,
    fewest: int,
) -> None:
    """Shards of one kind, until its ``share`` of the time is used."""
    name = f"{part}/{kind}"
    for index, count in journal.batches(name, share * journal.budget, fewest):
        if is_finished(path := journal.folder / f"{name}-{index}.zarr"):
            continue
        own = journal.seed(f"{name}-{index}")
        options: dict[str, Any] = {"seed": own, "temperatures": temperatures, "fluid": fluid}
        try:
            if kind == "states":
                systems = sim_data.random_states(count, **options)
                shard = sim_data.write_states(path, systems, steps, seed=own, executor=pool)
            else:
                systems = sim_data.random_systems(count, symmetry=kind, **options)
                shard = sim_data.write_fields(path, systems, steps, seed=own, executor=pool)
        except sim_data.SampleRejected:
            if count > 10:  # a few may all freeze or drift by chance
                raise
        else:
            journal.say(f"{name}: {shard.sizes['sample']} of {count} runs")
