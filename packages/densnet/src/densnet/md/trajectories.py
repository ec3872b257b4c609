"""One ASE trajectory for each replica, which can be read while the run goes on."""

import time
from contextlib import nullcontext
from pathlib import Path

import ase
from ase import units
from torch import Tensor

import sim_data

_SECONDS = 3.0  # between writes


class Trajectories:
    """ASE's own format counts a frame only once it is whole, so a kill leaves the files sound."""

    def __init__(self, folder: Path, atoms: ase.Atoms, interval: float, job: str) -> None:
        if not (folder / ".job").exists() or (folder / ".job").read_text() != job:
            with sim_data.atomic_path(folder) as draft:
                draft.mkdir()
                (draft / ".job").write_text(job)
        self.folder, self.interval = folder, interval
        self.atoms = ase.Atoms(atoms.numbers, masses=atoms.get_masses())
        self._count, self._written = 0, time.monotonic()

    @property
    def empty(self) -> bool:
        return not any(self.folder.glob("replica-*.traj"))

    def follow(self, frames: Tensor, now: bool = False) -> None:
        """Now and then, write what is new in ``frames`` [frames, 2, replicas, atoms, 3]."""
        if len(frames) == self._count or not (now or time.monotonic() - self._written > _SECONDS):
            return
        from ase.io.trajectory import TrajectoryWriter

        new = frames[self._count :].numpy(force=True)
        for replica in range(new.shape[2]):
            path = self.folder / f"replica-{replica:03}.traj"
            with (
                nullcontext(path)
                if self._count
                else sim_data.atomic_path(path, overwrite=True) as file,
                TrajectoryWriter(file, "a" if self._count else "w") as writer,
            ):
                for index, (positions, velocities) in enumerate(new[:, :, replica], self._count):
                    self.atoms.positions, self.atoms.info["time"] = positions, index * self.interval
                    self.atoms.set_velocities(velocities / units.fs)
                    writer.write(self.atoms)
        self._count, self._written = len(frames), time.monotonic()
