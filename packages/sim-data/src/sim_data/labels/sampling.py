"""Thermal geometries to label, from MD on a cheap potential, before any model exists."""

from collections.abc import Sequence
from importlib.util import find_spec

import ase
import numpy as np
from ase import units
from ase.md.langevin import Langevin
from scipy.spatial.distance import cdist, pdist

from .molecules import check_molecule

_TIMESTEP = 1.0  # fs
_FRICTION = 0.02  # 1/fs; strong, since X-H stretches take no energy from other modes
_WARM_UP = 300  # steps


def sample_geometries(
    atoms: ase.Atoms, count: int, *, temperature: float = 600.0, interval: int = 60, seed: int = 0
) -> list[ase.Atoms]:
    """``count`` frames, ``interval`` fs apart, of one GFN2-xTB Langevin trajectory."""
    if not find_spec("tblite"):
        raise ImportError("sampling needs tblite: install sim-data with its [xtb] extra")
    from tblite.ase import TBLite

    check_molecule(atoms)
    for name, value in {"count": count, "temperature": temperature, "interval": interval}.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be positive, got {value}")
    walker = ase.Atoms(atoms.numbers, atoms.positions, calculator=TBLite(verbosity=0))
    dynamics = Langevin(
        walker,
        _TIMESTEP * units.fs,
        temperature_K=temperature,
        friction=_FRICTION / units.fs,
        fixcm=False,
        rng=np.random.default_rng(seed),
    )
    dynamics.run(_WARM_UP)
    origin = f"GFN2-xTB Langevin MD, {temperature:g} K, every {interval} fs, seed {seed}"
    frames = []
    for _ in range(count):
        dynamics.run(round(interval / _TIMESTEP))
        centred = walker.positions - walker.get_center_of_mass()
        frames.append(ase.Atoms(atoms.numbers, centred, info={"origin": origin}))
    return frames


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
