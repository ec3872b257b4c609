"""Many copies of one box, which move together as torch tensors: the engine for a GPU.

Each copy has the same number of slots. A slot holds a particle, or a ghost that interacts with
nothing. Insertion and deletion only switch a slot between the two, so no shape depends on a value,
and a whole stretch of steps runs without waiting for the host.
"""

import logging
import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ...compute.devices import Device, Function, replayed, to_device
from ...jobs.shards import SampleRejected
from . import moves
from .particles import STRETCH, Particles

MOST_PARTICLES = 6000
_ROUNDS, _SWITCHES = 8, 4  # in a stretch: draws of new ghosts, and switches after each
_CHECK_EVERY = 50  # stretches
_STEEPEST = 500.0  # the cap on pair energies / T, so that subtracting one from a sum stays exact
_PAIRS_AT_ONCE = {"cpu": 2**18}
_MANY_PAIRS = 2**26
_WORTH_COMPILING = 5e11  # pairs times steps


class Replicas:
    """``copies`` of the ``source``, each with new velocities, for a run of about ``steps`` each."""

    velocity: Tensor  # like the position, (3, copies, slots)
    _two_steps: Function
    _switch: Function

    def __init__(self, source: Particles, copies: int, steps: int, device: Device) -> None:
        self.source, self.system, self.device = source, source.system, torch.device(device)
        system, count = self.system, source.count
        self._random = torch.Generator(device if self.device.type == "cuda" else "cpu")
        self._random.manual_seed(int(source.rng.integers(2**62)))
        self._lengths = self._tensor(np.reshape(system.lengths, (3, 1, 1)))
        self._shape = self._tensor(np.reshape(system.shape, (3, 1, 1)))
        tables = moves.pair_tables(system.fluid)[system.fluid.pair_index]
        energy, push = np.moveaxis(tables, -1, 0)  # each (species, species, knots)
        self._energy = self._tensor((energy / system.temperature).clip(max=_STEEPEST))
        self._push, self._scale = self._tensor(push), moves.KNOTS / system.fluid.cutoff**2
        if system.chemical_potential is not None:
            mus = np.array(system.chemical_potential, ndmin=1) / system.temperature
            self._reservoir = self._tensor(mus + math.log(len(mus) * system.volume))
        slots = self._slots_for(count)
        self._fused = self.device.type == "cuda" and copies * slots**2 * steps > _WORTH_COMPILING
        places = source.position[:, None, :count] / 2**32 % 1
        self.position = self._padded(self._tensor(places) * self._lengths, slots, copies)
        self.species = self._padded(
            to_device(source.species[None, :count], device).long(), slots, copies
        )
        self.present = self._padded(torch.ones_like(self.species[:1, :count]) > 0, slots, copies)
        self._prepare()

    def run(self, steps: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Mean particles a voxel, counts (stretches, copies, species) and accepted exchanges."""
        self._resize()
        species_count, copies = self.system.fluid.species, len(self.species)
        histogram = self.species.new_zeros(species_count * math.prod(self.system.shape))
        rows, accepted, fastest = [], histogram.new_zeros(()), self.velocity.new_zeros(())
        for left in reversed(range(steps // STRETCH)):
            accepted = accepted + self.stretch(histogram)
            fastest = fastest.maximum(self.velocity.abs().max())
            rows.append(
                torch.stack([self.present & (self.species == n) for n in range(species_count)]).sum(
                    2
                )
            )
            if left % _CHECK_EVERY == 0:
                self.source.check_speed(float(fastest))
        counts = torch.stack(rows).mT.numpy(force=True)
        if self.system.particles is None and counts.sum(axis=2).max() == self.species.shape[1]:
            raise SampleRejected("the loading drifted up fast, as the fluid condensed: run longer")
        means = histogram.numpy(force=True) / (len(rows) * copies * STRETCH / 2)
        return means.reshape(species_count, *self.system.shape), counts, int(accepted)

    def stretch(self, histogram: Tensor) -> Tensor:
        """Run exchanges, then MD. Fill ``histogram``, and return the accepted exchanges."""
        accepted = histogram.new_zeros(())
        for _ in range(_ROUNDS if self.system.particles is None else 0):
            *switched, count = self._switch(
                self.position, self.species, self.present, *self._draws()
            )
            (self.position, self.species, self.present), accepted = switched, accepted + count
        forces = self._forces(self.position, self.species, self.present)[:2]
        keep = math.exp(-moves.FRICTION * moves.THERMOSTAT_EVERY * self.system.timestep)
        weights = self.present.flatten().long()
        for step in range(0, STRETCH, 2):
            if step % moves.THERMOSTAT_EVERY == 0:
                self.velocity = keep * self.velocity + math.sqrt(1 - keep**2) * self._thermal()
            state = self.position, self.velocity, *forces, self.species, self.present
            self.position, self.velocity, *forces, voxels = self._two_steps(*state)
            histogram.index_add_(0, voxels, weights)
        return accepted

    def hand_back(self) -> None:
        """Put the first copy into the source."""
        source, chosen = self.source, self.present[0]
        source.count = count = int(chosen.sum())
        turns = (self.position / self._lengths)[:, 0, chosen].double().numpy(force=True) * 2**32
        source.position[:, :count] = turns.astype(np.int64).astype(np.int32)
        source.velocity[:, :count] = self.velocity[:, 0, chosen].numpy(force=True)
        source.species[:count] = self.species[0, chosen].numpy(force=True)

    def _steps(self, *state: Tensor) -> Sequence[Tensor]:
        """Two velocity Verlet steps. A particle that would enter a hard wall turns back."""
        position, velocity, outer, inner, species, present = state
        timestep = self.system.timestep
        for _ in range(2):
            velocity = velocity + timestep / 2 * (outer + inner)
            moved = (position + timestep * velocity) % self._lengths
            energy, pushed = self._external(moved, species, present)
            free = energy < math.inf
            position, outer = moved.where(free, position), pushed.where(free, outer)
            inner = self._over_pairs(_pair_forces, position, species, present, self._push)
            velocity = velocity.where(free, -velocity) + timestep / 2 * (outer + inner)
        x, y, z = (position / self._lengths * self._shape).minimum(self._shape - 1).long()
        nx, ny, nz = self.system.shape
        return position, velocity, outer, inner, (((species * nx + x) * ny + y) * nz + z).flatten()

    def _switches(self, *state: Tensor) -> Sequence[Tensor]:
        """Draw new ghosts, then switch a few slots, each picked by its Metropolis odds.

        Accepting with the ratio of the summed odds before and after keeps detailed balance.
        One pick is worth an attempt on every slot.
        """
        position, species, present, places, new_species, chances = state
        position, species = position.where(present, places), species.where(present, new_species)
        own = (
            self._potential(position, species) / self.system.temperature - self._reservoir[species]
        )
        binding = self._over_pairs(_pair_energies, position, species, present, self._energy)[0]
        slots, accepted = torch.arange(species.shape[1], device=self.device), species.new_zeros(())

        def odds(binding: Tensor, present: Tensor) -> Tensor:
            ghosts = (~present).sum(1, keepdim=True) + present
            cost = own + binding + ghosts.log()
            return cost.where(present, -cost).clamp(max=0).exp()

        weights = odds(binding, present)
        for pick, chance in chances:
            running = weights.cumsum(1)
            total = running[:, -1:]
            chosen = (running <= pick * total).sum(1, keepdim=True).clamp(max=len(slots) - 1)
            centre, switch = position.gather(2, chosen.expand(3, -1, -1)), slots == chosen
            square = _nearest(position - centre, self._lengths).square().sum(0)
            bond = _look_up(self._energy, species, species.gather(1, chosen), square * self._scale)
            changed = binding + (-bond).where(present.gather(1, chosen), bond) * ~switch
            after = odds(changed, present ^ switch)
            taken = chance * after.sum(1, keepdim=True) < total
            binding, weights = changed.where(taken, binding), after.where(taken, weights)
            present, accepted = present ^ (switch & taken), accepted + taken.sum()
        return position, species, present, accepted

    def _forces(self, position: Tensor, species: Tensor, present: Tensor) -> Sequence[Tensor]:
        inner = self._over_pairs(_pair_forces, position, species, present, self._push)
        return self._external(position, species, present)[1], inner

    def _potential(self, position: Tensor, species: Tensor) -> Tensor:
        x, y, z = position
        energy, *others = (each(x, y, z, torch) for each in self.system.potentials)
        for index, other in enumerate(others, 1):
            energy = other.where(species == index, energy)
        return energy

    def _external(self, position: Tensor, species: Tensor, present: Tensor) -> Sequence[Tensor]:
        with torch.enable_grad():
            energy = self._potential(position := position.detach().requires_grad_(), species)
            (slope,) = torch.autograd.grad(energy.sum(), position)
        return energy.detach(), (-slope).where(present, 0)

    def _over_pairs(self, kernel: Callable[..., Tensor], *state: Tensor) -> Tensor:
        """Apply ``kernel``. Compiled, it stores no pairs; eagerly, chunks bound the memory."""
        position, species, present, table = state
        constants = table, self._lengths, self._scale
        if self._fused:
            try:
                return _compiled(kernel)(position, species, present, *constants)
            except RuntimeError as error:
                logging.getLogger("sim_data").warning("going on without compiled code: %s", error)
                self._fused = False
        size = max(1, _PAIRS_AT_ONCE.get(self.device.type, _MANY_PAIRS) // species.shape[1] ** 2)
        parts = zip(position.split(size, 1), species.split(size), present.split(size), strict=True)
        return torch.cat([kernel(*part, *constants) for part in parts], 1)

    def _resize(self) -> None:
        """Add slots where ghosts run short. The equilibrium does not depend on their number."""
        most, slots = int(self.present.sum(1).max()), self.species.shape[1]
        if self._slots_for(most) > slots:
            self.position, self.species, self.present = (
                self._padded(each, self._slots_for(most), len(self.species))
                for each in (self.position, self.species, self.present)
            )
            self._prepare()

    def _prepare(self) -> None:
        self.velocity = self._thermal()
        slots = self.position, self.species, self.present
        state = self.position, self.velocity, *self._forces(*slots), self.species, self.present
        self._two_steps = replayed(self._steps, *state)
        if self.system.particles is None:
            self._switch = replayed(self._switches, *slots, *self._draws())

    def _slots_for(self, count: int) -> int:
        if count > MOST_PARTICLES:
            raise ValueError(f"the torch engine takes {MOST_PARTICLES:,} particles, got {count:,}")
        return self.system.particles or 16 * math.ceil((1.25 * count + 32) / 16)

    def _draws(self) -> Sequence[Tensor]:
        places, new_species, chances = (
            self.position.new_empty(shape).uniform_(generator=self._random)
            for shape in (
                self.position.shape,
                self.species.shape,
                (_SWITCHES, 2, len(self.species), 1),
            )
        )
        return places * self._lengths, (new_species * self.system.fluid.species).long(), chances

    def _thermal(self) -> Tensor:
        spread = math.sqrt(self.system.temperature)
        return torch.empty_like(self.position).normal_(0, spread, generator=self._random)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return to_device(values, self.device, torch.float32)

    @staticmethod
    def _padded(values: Tensor, slots: int, copies: int) -> Tensor:
        padded = values.new_zeros(*values.shape[:-2], copies, slots)
        padded[..., : values.shape[-1]] = values
        return padded


@cache
def _compiled(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return torch.compile(kernel, dynamic=True)


def _nearest(offsets: Tensor, lengths: Tensor) -> Tensor:
    return offsets - lengths * (offsets / lengths).round()


def _look_up(table: Tensor, first: Tensor, second: Tensor, place: Tensor) -> Tensor:
    """Interpolate the table of the species ``first`` and ``second``, at ``place`` in knots."""
    place = place.clamp(max=moves.KNOTS + 1)
    knot = (first * table.shape[1] + second) * table.shape[2] + place.long()
    return table.flatten()[knot].lerp(table.flatten()[knot + 1], place.frac())


def _pairs(
    position: Tensor, species: Tensor, present: Tensor, table: Tensor, lengths: Tensor, scale: float
) -> tuple[list[Tensor], Tensor]:
    """The offsets along each axis, and the table's value: all (copies, slots, slots)."""
    x, y, z = (
        _nearest(position[n, :, :, None] - position[n, :, None], lengths[n]) for n in range(3)
    )
    values = _look_up(table, species[:, :, None], species[:, None], (x * x + y * y + z * z) * scale)
    slots = torch.arange(species.shape[1], device=species.device)
    return [x, y, z], values * (present[:, None] & (slots[:, None] != slots))


def _pair_forces(position: Tensor, species: Tensor, present: Tensor, *constants: Tensor) -> Tensor:
    offsets, push = _pairs(position, species, present, *constants)  # type: ignore[arg-type]
    return torch.stack([(push * each).sum(2) for each in offsets]) * present


def _pair_energies(*arguments: Tensor) -> Tensor:
    return _pairs(*arguments)[1].sum(2)[None]  # type: ignore[arg-type]
