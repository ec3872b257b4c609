"""A box of particles that is moved by OpenMM, with insertions and deletions between its runs."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import openmm

from ..pairs import LENNARD_JONES
from ..potentials import Hard, Potential
from ..system import FluidSystem
from . import moves
from .particles import Particles

# With nm, kJ/mol and amu as sigma, epsilon and the mass, a picosecond is the reduced time.
_KELVIN = 1 / openmm.unit.MOLAR_GAS_CONSTANT_R.value_in_unit(
    openmm.unit.kilojoule_per_mole / openmm.unit.kelvin
)
_HISTOGRAM_EVERY = 10
_SPARE = 16


class OpenMMParticles(Particles):
    """The OpenMM context holds a few more particles than are in use; spare ones do not interact."""

    def __init__(self, system: FluidSystem, rng: np.random.Generator, platform: str | None) -> None:
        super().__init__(system, rng)
        if system.fluid != LENNARD_JONES:
            raise ValueError("the OpenMM engine runs Lennard-Jones alone: use the numba engine")
        if any(isinstance(term.profile, Hard) for term in system.potentials[0].terms):
            raise ValueError("OpenMM cannot integrate hard walls: use the numba engine")
        self.platform = None if platform is None else _find_platform(platform)
        self.lengths = np.array(system.lengths, dtype=float)
        self.slots = self.active = 0

    def advance(self, steps: int, histogram: np.ndarray | None = None) -> int:
        frames = steps // _HISTOGRAM_EVERY
        if not self.count:
            return frames
        if not self.slots - 3 * _SPARE <= self.count <= self.slots:
            self._build()
        self._switch_on()
        spare = self.rng.random((self.slots - self.count, 3)) * self.lengths
        self.context.setPositions(
            np.vstack([self.position[:, : self.count].T * self.box.unit, spare])
        )
        self.context.setVelocities(np.vstack([self.velocity[:, : self.count].T, 0 * spare]))
        self._kick(-0.5)  # OpenMM's velocities lag the positions by half a step, unlike ours
        for _ in range(frames):
            self.integrator.step(_HISTOGRAM_EVERY)
            position = self._read("Positions")[: self.count] / self.box.unit
            self.position[:, : self.count] = position.T.astype(np.int64).astype(np.int32)
            if histogram is not None:
                moves.deposit(self.position, self.species, self.count, histogram)
        self.velocity[:, : self.count] = self._kick(0.5)[: self.count].T
        return frames

    def _read(self, name: str) -> np.ndarray:
        state = self.context.getState(**{name.lower(): True})
        return getattr(state, f"get{name}")(asNumpy=True).value_in_unit_system(
            openmm.unit.md_unit_system
        )

    def _kick(self, steps: float) -> np.ndarray:
        velocity = self._read("Velocities") + steps * self.system.timestep * self._read("Forces")
        self.context.setVelocities(velocity)
        return velocity

    def _switch_on(self) -> None:
        for index in range(*sorted((self.active, self.count))):
            present = float(index < self.count)
            self.pairs.setParticleParameters(index, 0, 1, present)
            self.external.setParticleParameters(index, index, [present])
        if self.active != self.count:
            self.pairs.updateParametersInContext(self.context)
            self.external.updateParametersInContext(self.context)
        self.active = self.count

    def _build(self) -> None:
        system = self.system
        self.active = self.count
        self.slots = self.count + _SPARE * (self.count != system.particles)
        model = openmm.System()
        model.setDefaultPeriodicBoxVectors(*np.diag(self.lengths))
        self.pairs = openmm.NonbondedForce()  # truncation alone: the shift changes no force
        self.pairs.setNonbondedMethod(openmm.NonbondedForce.CutoffPeriodic)
        self.pairs.setCutoffDistance(system.fluid.cutoff)
        self.pairs.setUseDispersionCorrection(False)
        self.external = openmm.CustomExternalForce(f"present*{expression(system.potentials[0])}")
        self.external.addPerParticleParameter("present")
        for index in range(self.slots):
            model.addParticle(1.0)
            self.pairs.addParticle(0, 1, float(index < self.count))
            self.external.addParticle(index, [float(index < self.count)])
        model.addForce(self.pairs)
        model.addForce(self.external)
        self.integrator = openmm.LangevinMiddleIntegrator(
            system.temperature * _KELVIN, moves.FRICTION, system.timestep
        )
        self.integrator.setRandomNumberSeed(int(self.rng.integers(1, 2**31)))
        try:
            self.context = openmm.Context(model, self.integrator, *filter(None, [self.platform]))
        except openmm.OpenMMException as error:
            raise RuntimeError(f"OpenMM could not start: {error}") from None


def _find_platform(name: str) -> openmm.Platform:
    platforms = [openmm.Platform.getPlatform(i) for i in range(openmm.Platform.getNumPlatforms())]
    for platform in platforms:
        if platform.getName().lower() == name.lower():
            return platform
    names = ", ".join(platform.getName() for platform in platforms)
    extra = '. Install "openmm[cuda12]" or "openmm[cuda13]", to match the driver'
    advice = extra if name.lower() == "cuda" else ""
    raise ValueError(f"OpenMM has no platform {name!r} here, only {names}{advice}")


def expression(potential: Potential) -> str:
    """The potential in OpenMM's syntax."""
    functions = {name: _call(name) for name in ("cos", "exp", "floor", "sqrt", "tanh")}
    x, y, z = map(_Formula, "xyz")
    return str(potential(x, y, z, SimpleNamespace(**functions, clip=_clip)))


def _call(name: str) -> Callable[..., "_Formula"]:
    return lambda *arguments: _Formula(f"{name}({','.join(map(str, arguments))})")


def _clip(value: Any, low: float, high: float | None) -> "_Formula":
    return _call("max")(low, value if high is None else _call("min")(high, value))


def _infix(symbol: str) -> tuple[Callable[..., "_Formula"], Callable[..., "_Formula"]]:
    def apply(left: Any, right: Any) -> "_Formula":
        return _Formula(f"(({left}){symbol}({right}))")

    return apply, lambda right, left: apply(left, right)


class _Formula:
    """Records arithmetic as text."""

    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators
    __add__, __radd__ = _infix("+")
    __sub__, __rsub__ = _infix("-")
    __mul__, __rmul__ = _infix("*")
    __truediv__, __rtruediv__ = _infix("/")
    __pow__, __rpow__ = _infix("^")

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text
