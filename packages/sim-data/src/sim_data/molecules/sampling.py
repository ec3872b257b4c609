"""Thermal geometries for the first reference calculations, from semi-empirical MD."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import ase
import numpy as np
from ase import units
from scipy.spatial.distance import cdist, pdist

from ..jobs.checkpoints import Pace, discard_checkpoint, resume, write_checkpoint
from ..jobs.identity import fingerprint
from ..storage.atomic import PathLike, exclusive, refuse_existing
from .geometries import isolated_molecule, read_molecules, write_molecules

_TIMESTEP = 1.0  # fs
_FRICTION = 0.02  # 1/fs; high, since only the thermostat brings energy into X-H stretches
_WARM_UP = 300  # steps
_MOST_ATOMS, _MOST_ROWS = 1000, 10**7


def sample_geometries(
    atoms: ase.Atoms | Sequence[ase.Atoms],
    count: int,
    *,
    temperature: float = 600.0,
    interval: int = 60,
    seed: int = 0,
    output: PathLike | None = None,
) -> list[ase.Atoms]:
    """``count`` frames, ``interval`` fs apart, of GFN2-xTB Langevin MD with the atoms' masses.

    Given several geometries, each starts a trajectory, and the frames are divided evenly among
    them. With ``output`` the frames are written to that extended XYZ file, and repeating the call
    resumes an interrupted run.
    """
    if not find_spec("tblite"):
        raise ImportError(
            "sampling needs tblite: install sim-data with its [xtb] extra. On Windows and Linux "
            "aarch64, where PyPI has no wheel of it, install tblite-python from conda-forge"
        )
    starts = _checked_starts([atoms] if isinstance(atoms, ase.Atoms) else atoms)
    _check_settings(starts, count, temperature, interval, seed)
    origin = f"GFN2-xTB Langevin MD, {temperature:g} K, every {interval} fs, seed {seed}"
    job = fingerprint([starts, count, float(temperature), interval, seed])
    info = {"origin": origin, "job": f"xtb-{job[:16]}"}
    checkpoint, pace = Path(f"{output}.checkpoint"), Pace()
    sources = [starts[frame * len(starts) // count] for frame in range(count)]
    with exclusive(output) if output else nullcontext():
        if output and Path(output).exists():
            with Path(output).open(errors="replace") as file:
                refuse_existing(output, info["job"] in file.read(1000))
            discard_checkpoint(checkpoint, job)
            return read_molecules(output)
        saved = resume(checkpoint, job) if output else {}
        rows, momenta = list(saved.get("rows", [])), saved.get("momenta")
        for frame in range(len(rows), count):
            walker, steps = sources[frame].copy(), round(interval / _TIMESTEP)
            if frame and sources[frame] is sources[frame - 1]:
                walker.positions, walker.arrays["momenta"] = rows[-1], momenta
            else:
                steps += _WARM_UP
            _advance(walker, temperature, steps, np.random.default_rng([seed, frame + 1]))
            rows.append(walker.positions.copy())
            momenta = walker.get_momenta()
            if output and pace.due():
                write_checkpoint(checkpoint, {"job": job, "rows": rows, "momenta": momenta})
        frames = [
            ase.Atoms(source.numbers, positions, masses=source.arrays.get("masses"), info=info)
            for source, positions in zip(sources, rows, strict=True)
        ]
        if output:
            write_molecules(output, frames)
            discard_checkpoint(checkpoint, job)
    return frames


def _checked_starts(given: Sequence[ase.Atoms]) -> list[ase.Atoms]:
    """Copies with only what the MD uses: elements, positions and masses."""
    starts = []
    for index, each in enumerate(given):
        name = f"molecule {index}" if len(given) > 1 else "the molecule"
        atoms = isolated_molecule(each, name)
        if atoms.constraints:
            raise ValueError(
                f"{name} has fixed atoms, but sampling moves every atom: remove the constraint"
            )
        starts.append(ase.Atoms(atoms.numbers, atoms.positions, masses=atoms.arrays.get("masses")))
    return starts


def _check_settings(
    starts: list[ase.Atoms], count: int, temperature: float, interval: int, seed: int
) -> None:
    for name, value in {"count": count, "temperature": temperature, "interval": interval}.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be positive, got {value}")
    if interval < _TIMESTEP:
        raise ValueError(f"interval is in fs, and must be at least {_TIMESTEP:g}, got {interval}")
    if seed < 0:
        raise ValueError(f"seed must not be negative, got {seed}")
    if not starts:
        raise ValueError("there is no geometry to start from")
    if len(starts) > count:
        raise ValueError(
            f"each of the {len(starts)} geometries starts a trajectory, but the count of frames is "
            f"only {count}: raise the count, or give fewer geometries"
        )
    if (size := max(map(len, starts))) > _MOST_ATOMS or count * size > _MOST_ROWS:
        raise ValueError(
            f"{count:,} frames of {size:,} atoms are past the limits of {_MOST_ATOMS:,} atoms in a "
            f"frame and {_MOST_ROWS:,} in all frames"
        )


def _advance(walker: ase.Atoms, temperature: float, steps: int, rng: np.random.Generator) -> None:
    """Run ``steps`` of MD with a new calculator, so that a resumed run follows the same path."""
    from ase.md.langevin import Langevin
    from tblite.ase import TBLite

    walker.calc = TBLite(verbosity=0)
    settings = {"temperature_K": temperature, "friction": _FRICTION / units.fs}
    Langevin(walker, _TIMESTEP * units.fs, **settings, fixcm=False, rng=rng).run(steps)
    walker.positions -= walker.get_center_of_mass()


def diverse(frames: Sequence[ase.Atoms], count: int, beside: Sequence[ase.Atoms] = ()) -> list[int]:
    """The indices of ``count`` diverse frames of one molecule, by farthest-point sampling.

    Frames are compared by their inverse interatomic distances, which reflect bonds, angles and
    torsions alike. The frames in ``beside`` count as already chosen.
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
