"""Langevin dynamics by OpenMM, for particles whose number and species change between its runs."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import openmm

from ..pairs import Fluid
from .moves import FRICTION, TURN
from .openmm_forces import ABSENT, SlotForce, pair_force

# With nm, kJ/mol and amu as sigma, epsilon and the mass, a picosecond is the reduced time.
_KELVIN = 1 / openmm.unit.MOLAR_GAS_CONSTANT_R.value_in_unit(
    openmm.unit.kilojoule_per_mole / openmm.unit.kelvin
)
FRAME_STEPS = 10
_SPARE = 16


class OpenMMDynamics:
    """An OpenMM context with a few more slots than there are particles; spare ones do not interact.

    The rows of the lower-triangular ``vectors`` span the box. ``externals`` holds a function for
    each species, which makes the external force from the species' index and the number of slots.
    A ``closed`` box, whose number of particles is known, needs no spare slots once it is full.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        fluid: Fluid,
        externals: Sequence[Callable[[int, int], SlotForce]],
        temperature: float,
        timestep: float,
        rng: np.random.Generator,
        platform: str | None,
        closed: int | None = None,
    ) -> None:
        self.vectors, self.fluid, self.externals, self.closed = vectors, fluid, externals, closed
        self.temperature, self.timestep, self.rng = temperature, timestep, rng
        self.platform = None if platform is None else _find_platform(platform)
        self._to_integers = TURN * np.linalg.inv(vectors)
        self._occupants = np.zeros(0, int)  # the species in each slot

    def frames(
        self, position: np.ndarray, species: np.ndarray, velocity: np.ndarray, steps: int
    ) -> Iterator[None]:
        """Run ``steps`` of MD, yielding after every `FRAME_STEPS` with ``position`` updated.

        ``position`` is (3, particles), in 32-bit fractions of the box. ``velocity`` has that shape
        too, and is updated at the end.
        """
        if not (count := len(species)):
            yield from [None] * (steps // FRAME_STEPS)
            return
        self.place(position, species)
        velocities = np.zeros((len(self._occupants), 3))
        velocities[:count] = velocity.T
        # OpenMM's velocities lag the positions by half a step, unlike ours.
        self.context.setVelocities(velocities - 0.5 * self.timestep * self.read("Forces"))
        for _ in range(steps // FRAME_STEPS):
            self.integrator.step(FRAME_STEPS)
            integers = self.read("Positions")[:count] @ self._to_integers
            position[:] = integers.T.astype(np.int64).astype(np.int32)
            yield
        velocities = self.read("Velocities") + 0.5 * self.timestep * self.read("Forces")
        velocity[:] = velocities[:count].T

    def place(self, position: np.ndarray, species: np.ndarray) -> None:
        """Put these particles into the context."""
        count = len(species)
        if not 0 <= len(self._occupants) - count <= 3 * _SPARE:
            self._build(count + _SPARE * (count != self.closed))
        wanted = np.full(len(self._occupants), ABSENT)
        wanted[:count] = species
        if changed := np.flatnonzero(wanted != self._occupants).tolist():
            for force, occupy in self._forces:
                for slot in changed:
                    occupy(slot, int(wanted[slot]))
                force.updateParametersInContext(self.context)
        self._occupants = wanted
        spare = self.rng.random((len(wanted) - count, 3))
        self.context.setPositions(np.vstack([position.T / TURN, spare]) @ self.vectors)

    def read(self, name: str) -> np.ndarray:
        """The "Positions", "Velocities" or "Forces" of all slots."""
        state = self.context.getState(**{name.lower(): True})
        return getattr(state, f"get{name}")(asNumpy=True).value_in_unit_system(
            openmm.unit.md_unit_system
        )

    def _build(self, slots: int) -> None:
        model = openmm.System()
        model.setDefaultPeriodicBoxVectors(*_reduced(self.vectors))
        for _ in range(slots):
            model.addParticle(1.0)
        # A box may be narrower than twice the cutoff by a rounding error, which OpenMM refuses.
        cutoff = min(self.fluid.cutoff, self.vectors.diagonal().min() / 2)
        self._forces = [pair_force(self.fluid, cutoff, slots)]
        self._forces += [make(species, slots) for species, make in enumerate(self.externals)]
        for force, _ in self._forces:
            model.addForce(force)
        self._occupants = np.zeros(slots, int)
        self.integrator = openmm.LangevinMiddleIntegrator(
            self.temperature * _KELVIN, FRICTION, self.timestep
        )
        self.integrator.setRandomNumberSeed(int(self.rng.integers(1, 2**31)))
        try:
            self.context = openmm.Context(model, self.integrator, *filter(None, [self.platform]))
        except openmm.OpenMMException as error:
            raise RuntimeError(f"OpenMM could not start: {error}") from None
        oblique = abs(np.tril(self.vectors, -1)).max() > 1e-9
        if oblique and self.context.getPlatform().getName() == "Reference":
            raise ValueError(
                "OpenMM's Reference platform misses some pairs of particles in an oblique box: "
                "choose the CPU platform"
            )


def _reduced(vectors: np.ndarray) -> np.ndarray:
    """The same lattice, with each vector leaning over no more than half of the earlier ones."""
    reduced = vectors.copy()
    for row, earlier in ((2, 1), (2, 0), (1, 0)):
        side = reduced[earlier, earlier]
        reduced[row] -= round(reduced[row, earlier] / side) * reduced[earlier]
        reduced[row, earlier] = reduced[row, earlier].clip(-side / 2, side / 2)  # for rounding
    return reduced


def _find_platform(name: str) -> openmm.Platform:
    platforms = [openmm.Platform.getPlatform(i) for i in range(openmm.Platform.getNumPlatforms())]
    for platform in platforms:
        if platform.getName().lower() == name.lower():
            return platform
    names = ", ".join(platform.getName() for platform in platforms)
    extra = '. Install "openmm[cuda12]" or "openmm[cuda13]", to match the driver'
    advice = extra if name.lower() == "cuda" else ""
    raise ValueError(f"OpenMM has no platform {name!r} here, only {names}{advice}")
