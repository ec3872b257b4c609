"""The warm-up and the recorded run, in blocks of steps with checks between them."""

from collections.abc import Iterator

import numpy as np
import torch
from ase import units
from torch import Tensor
from tqdm import tqdm

from .protocol import Protocol
from .record import Record
from .system import State, System

_BLOCK = 50  # steps; within a block, an accelerator never waits for the host
_ENERGY_LEAK = 0.01  # eV an atom, plus a share of the thermal energy


def integrate(system: System, protocol: Protocol, record: Record, progress: bool) -> Iterator[None]:
    """Pauses after each block, which depends only on the seed, its first step and its state."""
    first, generator = -protocol.warm_up_steps, torch.Generator(system.start.device)

    def seeded(*key: int) -> torch.Generator:
        return generator.manual_seed(
            int(np.random.default_rng([protocol.seed, *key]).integers(2**63))
        )

    saved = record.resume()
    system.prepare(protocol.steps - first, saved.get("compiled"))
    if saved:
        step, state, conserved = saved["step"], State(*saved["state"]), saved["conserved"]
    else:
        velocities = system.thermal_velocities(protocol.temperature, seeded(0))
        step, state, conserved = first, system.state(system.start, velocities), None
    total = protocol.steps - first
    with tqdm(total=total, initial=step - first, disable=not progress, unit="step") as bar:
        while step < protocol.steps:
            bar.set_description("warm-up" if step < 0 else protocol.ensemble, refresh=False)
            if step == 0:
                # BAOAB's own velocities run cold in stiff modes at the warm-up's long step.
                fresh = system.at_rest(system.thermal_velocities(protocol.temperature, seeded(1)))
                system.relist(state.positions)
                state = system.state(state.positions, fresh, dipole=True)
                record.add(0, state)
                if protocol.ensemble == "nve":
                    conserved = state.energy + system.kinetic_energy(fresh)
            steps = range(step + 1, min(step + _BLOCK, protocol.steps if step >= 0 else 0) + 1)
            before, filled = state, list(record.filled)
            for trusting in (_trusts(system), False):
                system.relist(before.positions, trusting)
                record.filled = list(filled)
                state = advance(system, protocol, record, before, steps, seeded(2, step - first))
                if system.table_held():
                    break
            step = steps[-1]
            bar.update(len(steps))
            when = f"by step {step}" if step > 0 else f"by step {step - first} of the warm-up"
            _check(system, state, conserved, protocol, when)
            route = {"compiled": system.compiled is not None}
            record.checkpoint({"step": step, "state": state, "conserved": conserved} | route)
            yield


def advance(
    system: System,
    protocol: Protocol,
    record: Record,
    state: State,
    steps: range,
    generator: torch.Generator,
) -> State:
    """Take these ``steps``. Those up to 0 are the warm-up's."""
    integrator = protocol.integrator if steps[0] > 0 else protocol.warm_up_integrator
    for step in steps:
        state = integrator.step(
            system, state, generator, step > 0 and step % protocol.sample_every == 0
        )
        if step > 0:
            record.add(step, state)
    return state


def _trusts(system: System) -> bool:
    """On an accelerator, a rare repeat of a block costs less than a look at every step."""
    return not system.start.is_cpu


def _check(
    system: System, state: State, conserved: Tensor | None, protocol: Protocol, when: str
) -> None:
    atoms, thermal = state.positions.shape[1], units.kB * protocol.temperature
    potential, kinetic = state.energy, system.kinetic_energy(state.velocities)
    advice = f"Use a timestep shorter than {protocol.timestep:g} fs, or a lower temperature"
    # Written so that NaN fails. The allowance of 1 eV is for a strained starting geometry.
    sound = potential.isfinite() & (kinetic < atoms * (20 * thermal + 1.0))
    if conserved is not None:
        sound &= (potential + kinetic - conserved).abs() < atoms * (_ENERGY_LEAK + thermal / 2)
    if not sound.all():
        replica = int((~sound).nonzero()[0])
        raise RuntimeError(f"replica {replica} blew up {when}: its energy ran away. {advice}")
    if fault := system.model.fault(system.graph, state.positions.flatten(0, 1)):
        replica, why = fault
        raise RuntimeError(
            f"replica {replica} blew up {when}, or left the training data: its {why}. {advice}"
        )
