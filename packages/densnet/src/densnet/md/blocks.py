"""The warm-up and the recorded run, in blocks of steps with checks between them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from .protocol import Protocol
from .record import Record
from .stability import astray, check_losses, parked
from .system import State, System

_BLOCK = 50  # steps; within a block, an accelerator never waits for the host


def integrate(system: System, protocol: Protocol, record: Record, progress: bool) -> Iterator[None]:
    """Run the MD, and yield after each block of steps.

    A block depends only on the seed, its first step and its starting state, so a resumed run
    follows the same trajectory.
    """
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
        velocities = system.given_or(system.thermal_velocities(protocol.temperature, seeded(0)))
        step, state, conserved = first, system.state(system.start, velocities), None
    total = protocol.steps - first
    with tqdm(total=total, initial=step - first, disable=not progress, unit="step") as bar:
        while step < protocol.steps:
            bar.set_description("warm-up" if step < 0 else protocol.ensemble, refresh=False)
            if step == 0:
                # Draw new velocities: at the warm-up's long step, BAOAB's are too cold in stiff
                # modes.
                fresh = system.at_rest(system.thermal_velocities(protocol.temperature, seeded(1)))
                fresh = fresh if protocol.warm_up_steps else system.given_or(fresh)
                system.relist(state.positions)
                state = system.state(state.positions, fresh, dipole=True)
                record.add(0, state)
                record.blank_stopped(0)
                if protocol.ensemble == "nve":
                    conserved = state.energy + system.kinetic_energy(fresh)
            steps = range(step + 1, min(step + _BLOCK, protocol.steps if step >= 0 else 0) + 1)
            try:
                state = _block(
                    system, protocol, record, state, steps, partial(seeded, 2, step - first)
                )
            finally:
                record.blank_stopped(steps[0])
            step = steps[-1]
            bar.update(len(steps))
            found = astray(system, state, conserved, protocol, step)
            if new := {key: cause for key, cause in found.items() if key not in record.stopped}:
                check_losses(len(record.stopped), new, protocol, system.model.name)
                record.stop(new, max(steps[0], 0))  # they failed at some step of this block
            if record.stopped:
                state = parked(system, state, list(record.stopped))
            mode = {"compiled": system.compiled is not None}
            record.checkpoint({"step": step, "state": state, "conserved": conserved} | mode)
            yield


def _block(
    system: System,
    protocol: Protocol,
    record: Record,
    before: State,
    steps: range,
    seeded: Callable[[], torch.Generator],
) -> State:
    """`advance`, and repeat with a checked neighbour list if an unchecked one became invalid."""
    filled = list(record.filled)
    for trusting in (_trusts(system), False):
        system.relist(before.positions, trusting)
        record.filled = list(filled)
        state = advance(system, protocol, record, before, steps, seeded())
        if system.table_held():
            break
    return state


def advance(
    system: System,
    protocol: Protocol,
    record: Record,
    state: State,
    steps: range,
    generator: torch.Generator,
) -> State:
    """Take these ``steps``. Steps numbered 0 or less belong to the warm-up."""
    integrator = protocol.integrator if steps[0] > 0 else protocol.warm_up_integrator
    for step in steps:
        state = integrator.step(
            system, state, generator, step > 0 and step % protocol.sample_every == 0
        )
        if step > 0:
            record.add(step, state)
    return state


def _trusts(system: System) -> bool:
    """On an accelerator, rarely repeating a block costs less than checking the list every step."""
    return not system.start.is_cpu
