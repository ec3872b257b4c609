"""One ASE trajectory for each replica, which can be read while the run goes on."""

import re
import time
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import ase
import numpy as np
from ase import units
from torch import Tensor

import sim_data
from sim_data.storage import beside

_SECONDS = 3.0  # between writes
_FINGERPRINT = re.compile(rb"[0-9a-f]{64}")


class Trajectories:
    """The replicas' files. ASE counts only complete frames, so a killed run's files stay valid."""

    def __init__(
        self, folder: Path, atoms: ase.Atoms, interval: float, job: str, model: str
    ) -> None:
        self.folder, self.interval, self._marker = folder, interval, folder / ".job"
        if not (self._marker.exists() and self._marker.read_text() == job):
            self.remove_if_empty()
            with sim_data.atomic_path(folder) as draft:
                draft.mkdir()
                (draft / self._marker.name).write_text(job)
        self.atoms = ase.Atoms(atoms.numbers, masses=atoms.get_masses(), info={"model": model})
        self._count, self._written = 0, time.monotonic()

    @property
    def empty(self) -> bool:
        return not any(self.folder.glob("replica-*.traj"))

    def remove_if_empty(self) -> None:
        """Remove a folder that a run claimed but wrote nothing into."""
        unused = list(self.folder.glob("*")) == [self._marker]
        if unused and _FINGERPRINT.fullmatch(self._marker.read_bytes()):
            self._marker.unlink()
            self.folder.resolve().rmdir()

    def set_aside(self) -> Path:
        """Move a failed run's frames to a new name beside the folder, and return that."""
        names = (beside(self.folder, f"failed-{number}") for number in count(1))
        return self.folder.resolve().rename(next(name for name in names if not name.exists()))

    def follow(self, frames: Tensor, now: bool = False) -> None:
        """Write new ``frames`` [frames, 2, replicas, atoms, 3] every few seconds, or ``now``."""
        if len(frames) == self._count or not (now or time.monotonic() - self._written > _SECONDS):
            return
        from ase.io.trajectory import TrajectoryWriter

        new = frames[self._count :].numpy(force=True)
        for replica in range(new.shape[2]):
            own = new[:, :, replica]
            if not len(own := own[np.isfinite(own).all(axis=(1, 2, 3))]):  # it has been stopped
                continue
            path = self.folder / f"replica-{replica:03}.traj"
            with (
                nullcontext(path)
                if self._count
                else sim_data.atomic_path(path, overwrite=True) as file,
                TrajectoryWriter(file, "a" if self._count else "w") as writer,
            ):
                for index, (positions, velocities) in enumerate(own, self._count):
                    self.atoms.positions, self.atoms.info["time"] = positions, index * self.interval
                    self.atoms.set_velocities(velocities / units.fs)
                    writer.write(self.atoms)
        self._count, self._written = len(frames), time.monotonic()
