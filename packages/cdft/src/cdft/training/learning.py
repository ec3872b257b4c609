"""From a pair potential to a tested functional, within a time budget."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import sim_data
from sim_data.compute import Device, checked_device
from sim_data.jobs import Journal, Log, open_journal
from sim_data.storage import PathLike, beside, is_finished

from ..acceleration.threaded import CORES
from ..functionals.base import Functional
from ..functionals.pair_terms import WIDE
from ..io.storage import load
from .examples import read_fields
from .fit import Recipe, train
from .uniform import States
from .validation import validate

# For each kind of run: its share of the budget, its MD steps, and the minimum number of runs.
_TRAINING = {"planar": (0.25, 6000, 12), "axial": (0.1, 8000, 2), "cubic": (0.14, 8000, 2)}
_STATES = 0.11, 6000, 32
_MOST_EXTRA_BATCHES = 8  # of states, when too few are dense for the equation of state
_TESTS = {"planar": (0.12, 30_000, 2), "axial": (0.09, 30_000, 1), "cubic": (0.12, 30_000, 1)}
TEMPERATURES = WIDE.temperatures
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

    The folder ``output`` receives the ``model``, its ``train`` and ``test`` data, and
    ``report.json``. After an interruption, the same call continues with the time that is left.
    Given a larger total of ``minutes``, a finished job simulates more data and continues training
    its model. Simulations run on the ``executor``, or else in ``workers`` processes.
    """
    fluid = fluid if isinstance(fluid, sim_data.Fluid) else sim_data.read_fluid(fluid)
    (low, high), folder, device = temperatures, Path(output), checked_device(device)
    if not TEMPERATURES[0] <= low <= high <= TEMPERATURES[1]:
        raise ValueError(
            f"temperatures must rise within {TEMPERATURES[0]} to {TEMPERATURES[1]}, in units of "
            f"about the well's depth, got {low} to {high}"
        )
    inputs = {"pair potentials": fluid, "temperatures": [float(low), float(high)]}
    with open_journal(folder, inputs, minutes, seed, log) as journal:
        if not journal.finished:
            journal.check_results(["model"])
            ladder = np.geomspace(low, high, 16).tolist()
            _Job(journal, fluid, ladder, seed, workers, executor, device).run()
    return load(folder / "model", device=device)


@dataclass
class _Job:
    """A job that runs in legs: the first call, and each later one with a larger budget.

    Each leg simulates and then trains.
    """

    journal: Journal
    fluid: sim_data.Fluid
    temperatures: list[float]
    seed: int
    workers: int | None
    executor: Executor | None
    device: torch.device

    def run(self) -> None:
        journal = self.journal
        start: PathLike = "ljts"
        for leg in range(journal.leg + 1):
            seconds = journal.once(f"seconds {leg}", partial(self._time_left, leg))
            self._simulate(leg, seconds)
            model = self._model(leg)
            # An earlier leg that had not begun to train gives its training time to the latest leg.
            if leg == journal.leg or model.exists() or beside(model, "checkpoint").exists():
                self._train(leg, seconds, start)
                start = model
        self._close()

    def _time_left(self, leg: int) -> float:
        return max(self.journal.budget_of(leg) - self.journal.spent, 0)

    def _model(self, leg: int) -> Path:
        return self.journal.folder / "rounds" / str(leg)

    def _pool(self, workers: int | None) -> AbstractContextManager[Executor]:
        return nullcontext(self.executor) if self.executor else sim_data.process_pool(workers)

    def _simulate(self, leg: int, seconds: float) -> None:
        pure = self.fluid.species == 1
        plans = {"states": _STATES} | _TRAINING if pure else _TRAINING
        with self._pool(self.workers) as pool:
            for kind, (share, *plan) in plans.items():
                name = f"train/{kind}-{leg}" if leg else f"train/{kind}"
                self._write(pool, name, kind, share * seconds * (1 if pure else 1.2), *plan)
            for extra in range(_MOST_EXTRA_BATCHES if pure else 0):
                if self._has_enough_states():
                    break
                self._write(pool, f"train/states-extra-{extra}", "states", 0, *_STATES[1:])

    def _has_enough_states(self) -> bool:
        states = States.read(self.journal.folder / "train", self.fluid)
        # Training rounds its range of temperatures outwards, by up to 0.025.
        ends = self.temperatures[0] - 0.025, self.temperatures[-1] + 0.025
        return states is not None and states.covers(ends)

    def _train(self, leg: int, seconds: float, start: PathLike) -> None:
        """Train one leg. The first to do so also simulates the test fields, on the spare cores."""
        journal, others = self.journal, max(1, (self.workers or os.cpu_count() or 1) - 1)
        with ThreadPoolExecutor(1) as thread, self._pool(others) as pool:
            tests = [
                thread.submit(self._write, pool, f"test/{kind}", kind, share * seconds, *plan)
                for kind, (share, *plan) in _TESTS.items()
            ]
            if not is_finished(self._model(leg)):
                left = self._time_left(leg) - _RESERVE * seconds
                clock = journal.clock(f"training {leg}", left, _LEAST_TRAINING)
                journal.say("training")
                recipe = Recipe(steps=50_000, learning_rate=0.003, seed=self.seed + leg)
                with CORES.confined():
                    options: dict[str, Any] = {"init": start, "device": self.device, "clock": clock}
                    train(journal.folder / "train", self._model(leg), recipe, **options)
            for test in tests:
                test.result()

    def _close(self) -> None:
        """Test the new model. Keep an earlier one instead if it is better on the same fields."""
        journal = self.journal
        model = load(self._model(journal.leg), device=self.device)
        report = validate(model, read_fields(journal.folder / "test"))
        leg, report = journal.leg, report | {"training": model.provenance}
        if earlier := journal.earlier_result:
            _, old = earlier
            if old["fields"] >= report["fields"] and old["rmse_mean"] < report["rmse_mean"]:
                journal.say(f"the earlier model is kept: the new RMSE is {report['rmse_mean']:.3g}")
                leg, report = earlier
        with journal.closing(report, [leg, report]) as draft:
            shutil.copytree(self._model(leg), draft / "model")

    def _write(
        self, pool: Executor, name: str, kind: str, seconds: float, steps: int, fewest: int
    ) -> None:
        """Write shards of one kind, until these ``seconds`` are used up."""
        journal = self.journal
        for index, count in journal.batches(name, seconds, fewest):
            if is_finished(path := journal.folder / f"{name}-{index}.zarr"):
                continue
            own = journal.seed(f"{name}-{index}")
            options: dict[str, Any] = {"temperatures": self.temperatures, "fluid": self.fluid}
            try:
                if kind == "states":
                    systems = sim_data.random_states(count, seed=own, **options)
                    shard = sim_data.write_states(path, systems, steps, seed=own, executor=pool)
                else:
                    systems = sim_data.random_systems(count, symmetry=kind, seed=own, **options)
                    shard = sim_data.write_fields(path, systems, steps, seed=own, executor=pool)
            except sim_data.SampleRejected as reason:
                if index == 0 and count > 10:  # a few may all freeze or drift by chance
                    raise
                journal.say(f"{name}: none of {count} runs was kept ({reason})")
            else:
                journal.say(f"{name}: {shard.sizes['sample']} of {count} runs")
