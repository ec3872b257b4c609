"""An MD job: its request, and the files that it leaves."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import ase
import numpy as np
import torch
import xarray as xr

import sim_data
from sim_data.atomic import PathLike
from sim_data.checkpoints import fingerprint
from sim_data.stores import open_store, write_store

from ..model import Model
from .blocks import integrate
from .protocol import Protocol
from .record import Record
from .system import System
from .trajectories import Trajectories

_MOST_ATOMS = 1_000_000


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
) -> xr.Dataset:
    """Run independent replicas of a molecule as one batch.

    Each replica starts from ``atoms``, or from a list of one molecule's geometries in turn. It has
    a Langevin warm-up, gets new thermal velocities, and is then recorded.
    A run that blows up, or leaves the model's training data, raises.

    Args:
        temperature: in K.
        steps: recorded steps, each of ``timestep`` fs.
        ensemble: "nve", or "langevin" with ``friction`` in 1/fs.
        warm_up: its length in fs; 0 skips it.
        sample_every: steps between samples of the dipole and the energies.
        frame_every: steps between frames of positions and velocities.
        output: a Zarr store to write. The same call then resumes after an interruption, and
            returns the stored run once it is complete.
        trajectories: a folder in which each replica's frames grow as an ASE ``.traj`` file.

    Returns:
        ``dipole`` (replica, time, xyz); ``total_energy``, ``potential_energy`` and
        ``kinetic_energy`` (replica, time); ``positions`` and ``velocities`` (replica, frame,
        atom, xyz). Time starts at 0 after the warm-up.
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
    model.predict(starts)  # refuses all that the model cannot treat
    if len({(*each.numbers, *each.get_masses()) for each in starts}) != 1 or len(starts) > replicas:
        raise ValueError(f"{replicas} replicas need up to as many geometries, all of one molecule")
    atoms = starts[0]
    if any(each.constraints for each in starts):
        raise ValueError("simulate applies no constraints: use densnet.Calculator with ASE's MD")
    if replicas * len(atoms) > _MOST_ATOMS:
        raise ValueError(f"all replicas together may have at most {_MOST_ATOMS:,} atoms")
    positions = np.concatenate([each.positions for each in starts])
    geometry = [array.tolist() for array in (atoms.numbers, positions, atoms.get_masses())]
    job = fingerprint([asdict(protocol), geometry, model.card, model.offsets.tolist()])
    partial = Path(f"{Path(output)}.partial") if output else None

    with sim_data.exclusive(output) if output else nullcontext():
        run = _finished(Path(output), job) if output and Path(output).exists() else None
        interval = protocol.frame_every * protocol.timestep
        files = Trajectories(Path(trajectories), atoms, interval, job) if trajectories else None
        if run is None:
            system = System(model, [starts[n % len(starts)] for n in range(replicas)])
            record = Record(system, protocol, partial, job)
            _run(system, protocol, record, files, progress)
            run = record.dataset(atoms).assign_attrs(job=job)
            if output:
                with sim_data.atomic_path(output) as draft:
                    write_store(run, draft)
        elif files and files.empty:
            frames = run[["positions", "velocities"]].to_dataarray().transpose("frame", ...)
            files.follow(torch.from_numpy(frames.values), now=True)
        if partial:
            shutil.rmtree(partial, ignore_errors=True)
    return run


def _finished(path: Path, job: str) -> xr.Dataset:
    if (path / ".zgroup").exists() and (run := open_store(path)).attrs.get("job") == job:
        return run.load()
    raise FileExistsError(f"{path} already exists and holds other work: choose another name")


def _run(
    system: System, protocol: Protocol, record: Record, files: Trajectories | None, progress: bool
) -> None:
    try:
        for _ in integrate(system, protocol, record, progress):
            if files:
                files.follow(record.filled_frames)
    finally:  # the last frames of a run that blew up show why
        if files:
            files.follow(record.filled_frames, now=True)
