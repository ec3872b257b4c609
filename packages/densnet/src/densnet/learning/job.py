"""The active-learning rounds of `learn`, and the results that it writes."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ase
import numpy as np
import torch

import sim_data
import spectra
from sim_data.compute import Device, checked_device
from sim_data.jobs import Journal, Log, open_journal
from sim_data.storage import PathLike, is_finished

from ..md.run import simulate
from ..md.stability import UnstableRunError
from ..model.domain import ExtrapolationError
from ..model.shipped import load, nearest_model
from ..model.trained import Model
from ..properties.guess import starts
from ..properties.spectrum_files import NAMES, write_spectrum_files
from ..training.evaluation import score
from ..training.labels import Labels
from ..training.recipe import Recipe
from ..training.stages import train
from .exploration import explore, least_sure
from .frequencies import displaced_frames, frequency_pairs
from .molecule import given_geometries, starting_conformers

_FIRST_ROUND = 0.1  # the fraction of the time budget for the first round
_GROWTH = 1.6  # each round is this many times as long as the one before
_CLOSING = 0.14  # the fraction of the time budget for the final test and the spectrum
_CLOSING_SECONDS = 150.0  # the least time for the final test and the spectrum
_LABELLING = 0.4  # the fraction of a round that is spent on DFT
_FEWEST = 6  # the fewest new labels in a round
_HELD_OUT = 8  # the number of labels for validation, and again for the test
_CANDIDATES = 4  # MD frames to choose from, for each label
_HOTTER = 200.0  # K; training frames are sampled this far above the intended temperature
_TARGET_AFE = 1e-3
_RESULTS = "model", "run.zarr", *NAMES
_SPECTRUM: dict[str, Any] = {"steps": 2000, "warm_up": 500}


def learn(
    molecule: str | PathLike | ase.Atoms,
    output: PathLike,
    minutes: float = 30.0,
    *,
    method: sim_data.Method | None = None,
    temperature: float = 300.0,
    target: float = 0.12,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    device: Device = "cpu",
    log: Log = lambda _: None,
) -> Model:
    """Label, train and test a model of a ``molecule``: a SMILES string, a file or atoms.

    Learning stops when the time is used up, or when on held-out frames the forces' mean absolute
    error (MAE) is below ``target`` kcal/mol/A and the density's absolute fractional error (AFE) is
    below 1e-3. The folder ``output`` receives the ``model``, its ``data``, ``report.json`` and the
    spectrum at ``temperature`` K.

    The same call resumes an interrupted job. With more ``minutes`` in total, or a lower ``target``,
    a finished job continues to learn. The reference DFT calculations ("labels") run on the
    ``executor``, or else in ``workers`` processes.
    """
    frames, method, folder = given_geometries(molecule), method or sim_data.Method(), Path(output)
    atoms = frames[-1]
    if not 10 <= temperature <= 800:
        raise ValueError(f"the temperature must be from 10 to 800 K, got {temperature:g}")
    if not 0 <= target < np.inf:
        raise ValueError(f"the target must be 0 or more kcal/mol/A, got {target:g}")
    sim_data.check_method(method, atoms.numbers.tolist())
    conformers, device = starting_conformers(frames, seed), checked_device(device)
    positions = np.round([each.positions for each in frames], 4) + 0.0  # which makes -0.0 into 0.0
    inputs = {
        "molecule": [atoms.numbers, positions, atoms.get_masses()],
        "level of theory": method,
        "temperature": float(temperature),
    }
    with open_journal(folder, inputs, minutes, seed, log, target) as journal:
        if not journal.finished:
            journal.check_results(_RESULTS)
            log(f"{atoms.get_chemical_formula()}: {len(conformers)} conformers")
            with nullcontext(executor) if executor else sim_data.process_pool(workers) as pool:
                job = _Job(journal, pool, conformers, method, temperature, seed, device)
                job.close(job.rounds(target))
    return load(folder / "model", device=device)


@dataclass
class _Job:
    journal: Journal
    pool: Executor
    conformers: list[ase.Atoms]
    method: sim_data.Method
    temperature: float
    seed: int
    device: torch.device
    models: list[Model] = field(default_factory=list)

    def rounds(self, target: float) -> bool:
        """Run rounds of growing length, and return whether the target was reached.

        Rounds from earlier calls are loaded and not repeated. Only a round of the current leg (see
        `Journal`) can end the loop.
        """
        for number in count():
            leg, seconds, last = self.journal.once(f"plan {number}", partial(self._plan, number))
            errors = self._round(number, seconds).card["validation"]
            self.journal.say(
                f"force MAE {errors['force_mae']:.3f} kcal/mol/A, AFE {errors['afe']:.1e}"
            )
            reached = number > 0 and errors["force_mae"] < target and errors["afe"] < _TARGET_AFE
            if leg == self.journal.leg and (reached or last):
                break
        return reached

    def _plan(self, number: int) -> tuple[int, float, bool]:
        """The leg that a new round belongs to, its seconds, and whether it uses up the budget."""
        journal = self.journal
        allowed = journal.seconds_of(journal.leg)
        closing = max(_CLOSING * allowed, min(_CLOSING_SECONDS, allowed / 2))
        length, left = _FIRST_ROUND * _GROWTH**number * journal.budget, journal.left - closing
        last = number > 0 and left < 2 * length
        return journal.leg, left if last else length, last

    def close(self, reached: bool) -> None:
        """Test the model on frames that did not influence it, and compute the spectrum."""
        journal, number = self.journal, self._best_round()
        folder, rounds = journal.folder, journal.folder / "rounds"
        model = load(rounds / str(number), device=self.device)
        model.name = model.name.removesuffix(f"/rounds/{number}")  # as users will name it
        if self.conformers[0].has("masses"):
            model.card["example"]["masses"] = self.conformers[0].get_masses().tolist()
        if journal.earlier_result is None:  # the model is of use even if its MD fails
            with journal.results() as draft:
                model.save(draft / "model")
        self._label("test/md", self._held_out_frames)
        errors = score(self.models[number], Labels.read(folder / "data" / "test"))
        frequencies = self._frequencies(number)
        journal.say("the spectrum")
        atoms = self.conformers[0]
        replicas = journal.once(
            f"replicas {number}", lambda: int(np.clip(2 * journal.left / len(atoms), 4, 16))
        )
        try:
            run = simulate(
                model,
                self._covered_conformers(model)[:replicas],
                self.temperature,
                replicas=replicas,
                seed=self.seed,
                **_SPECTRUM,
                output=rounds / f"run-{number}.zarr",
            )
        except (UnstableRunError, ExtrapolationError) as error:
            raise RuntimeError(
                f"the model in {rounds / str(number)} is not yet stable in MD at "
                f"{self.temperature:g} K (force MAE {errors['force_mae']:.2f} kcal/mol/A): "
                "repeat the command with more --minutes to go on"
            ) from error
        run = run.isel(replica=run.stopped.values < 0)
        spread = float(run.total_energy.std("time").max()) / len(atoms)
        report = {
            "molecule": atoms.get_chemical_formula(),
            "theory": model.card["theory"],
            "temperature": self.temperature,
            "stopped_by": "target" if reached else "budget",
            "rounds": len(self.models),
            "training_labels": sum(model.card["formulas"].values()),
            "test": errors,
            "frequencies": frequencies,
            "md_replicas": run.sizes["replica"],
            "md_replicas_stopped": replicas - run.sizes["replica"],
            "md_energy_spread_mev_per_atom": 1e3 * spread,
        }
        with journal.closing(report, number) as draft:
            model.save(draft / "model")
            shutil.copytree(rounds / f"run-{number}.zarr", draft / "run.zarr")
            spectrum = spectra.infrared(run.dipole)
            peaks, formula = spectra.fit_peaks(spectrum), atoms.get_chemical_formula()
            write_spectrum_files(spectrum, peaks, draft, formula, model.name)

    def _frequencies(self, number: int) -> dict[str, Any] | None:
        """Harmonic wavenumbers beside DFT's, unless the model has no minimum or an SCF failed."""
        model, atoms, name = self.models[number], self.conformers[0], f"harmonic/{number}"
        try:
            frames = displaced_frames(replace(model, extrapolate=False), atoms)
        except (RuntimeError, ExtrapolationError) as error:
            self.journal.say(f"the frequencies are not checked: {error}")
            return None
        self._label(name, lambda _: frames)
        labels = Labels.read(self.journal.folder / "data" / f"{name}.zarr")
        if labels.shards[0].attrs["rejected"] or len(labels.items) < 2:
            return None
        ours, theirs = np.transpose(frequency_pairs(model, labels.items, atoms.get_masses()))
        mae = float(abs(ours - theirs).mean())
        return {"model": ours.tolist(), "dft": theirs.tolist(), "mae": mae}

    def _covered_conformers(self, model: Model) -> list[ase.Atoms]:
        """The conformers inside the model's domain. If there are none, all, for MD to refuse."""
        outside = model.faults(*model.batch(self.conformers))
        for index, fault in outside.items():
            self.journal.say(f"the spectrum leaves out conformer {index}: {fault.description}")
        covered = [atoms for index, atoms in enumerate(self.conformers) if index not in outside]
        return covered or self.conformers

    def _best_round(self) -> int:
        """The last round, unless an earlier call's model has a lower validation force error."""
        earlier, last = self.journal.earlier_result, len(self.models) - 1
        errors = [model.card["validation"]["force_mae"] for model in self.models]
        if earlier is not None and errors[earlier] < errors[last]:
            self.journal.say(f"the model of round {earlier} is still the best, so it is kept")
            return int(earlier)
        return last

    def _round(self, number: int, seconds: float) -> Model:
        journal, data = self.journal, self.journal.folder / "data"
        path, clock = journal.folder / "rounds" / str(number), journal.clock(f"{number}", seconds)
        if not is_finished(path):
            if number == 1:
                self._label("validation/md", self._held_out_frames)
            for index, size in journal.batches(f"labels {number}", _LABELLING * seconds, _FEWEST):
                try:
                    self._label(f"train/{number}-{index}", partial(self._training_frames, size))
                except sim_data.SampleRejected as reason:
                    if number == index == 0:  # there is nothing else to train on
                        raise
                    journal.say(f"a batch of {size} labels was left out: {reason}")
            self.journal.say(f"round {number}: training")
            train(
                data / "train",
                path,
                validation=data / "validation" if number else None,
                recipe=Recipe(30_000, 50_000, 6, learning_rate=3e-3, seed=self.seed + number),
                init=self.models[-1] if number else nearest_model(self.conformers[0]),
                device=self.device,
                clock=journal.clock(f"training {number}", max(1 - clock(), 0) * seconds),
            )
        self.models.append(load(path, device=self.device, extrapolate=True))
        return self.models[-1]

    def _training_frames(self, size: int, seed: int) -> Sequence[ase.Atoms]:
        """New frames from the latest model's MD, or from xTB if that MD is not yet stable."""
        hot = self.temperature + _HOTTER
        if self.models:
            frames = explore(self.models[-1], self.conformers, hot, _CANDIDATES * size, seed)
            if len(frames) >= size:
                known = Labels.read(self.journal.folder / "data" / "train").items
                return least_sure(self.models, frames, size, [item.atoms for item in known])
        return self._from_xtb(size, hot + _HOTTER / 2, seed)

    def _held_out_frames(self, seed: int) -> Sequence[ase.Atoms]:
        frames = explore(self.models[-1], self.conformers, self.temperature, 6 * _HELD_OUT, seed)
        if len(frames) < _HELD_OUT:
            return self._from_xtb(_HELD_OUT, self.temperature, seed)
        return frames[-_HELD_OUT:]

    def _from_xtb(self, size: int, temperature: float, seed: int) -> list[ase.Atoms]:
        chosen = self.conformers[:size]
        runs = [
            self.pool.submit(
                sim_data.sample_geometries,
                atoms,
                len(share),
                temperature=temperature,
                seed=seed + n,
            )
            for n, (atoms, share) in enumerate(
                zip(chosen, np.array_split(range(size), len(chosen)), strict=True)
            )
        ]
        # xTB may fail to converge from one hot conformer, and the others then suffice.
        converged = [run for run in runs if not isinstance(run.exception(), RuntimeError)]
        return [atoms for run in converged or runs for atoms in run.result()]

    def _label(self, name: str, make: Callable[..., Sequence[ase.Atoms]]) -> None:
        if is_finished(path := self.journal.folder / "data" / f"{name}.zarr"):
            return
        # The frames are kept, since MD on another number of threads would give others.
        if not (file := self.journal.folder / "rounds" / f"{name.replace('/', '-')}.xyz").exists():
            sim_data.write_molecules(file, make(self.journal.seed(name)))
        frames = sim_data.read_molecules(file)
        guesses = starts(self.models[-1], frames) if self.models else None
        shard = sim_data.label(frames, path, self.method, starts=guesses, executor=self.pool)
        self.journal.say(f"{shard.sizes['sample']} labels in data/{name}")
        for frame, reason in shard.attrs["rejected"].items():
            self.journal.say(f"frame {frame} of {file} was left out: {reason}")
