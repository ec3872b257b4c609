"""Starting states for MD that need no warm-up, and give a spectrum with little noise."""

import ase
import numpy as np
from ase import units

from ..modes.ensemble import Ensemble
from .protocol import check_settings

_RADIANS_PER_FS = 2 * np.pi * units._c * 1e-13  # for 1 cm^-1


def thermal_starts(
    ensemble: Ensemble, replicas: int, timestep: float, seed: int = 0
) -> list[ase.Atoms]:
    """Geometries with velocities, for `simulate` with this ``timestep`` and ``warm_up=0``.

    Replicas come in pairs, which are shared among the conformers by their populations. Each starts
    at its minimum. Every normal mode gets the energy 2 kT in one replica of a pair and none in the
    other, which has the mean and the variance of the canonical ensemble. So a band's area has
    hardly any noise within one pair. ``info["group"]`` numbers the pairs, since only those are
    independent.
    """
    check_settings({"replicas": replicas, "timestep": timestep, "seed": seed})
    if replicas % 2:
        raise ValueError(f"replicas come in pairs, so their number must be even, got {replicas}")
    rng, pairs = np.random.default_rng(seed), replicas // 2
    places = (np.arange(pairs) + rng.random()) / pairs
    chosen = np.searchsorted(np.cumsum(ensemble.populations[:-1]), places)
    thermal, geometries, starts = units.kB * ensemble.temperature, ensemble.geometries, []
    for group, conformer in enumerate(chosen):
        modes = ensemble.modes[conformer]
        # Verlet's steps would carry a stiff mode too far for its speed.
        shortening = 1 - (_RADIANS_PER_FS * timestep * modes.wavenumber.values / 2) ** 2
        speeds = np.sqrt(4 * thermal * shortening.clip(0)) * rng.choice([-1, 1], len(shortening))
        in_first = rng.random(len(speeds)) < 0.5
        for is_excited in (in_first, ~in_first):
            atoms = geometries[conformer].copy()
            vibration = np.tensordot(speeds * is_excited, modes.displacement.values, 1)
            atoms.set_velocities(vibration + _rotation(atoms, thermal, rng))
            atoms.info["group"] = group
            starts.append(atoms)
    return starts


def _rotation(atoms: ase.Atoms, thermal: float, rng: np.random.Generator) -> np.ndarray:
    """The velocities of a thermal rotation."""
    moments, axes = atoms.get_moments_of_inertia(vectors=True)
    rates = rng.normal(size=3) * np.sqrt(thermal / np.where(moments > 1e-3, moments, np.inf))
    return np.cross(rates @ axes, atoms.positions - atoms.get_center_of_mass())
