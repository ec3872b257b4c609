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
_INTERVAL, _WARM_UP = 50, 3  # steps between frames; frames left out
_LOST = 0.12  # so far outside the domain, a frame says nothing of the true dynamics


def explore(
    model: Model, starts: Sequence[ase.Atoms], temperature: float, count: int, seed: int
) -> list[ase.Atoms]:
    """About ``count`` frames of Langevin MD. A replica that goes astray starts again."""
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
        sound = _excess(model, found) < _LOST
        frames += [
            atoms for atoms, ok in zip(found, sound, strict=True) if ok and block >= _WARM_UP
        ]
        if not sound.all():
            keep = torch.as_tensor(sound, device=model.device)[:, None, None]
            fresh = system.thermal_velocities(2 * temperature, generator)
            state = system.state(
                state.positions.where(keep, system.start), state.velocities.where(keep, fresh)
            )
    return frames


def least_sure(
    models: Sequence[Model], frames: Sequence[ase.Atoms], count: int, known: Sequence[ase.Atoms]
) -> list[ase.Atoms]:
    """``count`` diverse frames, among those where the latest model is least to be trusted.

    Doubt is the rank of its forces' distance from the model's before, plus 1 outside its domain.
    With only one model, the distance from the ``known`` frames decides alone.
    """
    if len(models) > 1:
        doubt = (_excess(models[-1], frames) > 0).astype(float)
        old, new = (np.array([p.forces for p in each.predict(frames)]) for each in models[-2:])
        doubt += np.abs(new - old).mean(axis=(1, 2)).argsort().argsort() / len(frames)
        frames = [frames[n] for n in doubt.argsort()[::-1][: 2 * count]]
    return [frames[n] for n in sim_data.diverse(frames, count, known)]


def _excess(model: Model, frames: Sequence[ase.Atoms]) -> np.ndarray:
    """How far each frame lies outside the model's domain; inf if its bonds have changed."""
    with np.errstate(all="ignore"):  # atoms of a replica that blew up may coincide
        excess = model.domain.excess(model.survey(*model.batch(frames)))
    return np.asarray(excess.reshape(len(frames), -1).max(axis=1))
