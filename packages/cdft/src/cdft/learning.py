"""From a pair potential to a tested functional, within a time budget."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sim_data
from sim_data.atomic import PathLike
from sim_data.journal import Journal

from .functionals.base import CORES, Functional
from .functionals.pair_terms import TEMPERATURES
from .storage import Device, checked_device, load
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
    device: Device = "cpu",
    log: Callable[[str], None] = lambda _: None,
) -> Functional:
    """Simulate ``fluid`` between two ``temperatures``, train a functional, and test it.

    The folder ``output`` gets the ``model``, its ``train`` and ``test`` data, and ``report.json``.
    The same call after an interruption goes on with the time that is left.
    """
    fluid = fluid if isinstance(fluid, sim_data.Fluid) else sim_data.read_fluid(fluid)
    (low, high), folder, device = temperatures, Path(output), checked_device(device)
    if not TEMPERATURES[0] <= low <= high <= TEMPERATURES[1]:
        raise ValueError(
            f"temperatures must rise within {TEMPERATURES[0]} to {TEMPERATURES[1]}, in units of "
            f"about the well's depth, got {low} to {high}"
        )
    sim_data.random_systems(1, seed=seed, fluid=fluid)  # refuses a bad seed before any file exists
    job = ["cdft", fluid.to_json(), float(low), float(high), float(minutes), seed]
    with sim_data.open_journal(folder, job, minutes) as journal:
        write = partial(_write, journal, fluid, np.geomspace(low, high, 16).tolist(), seed, log)
        with sim_data.process_pool(workers) as pool:
            if fluid.species == 1:
                write(pool, "train", "states", *_STATES)
            for kind, (share, *rest) in _TRAINING.items():
                write(pool, "train", kind, share * (1 if fluid.species == 1 else 1.2), *rest)

        # Training keeps one core busy, so the others make the test fields meanwhile.
        others = max(1, (workers or os.cpu_count() or 1) - 1)
        with ThreadPoolExecutor(1) as thread, sim_data.process_pool(others) as pool:
            tests = [thread.submit(write, pool, "test", k, *plan) for k, plan in _TESTS.items()]
            clock = journal.clock(
                "training", journal.left - _RESERVE * journal.budget, _LEAST_TRAINING
            )
            if not (folder / "model").exists():
                log(f"{journal.spent / 60:5.1f} min  training")
                recipe = Recipe(steps=50_000, learning_rate=0.005, seed=seed)
                with CORES.confined():
                    options: dict[str, Any] = {"init": "ljts", "device": device, "clock": clock}
                    train(folder / "train", folder / "model", recipe, **options)
            for test in tests:
                test.result()

        model = load(folder / "model", device=device)
        if not (folder / "report.json").exists():
            report = validate(model, read_fields(folder / "test"))
            report |= {"training": model.provenance, "minutes": journal.spent / 60}
            with sim_data.atomic_path(folder / "report.json") as draft:
                draft.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return model


def _write(
    journal: Journal, fluid: sim_data.Fluid, temperatures: list[float], seed: int,
    log: Callable[[str], None],
    pool: Executor, part: str, kind: str, share: float, steps: int, fewest: int,
) -> None:  # fmt: skip
    """Shards of one kind, until its ``share`` of the time is used."""
    name = f"{part}/{kind}"
    for index, count in journal.batches(name, share * journal.budget, fewest):
        if (path := journal.folder / f"{name}-{index}.zarr").exists():
            continue
        own = int(np.random.default_rng([seed, index, *name.encode()]).integers(2**31))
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
            log(f"{journal.spent / 60:5.1f} min  {name}: {shard.sizes['sample']} of {count} runs")
