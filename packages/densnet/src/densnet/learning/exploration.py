"""Finding the geometries that a model is unsure of."""

from collections.abc import Sequence

import ase
import numpy as np
import torch

import sim_data

from ..md.integrator import Integrator
from ..md.system import System
from ..model.trained import Model

_INTEGRATION = 1.0, 0.01  # timestep in fs and friction in 1/fs
_INTERVAL, _WARM_UP = 50, 3  # steps between frames, and initial frames that are discarded
_LARGEST_EXCESS = 0.12  # further outside the domain, a frame is no longer realistic


def explore(
    model: Model, starts: Sequence[ase.Atoms], temperature: float, count: int, seed: int
) -> list[ase.Atoms]:
    """About ``count`` frames of Langevin MD. A replica that leaves the domain is restarted."""
    replicas = min(max(len(starts), count // 6), 400 // len(starts[0]) + 1)
    system = System(model, [starts[n % len(starts)] for n in range(replicas)])
    generator = torch.Generator(model.device).manual_seed(seed)
    integrator, frames = Integrator(*_INTEGRATION, temperature), []
    # Half of the kinetic energy goes into the potential.
    state = system.state(system.start, system.thermal_velocities(2 * temperature, generator))
    origin = {"origin": f"DenSNet Langevin MD, {temperature:g} K, seed {seed}"}
    for block in range(_WARM_UP + -(-count // replicas)):
        for _ in range(_INTERVAL):
            state = integrator.step(system, state, generator, dipole=False)
        places = state.positions.nan_to_num(0, 0, 0).clamp(-1e3, 1e3).numpy(force=True)
        found = [ase.Atoms(system.numbers, x - x.mean(axis=0), info=origin) for x in places]
        valid = _excess(model, found) < _LARGEST_EXCESS
        frames += [
            atoms for atoms, ok in zip(found, valid, strict=True) if ok and block >= _WARM_UP
        ]
        if not valid.all():
            keep = torch.as_tensor(valid, device=model.device)[:, None, None]
            fresh = system.thermal_velocities(2 * temperature, generator)
            state = system.state(
                state.positions.where(keep, system.start), state.velocities.where(keep, fresh)
            )
    return frames


def least_sure(
    models: Sequence[Model], frames: Sequence[ase.Atoms], count: int, known: Sequence[ase.Atoms]
) -> list[ase.Atoms]:
    """Choose ``count`` diverse frames among those on which the latest model is least reliable.

    Frames are ranked, from 0 to 1, by how much the forces of the last two models differ. A frame
    outside the latest model's domain scores 1 more. With only one model, the distance from the
    ``known`` frames decides alone.
    """
    if len(models) > 1:
        uncertainty = (_excess(models[-1], frames) > 0).astype(float)
        old, new = (np.array([p.forces for p in each.predict(frames)]) for each in models[-2:])
        uncertainty += np.abs(new - old).mean(axis=(1, 2)).argsort().argsort() / len(frames)
        frames = [frames[n] for n in uncertainty.argsort()[::-1][: 2 * count]]
    return [frames[n] for n in sim_data.diverse(frames, count, known)]


def _excess(model: Model, frames: Sequence[ase.Atoms]) -> np.ndarray:
    """How far each frame lies outside the model's domain; inf if its bonds have changed."""
    with np.errstate(all="ignore"):  # atoms of a replica that blew up may coincide
        excess = model.domain.excess(model.survey(*model.batch(frames)))
    return np.asarray(excess.reshape(len(frames), -1).max(axis=1))
