"""An MD job: checking the request, running it, and writing its files."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import is_dataclass, replace
from pathlib import Path

import ase
import numpy as np
import torch
import xarray as xr

import sim_data
from sim_data.jobs import discard_pieces
from sim_data.storage import PathLike, open_store, write_store

from ..model.trained import Model
from .blocks import integrate
from .protocol import Protocol
from .record import Record, check_size
from .stability import UnstableRunError
from .system import System, is_same_molecule
from .trajectories import Trajectories

_MOST_ATOMS = 1_000_000
_MOST_NOTES = 8  # only this many are logged, but the run's attributes keep them all


def simulate(
    model: Model,
    atoms: ase.Atoms | Sequence[ase.Atoms],
    temperature: float = 300.0,
    steps: int = 2000,
    timestep: float = 0.5,
    replicas: int = 32,
    seed: int = 0,
    *,
    ensemble: str = "nve",
    warm_up: float = 1000.0,
    friction: float = 0.001,
    sample_every: int = 1,
    frame_every: int = 20,
    output: PathLike | None = None,
    trajectories: PathLike | None = None,
    progress: bool = False,
    molecule: str | None = None,
    identity: object = None,
) -> xr.Dataset:
    """Run independent replicas of a molecule as one batch.

    Each replica starts from ``atoms``, or from a list of one molecule's geometries in turn. It has
    a Langevin warm-up, gets new thermal velocities, and is then recorded. A geometry's masses are
    used. Its velocities, if it has any, go to the first replica that starts from it, and with no
    warm-up that replica keeps them.

    A replica that blows up or leaves the model's training data is stopped, with a logged warning,
    and the others go on. If over a quarter are stopped, the run raises.

    Args:
        temperature: in K.
        steps: recorded steps, each of ``timestep`` fs.
        ensemble: "nve", or "langevin" with ``friction`` in 1/fs.
        warm_up: the length of the warm-up in fs; 0 skips it.
        sample_every: steps between samples of the dipole and the energies.
        frame_every: steps between frames of positions and velocities.
        output: a Zarr store to write. The same call then resumes after an interruption, and
            returns the stored run once it is complete.
        trajectories: a folder in which each replica's frames grow as an ASE ``.traj`` file.
        molecule: a name for the starting geometry, which is kept in the run's attributes.
        identity: what stands for ``atoms`` when a stored run is recognised. Starts that are
            computed anew differ by rounding, so give what they were computed from.

    Returns:
        ``dipole`` (replica, time, xyz); ``total_energy``, ``potential_energy`` and
        ``kinetic_energy`` (replica, time); ``positions`` and ``velocities`` (replica, frame,
        atom, xyz). Time starts at 0 after the warm-up. ``stopped`` (replica) is -1, or else the
        step from which that replica's values are NaN; ``attrs["notes"]`` then says why.
    """
    protocol = Protocol(
        temperature,
        steps,
        timestep,
        replicas,
        seed,
        ensemble.lower(),
        warm_up,
        friction,
        sample_every,
        frame_every,
    )
    starts = [atoms] if isinstance(atoms, ase.Atoms) else list(atoms)
    _check(model, starts, protocol)
    job = sim_data.fingerprint(
        [protocol, starts if identity is None else identity, _content(model)]
    )

    with ExitStack() as stack:
        for path in filter(None, (output, trajectories)):
            stack.enter_context(sim_data.exclusive(path))
        run = _finished(Path(output), job) if output and Path(output).exists() else None
        partial = stack.enter_context(sim_data.partial_folder(output, job)) if output else None
        files = None
        if trajectories:
            interval = protocol.frame_every * protocol.timestep
            files = Trajectories(Path(trajectories), starts[0], interval, job, model.name)
            stack.callback(files.remove_if_empty)
        if run is None:
            system = System(model, _replicas(starts, protocol.replicas))
            record = Record(system, protocol, partial, job)
            _run(record, files, progress)
            run = record.dataset(starts[0]).assign_attrs(job=job)
            if len(starts) == protocol.replicas and all("group" in each.info for each in starts):
                run.coords["group"] = "replica", [each.info["group"] for each in starts]
            run.attrs |= {"molecule": molecule} if molecule else {}
            if output:
                with sim_data.atomic_path(output) as draft:
                    write_store(run, draft)
        elif files and files.empty:
            frames = run[["positions", "velocities"]].to_dataarray().transpose("frame", ...)
            files.follow(torch.from_numpy(frames.values), now=True)
    notes = run.attrs["notes"]
    if len(notes) > _MOST_NOTES:
        notes = [*notes[:_MOST_NOTES], f"and {len(notes) - _MOST_NOTES} more"]
    for note in notes:
        logging.getLogger("densnet").warning("densnet: %s", note)
    return run


def _check(model: Model, starts: list[ase.Atoms], protocol: Protocol) -> None:
    if not 1 <= len(starts) <= protocol.replicas:
        raise ValueError(
            f"{len(starts)} geometries cannot start {protocol.replicas} replicas: "
            "give at least one geometry, and at least as many replicas"
        )
    model.predict(starts)  # refuses all that the model cannot treat
    for index, atoms in enumerate(starts):
        if not is_same_molecule(atoms, starts[0]):
            raise ValueError(
                f"frame {index} differs from frame 0 in its atoms, their order or their masses: "
                "one run takes one molecule, so run them separately"
            )
        if not np.isfinite(atoms.get_momenta()).all():
            raise ValueError(f"frame {index} has a NaN or infinite velocity: mend or remove it")
        if atoms.constraints:
            raise ValueError(
                "this MD applies no constraints: remove them, or use densnet.Calculator in ASE's MD"
            )
    if protocol.replicas * len(starts[0]) > _MOST_ATOMS:
        raise ValueError(
            f"all replicas together may have at most {_MOST_ATOMS:,} atoms: "
            f"use {_MOST_ATOMS // len(starts[0]):,} replicas or fewer"
        )
    check_size(protocol, len(starts[0]))


def _content(model: Model) -> list[object]:
    """The parts of a model that affect a run or its record, for the job's fingerprint."""
    coverage = model.domain.coverage
    domain = replace(model.domain, coverage=coverage if is_dataclass(coverage) else None)
    return [model.network, model.offsets, domain, model.extrapolate, model.card["theory"]]


def _replicas(starts: list[ase.Atoms], count: int) -> list[ase.Atoms]:
    """Repeat the geometries. Only the first copy keeps its velocities, so the copies differ."""
    plain = [ase.Atoms(each.numbers, each.positions) for each in starts]
    return starts + [plain[n % len(starts)] for n in range(len(starts), count)]


def _finished(path: Path, job: str) -> xr.Dataset:
    if (path / ".zgroup").exists() and (run := open_store(path)).attrs.get("job") == job:
        return run.load()
    raise FileExistsError(
        f"{path} already exists and holds other work, such as a run with another model, geometry "
        "or setting: choose another name"
    )


def _run(record: Record, files: Trajectories | None, progress: bool) -> None:
    try:
        try:
            for _ in integrate(record.system, record.protocol, record, progress):
                if files:
                    files.follow(record.filled_frames)
        finally:  # the last frames of a run that blew up show why
            if files:
                files.follow(record.filled_frames, now=True)
    except UnstableRunError as error:  # leave nothing that would block a corrected request
        if record.folder:
            discard_pieces(record.folder)
        if files and not files.empty:
            raise UnstableRunError(f"{error}. The frames are in {files.set_aside()}") from None
        raise
