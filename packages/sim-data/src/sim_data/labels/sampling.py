"""Thermal geometries to label, from MD on a cheap potential, before any model exists."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import ase
import numpy as np
from ase import units
from scipy.spatial.distance import cdist, pdist

from ..atomic import PathLike, exclusive, refuse_existing
from ..checkpoints import Pace, fingerprint, resume, write_checkpoint
from .molecules import check_molecule, read_molecules, write_molecules

_TIMESTEP = 1.0  # fs
_FRICTION = 0.02  # 1/fs; strong, since X-H stretches take no energy from other modes
_WARM_UP = 300  # steps
_MOST_ATOMS, _MOST_ROWS = 1000, 10**7


def sample_geometries(
    atoms: ase.Atoms,
    count: int,
    *,
    temperature: float = 600.0,
    interval: int = 60,
    seed: int = 0,
    output: PathLike | None = None,
) -> list[ase.Atoms]:
    """``count`` frames, ``interval`` fs apart, of one GFN2-xTB Langevin trajectory.

    With ``output`` they go to that extended XYZ file, and the same call resumes after a kill.
    """
    if not find_spec("tblite"):
        raise ImportError("sampling needs tblite: install sim-data with its [xtb] extra")
    check_molecule(atoms)
    for name, value in {"count": count, "temperature": temperature, "interval": interval}.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be positive, got {value}")
    if len(atoms) > _MOST_ATOMS or count * len(atoms) > _MOST_ROWS:
        raise ValueError(f"the limits are {_MOST_ATOMS:,} atoms, and {_MOST_ROWS:,} in all frames")
    origin = f"GFN2-xTB Langevin MD, {temperature:g} K, every {interval} fs, seed {seed}"
    job = fingerprint([atoms.numbers.tolist(), atoms.positions.tolist(), origin, count])
    info = {"origin": origin, "job": f"xtb-{job[:16]}"}
    checkpoint, pace = Path(f"{output}.checkpoint"), Pace()
    with exclusive(output) if output else nullcontext():
        if output and Path(output).exists():
            return _stored(output, info, checkpoint)
        saved = (output and resume(checkpoint, job)) or {"rows": [atoms.positions], "momenta": None}
        walker, rows = ase.Atoms(atoms.numbers, saved["rows"][-1]), list(saved["rows"])
        walker.set_momenta(saved["momenta"])
        while len(rows) <= count:
            steps = round(interval / _TIMESTEP) + _WARM_UP * (len(rows) == 1)
            _advance(walker, temperature, steps, np.random.default_rng([seed, len(rows)]))
            rows.append(walker.positions.copy())
            if output and pace.due():
                state = {"job": job, "rows": np.array(rows), "momenta": walker.get_momenta()}
                write_checkpoint(checkpoint, state)
        frames = [ase.Atoms(atoms.numbers, positions, info=info) for positions in rows[1:]]
        if output:
            write_molecules(output, frames)
            checkpoint.unlink(missing_ok=True)
    return frames


def _advance(walker: ase.Atoms, temperature: float, steps: int, rng: np.random.Generator) -> None:
    """It keeps no wavefunction from before, so a resumed run takes the same course."""
    from ase.md.langevin import Langevin
    from tblite.ase import TBLite

    walker.calc = TBLite(verbosity=0)
    settings = {"temperature_K": temperature, "friction": _FRICTION / units.fs}
    Langevin(walker, _TIMESTEP * units.fs, **settings, fixcm=False, rng=rng).run(steps)
    walker.positions -= walker.get_center_of_mass()


def _stored(output: PathLike, info: dict[str, str], checkpoint: Path) -> list[ase.Atoms]:
    with Path(output).open(errors="replace") as file:
        refuse_existing(output, info["job"] in file.read(1000))
    checkpoint.unlink(missing_ok=True)
    return read_molecules(output)


def diverse(frames: Sequence[ase.Atoms], count: int, beside: Sequence[ase.Atoms] = ()) -> list[int]:
    """The places of ``count`` frames of one molecule, each the farthest from all chosen so far.

    Frames differ by their inverse distances, which see bonds, angles and torsions alike.
    ``beside`` are frames that count as chosen.
    """
    features = np.array([1 / pdist(atoms.positions) for atoms in (*frames, *beside)])
    features, known = features[: len(frames)], features[len(frames) :]
    gaps = cdist(features, known).min(axis=1, initial=np.inf)
    chosen = []
    for _ in range(min(count, len(frames))):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(features - features[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
    return chosen
