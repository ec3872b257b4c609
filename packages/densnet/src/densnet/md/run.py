"""Running MD: the warm-up, the recorded run, and the checks that it stays sound."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import ase
import numpy as np
import torch
import xarray as xr
from ase import units
from torch import Tensor
from tqdm import tqdm

import sim_data
from sim_data.atomic import PathLike

from ..model import Model
from .protocol import Protocol
from .record import Record
from .system import State, System
from .trajectories import Trajectories

_BLOCK = 50  # steps between checks
_ENERGY_LEAK = 0.01  # eV an atom, plus a share of the thermal energy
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
        temperature, steps, timestep, replicas, seed,
        ensemble.lower(), warm_up, friction, sample_every, frame_every,
    )  # fmt: skip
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
    identity = json.dumps([asdict(protocol), geometry, model.card, model.offsets.tolist()])
    job = hashlib.sha256(identity.encode()).hexdigest()

    with sim_data.exclusive(output) if output else nullcontext():
        stored = _finished(Path(output), job) if output and Path(output).exists() else None
        interval = protocol.frame_every * protocol.timestep
        files = Trajectories(Path(trajectories), atoms, interval, job) if trajectories else None
        if stored is not None:
            if files and files.empty:
                frames = stored[["positions", "velocities"]].to_dataarray().transpose("frame", ...)
                files.follow(torch.from_numpy(frames.values), now=True)
            return stored
        system = System(model, [starts[n % len(starts)] for n in range(replicas)])
        record = Record(system, protocol, Path(f"{Path(output)}.partial") if output else None, job)
        try:
            for _ in _integrate(system, protocol, record, progress):
                if files:
                    files.follow(record.filled_frames)
        finally:  # the last frames of a run that blew up show why
            if files:
                files.follow(record.filled_frames, now=True)
        run = record.dataset(atoms).assign_attrs(job=job)
        if output:
            with sim_data.atomic_path(output) as draft:
                run.to_zarr(draft, zarr_format=2)
            record.discard_checkpoints()
    return run


def _finished(path: Path, job: str) -> xr.Dataset:
    if (path / ".zgroup").exists() and (run := xr.open_zarr(path, chunks=None)).attrs.get(
        "job"
    ) == job:
        return run.load()
    raise FileExistsError(f"{path} already exists and holds other work: choose another name")


def _integrate(
    system: System, protocol: Protocol, record: Record, progress: bool
) -> Iterator[None]:
    """Pauses after each block. Its noise depends only on the seed and on its first step."""
    first, generator = -protocol.warm_up_steps, torch.Generator(system.start.device)

    def reseed(*key: int) -> torch.Generator:
        return generator.manual_seed(
            int(np.random.default_rng([protocol.seed, *key]).integers(2**63))
        )

    saved = record.resume() or {
        "step": first,
        "state": [system.start, system.thermal_velocities(protocol.temperature, reseed(0))],
        "conserved": None,
    }
    system.prepare(protocol.steps - first)
    step, state, conserved = saved["step"], system.state(*saved["state"]), saved["conserved"]
    integrators = protocol.warm_up_integrator, protocol.integrator
    bar = tqdm(
        total=protocol.steps - first, initial=step - first, disable=not progress, unit="step"
    )
    with bar:
        while step < protocol.steps:
            if step == 0:
                # BAOAB's own velocities run cold in stiff modes at the warm-up's long step.
                fresh = system.at_rest(system.thermal_velocities(protocol.temperature, reseed(1)))
                state = system.state(state.positions, fresh, dipole=True)
                record.add(0, state)
                if protocol.ensemble == "nve":
                    conserved = state.energy + system.kinetic_energy(fresh)
            bar.set_description("warm-up" if step < 0 else protocol.ensemble, refresh=False)
            reseed(2, step - first)
            for _ in range(min(_BLOCK, -step if step < 0 else protocol.steps - step)):
                step += 1
                sample = step > 0 and step % protocol.sample_every == 0
                state = integrators[step > 0].step(system, state, generator, sample)
                if step > 0:
                    record.add(step, state)
                bar.update()
            when = f"by step {step}" if step > 0 else f"by step {step - first} of the warm-up"
            _check(system, state, conserved, protocol, when)
            record.checkpoint({"step": step, "state": state[:2], "conserved": conserved})
            yield


def _check(
    system: System, state: State, conserved: Tensor | None, protocol: Protocol, when: str
) -> None:
    atoms, thermal = state.positions.shape[1], units.kB * protocol.temperature
    potential, kinetic = state.energy, system.kinetic_energy(state.velocities)
    advice = f"Use a timestep shorter than {protocol.timestep:g} fs, or a lower temperature"
    # Written so that NaN fails. The allowance of 1 eV is for a strained starting geometry.
    sound = potential.isfinite() & (kinetic < atoms * (20 * thermal + 1.0))
    if conserved is not None:
        sound &= (potential + kinetic - conserved).abs() < atoms * (_ENERGY_LEAK + thermal / 2)
    if not sound.all():
        replica = int((~sound).nonzero()[0])
        raise RuntimeError(f"replica {replica} blew up {when}: its energy ran away. {advice}")
    if fault := system.model.fault(system.graph, state.positions.flatten(0, 1)):
        replica, why = fault
        raise RuntimeError(
            f"replica {replica} blew up {when}, or left the training data: its {why}. {advice}"
        )
