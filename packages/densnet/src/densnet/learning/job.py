"""The rounds of `learn`, and what it leaves."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import ase
import numpy as np
import torch
from ase.data import chemical_symbols

import sim_data
import spectra
from sim_data.atomic import PathLike, is_finished
from sim_data.journal import Journal, Log, open_journal
from sim_data.tensors.devices import Device, checked_device

from ..evaluation import score
from ..guess import starts
from ..labels import Labels
from ..md.run import simulate
from ..model import Model
from ..shipped import load, nearest_model
from ..spectrum_files import write_spectrum_files
from ..training.recipe import Recipe
from ..training.stages import train
from .exploration import explore, least_sure

ELEMENTS = (1, 6, 7, 8, 9, 16, 17)
_MOST_ATOMS = 60
_FIRST_ROUND, _GROWTH, _CLOSING = 0.1, 1.6, 0.14  # shares of the budget, and the rounds' ratio
_CLOSING_SECONDS = 150.0  # the least for the test and the spectrum
_LABELLING = 0.4  # of a round
_FEWEST, _HELD_OUT = 6, 8  # labels in a round; for validation, and again for the test
_CANDIDATES = 4  # for each label
_HOTTER = 200.0  # K
_TARGET_AFE = 1e-3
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

    It stops when the time is used, or on held-out frames the force MAE is below ``target``
    kcal/mol/A and the AFE below 1e-3. The folder ``output`` gets the ``model``, its ``data``,
    ``report.json`` and the spectrum at ``temperature`` K. The same call resumes after a kill.
    Labels are made on the ``executor``, or else by ``workers`` processes.
    """
    atoms, method, folder = _molecule(molecule), method or sim_data.Method(), Path(output)
    if not (10 <= temperature <= 800 and target >= 0 and seed >= 0):
        raise ValueError(
            "need a temperature of 10 to 800 K, and a target and a seed of 0 or more, got "
            f"{temperature}, {target} and {seed}"
        )
    sim_data.check_method(method, atoms.numbers.tolist())
    conformers, device = sim_data.conformers(atoms, seed=seed), checked_device(device)
    geometry = [atoms.numbers.tolist(), atoms.positions.round(4).tolist()]
    identity = ["densnet", geometry, asdict(method), float(temperature), float(target)]
    with (
        open_journal(folder, identity, minutes, seed, log) as journal,
        nullcontext(executor) if executor else sim_data.process_pool(workers) as pool,
    ):
        if not journal.report.exists():
            log(f"{atoms.get_chemical_formula()}: {len(conformers)} conformers")
            job = _Job(journal, pool, conformers, method, temperature, seed, device)
            job.close(job.rounds(target))
    return load(folder / "model", device=device)


def _molecule(given: str | PathLike | ase.Atoms) -> ase.Atoms:
    if isinstance(given, ase.Atoms):
        atoms = given
    elif isinstance(given, str) and not _names_a_file(given):
        atoms = sim_data.from_smiles(given)
    else:
        atoms = sim_data.read_molecules(given)[-1]
    sim_data.check_molecule(atoms)
    if others := sorted(set(atoms.numbers.tolist()) - set(ELEMENTS)):
        known = ", ".join(chemical_symbols[number] for number in ELEMENTS)
        raise ValueError(f"the molecule holds {chemical_symbols[others[0]]}; supported are {known}")
    if not 2 <= len(atoms) <= _MOST_ATOMS:
        raise ValueError(f"the molecule must have 2 to {_MOST_ATOMS} atoms, but has {len(atoms)}")
    return atoms


def _names_a_file(text: str) -> bool:
    return len(text) < 250 and (Path(text).is_file() or Path(text).suffix[1:].islower())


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
        """Each is longer than the one before. Returns whether the target was reached."""
        journal = self.journal
        closing = max(_CLOSING * journal.budget, min(_CLOSING_SECONDS, journal.budget / 2))
        for number in count():
            length = _FIRST_ROUND * _GROWTH**number * journal.budget
            left = journal.once(f"left {number}", lambda: journal.left - closing)
            last = number > 0 and left < 2 * length
            errors = self._round(number, left if last else length).card["validation"]
            self.journal.say(
                f"force MAE {errors['force_mae']:.3f} kcal/mol/A, AFE {errors['afe']:.1e}"
            )
            reached = number > 0 and errors["force_mae"] < target and errors["afe"] < _TARGET_AFE
            if reached or last:
                break
        return reached

    def close(self, reached: bool) -> None:
        """Test on frames that had no say in the model, and run the spectrum."""
        model, folder = self.models[-1], self.journal.folder
        if not (folder / "model").exists():
            model.save(folder / "model")
        self._label("test/md", self._thermal)
        errors = score(model, Labels.read(folder / "data" / "test"))
        self.journal.say("the spectrum")
        replicas = self.journal.once(
            "replicas", lambda: int(np.clip(2 * self.journal.left / len(model.example()), 4, 16))
        )
        report: dict[str, Any] = {
            "molecule": model.example().get_chemical_formula(),
            "theory": model.card["theory"],
            "temperature": self.temperature,
            "stopped_by": "target" if reached else "budget",
            "rounds": len(self.models),
            "training_labels": sum(model.card["formulas"].values()),
            "test": errors,
        }
        try:
            run = simulate(
                load(folder / "model", device=self.device),
                self.conformers[:replicas],
                self.temperature,
                replicas=replicas,
                seed=self.seed,
                **_SPECTRUM,
                output=folder / "run.zarr",
            )
        except (RuntimeError, ValueError) as error:
            raise RuntimeError(
                f"the model in {folder} is not fit for MD (force MAE {errors['force_mae']:.2f} "
                f"kcal/mol/A): learn again with a larger budget. {error}"
            ) from None
        write_spectrum_files(spectra.infrared(run.dipole), folder, report["molecule"])
        spread = float(run.total_energy.std("time").max()) / len(model.example())
        report |= {"md_replicas": replicas, "md_energy_spread_mev_per_atom": 1e3 * spread}
        self.journal.close(report)

    def _round(self, number: int, seconds: float) -> Model:
        journal, data = self.journal, self.journal.folder / "data"
        path, clock = journal.folder / "rounds" / str(number), journal.clock(f"{number}", seconds)
        if not is_finished(path):
            if number == 1:
                self._label("validation/md", self._thermal)
            for index, size in journal.batches(f"labels {number}", _LABELLING * seconds, _FEWEST):
                self._label(f"train/{number}-{index}", lambda seed, n=size: self._new(n, seed))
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

    def _new(self, size: int, seed: int) -> Sequence[ase.Atoms]:
        """Frames to train on. A model that cannot yet hold the molecule leaves that to xTB."""
        hot = self.temperature + _HOTTER
        if self.models:
            frames = explore(self.models[-1], self.conformers, hot, _CANDIDATES * size, seed)
            if len(frames) >= size:
                known = Labels.read(self.journal.folder / "data" / "train").items
                return least_sure(self.models, frames, size, [item.atoms for item in known])
        return self._from_xtb(size, hot + _HOTTER / 2, seed)

    def _thermal(self, seed: int) -> Sequence[ase.Atoms]:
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
        return [atoms for run in runs for atoms in run.result()]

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
