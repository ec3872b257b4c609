"""Thermal geometries to label, from MD on a cheap potential, before any model exists."""

from importlib.util import find_spec

import ase
import numpy as np
from ase import units
from ase.md.langevin import Langevin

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
