"""Finding the replicas that have failed, and deciding whether the run can do without them."""

import torch
from ase import units
from torch import Tensor

from .protocol import Protocol
from .system import State, System

_ENERGY_LEAK = 0.01  # the allowed energy drift in eV per atom, to which kT / 2 is added
_MOST_STOPPED = 0.25  # of the replicas; the rest would be too biased a sample
_SAFE_TIMESTEP = 1.0  # fs
_BLEW_UP = "blew up"


class UnstableRunError(RuntimeError):
    """Too many replicas failed. Repeating the same run would fail in the same way."""


def astray(
    system: System, state: State, conserved: Tensor | None, protocol: Protocol, step: int
) -> dict[int, str]:
    """Each replica whose energy diverged or that left the training data, and what happened."""
    atoms, thermal = state.positions.shape[1], units.kB * protocol.temperature
    potential, kinetic = state.energy, system.kinetic_energy(state.velocities)
    # Written so that NaN fails. The allowance of 1 eV is for a strained starting geometry.
    stable = potential.isfinite() & (kinetic < atoms * (20 * thermal + 1.0))
    if conserved is not None:
        stable &= (potential + kinetic - conserved).abs() < atoms * (_ENERGY_LEAK + thermal / 2)
    when = f"by step {step}" if step > 0 else "in the warm-up"
    faults = system.model.faults(system.graph, state.positions.flatten(0, 1))
    found = {
        replica: f"left the training data {when}: {fault.description}"
        for replica, fault in faults.items()
    }
    return found | dict.fromkeys((~stable).nonzero()[:, 0].tolist(), f"{_BLEW_UP} {when}")


def check_losses(earlier: int, new: dict[int, str], protocol: Protocol, model: str) -> None:
    """Raise if these ``new`` losses, after the ``earlier`` ones, are too many."""
    lost = earlier + len(new)
    if lost <= _MOST_STOPPED * protocol.replicas:
        return
    replica, cause = min(new.items())
    advice = [f"a temperature below {protocol.temperature:g} K"] if protocol.temperature > 0 else []
    if cause.startswith(_BLEW_UP) or protocol.timestep > _SAFE_TIMESTEP or not advice:
        advice.insert(0, f"a timestep below {protocol.timestep:g} fs")
    share = f"{lost} of {protocol.replicas} replicas failed, over a quarter: "
    raise UnstableRunError(
        f"with the model {model}, {share if protocol.replicas > 1 else ''}replica {replica} "
        f"{cause}. Use {', or '.join(advice)}"
    )


def parked(system: System, state: State, replicas: list[int]) -> State:
    """Reset these replicas to their start, at rest. The others keep their random numbers."""
    index = torch.as_tensor(replicas, device=system.start.device)
    return state._replace(
        positions=state.positions.index_copy(0, index, system.start[index]),
        velocities=state.velocities.index_fill(0, index, 0),
        forces=state.forces.index_fill(0, index, 0),
    )
