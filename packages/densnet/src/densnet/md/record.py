"""A run's samples and frames: in memory, in checkpoints, and as the finished dataset."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ase
import numpy as np
import torch
import xarray as xr
from torch import Tensor

import sim_data
from sim_data.compute import to_device
from sim_data.jobs import Pace, resume

from .protocol import Protocol
from .system import State, System

_MOST_BYTES = 8 * 10**9
_SAMPLES, _FRAMES = 0, 1  # indices into `Record.filled`


def check_size(protocol: Protocol, atoms: int) -> None:
    """Raise if the record of a molecule of that many ``atoms`` would be too large."""
    samples, frames = _counts(protocol)
    size = protocol.replicas * (samples * 5 * 8 + frames * atoms * 6 * 4)
    if size > _MOST_BYTES:
        raise ValueError(
            f"{protocol.steps:,} steps of {protocol.replicas:,} replica(s) would record "
            f"{-(-size // 10**9):,} GB, past the limit of {_MOST_BYTES // 10**9} GB: "
            "use fewer steps or replicas, or record less often"
        )


def _counts(protocol: Protocol) -> tuple[int, int]:
    """The numbers of samples and of frames in a run."""
    return protocol.steps // protocol.sample_every + 1, protocol.steps // protocol.frame_every + 1


class Record:
    """The data of every replica. With a ``folder``, checkpoints go there so the run can resume.

    ``samples`` holds the dipole's three components, the potential energy and the kinetic energy.
    ``frames`` holds positions and velocities. ``filled`` counts the rows in use of each.
    """

    def __init__(self, system: System, protocol: Protocol, folder: Path | None, job: str) -> None:
        self.system, self.protocol, self.folder, self.job = system, protocol, folder, job
        (samples, frames), (replicas, atoms, _) = _counts(protocol), system.start.shape
        self.samples = system.start.new_empty(samples, replicas, 5)
        self.frames = system.start.new_empty(frames, 2, replicas, atoms, 3, dtype=torch.float32)
        self.filled, self._stored, self._pieces, self._pace = [0, 0], [0, 0], 0, Pace()
        self.stopped: dict[int, tuple[int, str]] = {}  # a replica's first step of NaN, and why

    @property
    def filled_frames(self) -> Tensor:
        return self.frames[: self.filled[_FRAMES]]

    def add(self, step: int, state: State) -> None:
        if state.dipole is not None:
            kinetic = self.system.kinetic_energy(state.velocities)
            self._append(_SAMPLES, torch.column_stack([state.dipole, state.energy, kinetic])[None])
        if step % self.protocol.frame_every == 0:
            self._append(_FRAMES, torch.stack([state.positions, state.velocities])[None])

    def stop(self, causes: dict[int, str], step: int) -> None:
        """Mark these replicas as stopped, and their values from ``step`` on as unknown."""
        self.stopped |= {replica: (step, cause) for replica, cause in causes.items()}
        self.blank_stopped(step)

    def blank_stopped(self, step: int) -> None:
        """Put NaN in the stopped replicas' rows, from ``step`` on."""
        if replicas := list(self.stopped):
            intervals = self.protocol.sample_every, self.protocol.frame_every
            sample, frame = (-(-max(step, 0) // every) for every in intervals)
            self.samples[sample : self.filled[_SAMPLES], replicas] = torch.nan
            self.frames[frame : self.filled[_FRAMES], :, replicas] = torch.nan

    def checkpoint(self, progress: dict[str, Any]) -> None:
        """If a checkpoint is due, store the rows added since the last time, and ``progress``."""
        if self.folder is None or not self._pace.due():
            return
        bounds = zip((self.samples, self.frames), self._stored, self.filled, strict=True)
        piece = {"job": self.job, "rows": [rows[a:b] for rows, a, b in bounds], **progress}
        piece["stopped"] = self.stopped
        sim_data.write_checkpoint(self.folder / f"{self._pieces:08}", piece)
        self._stored, self._pieces = list(self.filled), self._pieces + 1

    def resume(self) -> dict[str, Any]:
        """Read the stored rows back, and return the last ``progress``, which may be empty."""
        piece: dict[str, Any] = {}
        while self.folder and (file := self.folder / f"{self._pieces:08}").exists():
            piece = resume(file, self.job, lambda array: to_device(array, self.samples.device))
            self._pieces += 1
            for which, rows in enumerate(piece["rows"]):
                self._append(which, rows)
        self._stored, self.stopped = list(self.filled), piece.get("stopped", {})
        return piece

    def dataset(self, atoms: ase.Atoms) -> xr.Dataset:
        protocol = self.protocol
        samples = self.samples.numpy(force=True).swapaxes(0, 1)
        dipole, potential, kinetic = samples[..., :3], samples[..., 3], samples[..., 4]
        positions, velocities = self.frames.numpy(force=True).transpose(1, 2, 0, 3, 4)
        series, frames = ("replica", "time"), ("replica", "frame", "atom", "xyz")
        # spectra reads these from a variable, to scale intensities and undo Verlet's shift.
        conditions = {"timestep": protocol.timestep, "temperature": protocol.temperature}
        times, moments = (
            np.arange(0, protocol.steps + 1, every) * protocol.timestep
            for every in (protocol.sample_every, protocol.frame_every)
        )
        stopped, notes = np.full(protocol.replicas, -1), []
        for replica, (step, cause) in sorted(self.stopped.items()):
            stopped[replica] = step
            notes.append(f"stopped replica {replica}, which {cause}")
        return xr.Dataset(
            {
                "dipole": ((*series, "xyz"), dipole, {"units": "e A", **conditions}),
                "potential_energy": (series, potential, {"units": "eV"}),
                "kinetic_energy": (series, kinetic, {"units": "eV"}),
                "total_energy": (series, potential + kinetic, {"units": "eV"}),
                "positions": (frames, positions, {"units": "A"}),
                "velocities": (frames, velocities, {"units": "A/fs", **conditions}),
                "stopped": ("replica", stopped, {"description": "first step with NaN, or -1"}),
                "masses": ("atom", atoms.get_masses(), {"units": "amu"}),
                "numbers": ("atom", atoms.numbers.copy()),
            },
            coords={
                "time": ("time", times, {"units": "fs"}),
                "frame": ("frame", moments, {"units": "fs"}),
                "xyz": ["x", "y", "z"],
            },
            attrs={
                "schema": "densnet-run",
                "schema_version": 2,
                "programs": {"densnet": version("densnet")},
                "model": self.system.model.name,
                "notes": notes,
                "theory": self.system.model.card["theory"],
                **asdict(protocol),
            },
        )

    def _append(self, which: int, rows: Tensor) -> None:
        start = self.filled[which]
        (self.samples, self.frames)[which][start : start + len(rows)] = rows
        self.filled[which] += len(rows)
