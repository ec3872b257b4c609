"""Pair potentials and external potentials as OpenMM's forces."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import openmm

from ..pairs import LENNARD_JONES, Fluid, Mie
from ..potentials import Potential

ABSENT = -1  # the species of an empty slot
_PAIR_KNOTS = 1024


class SlotForce(NamedTuple):
    """A force on slots that all begin with species 0. ``occupy(slot, species)`` changes one."""

    force: openmm.Force
    occupy: Callable[[int, int], None]


def pair_force(fluid: Fluid, cutoff: float, slots: int) -> SlotForce:
    """The forces between the particles of a ``fluid``."""
    force, occupy = _lennard_jones(slots) if fluid == LENNARD_JONES else _any_pairs(fluid, slots)
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(cutoff)
    return SlotForce(force, occupy)


def _lennard_jones(slots: int) -> SlotForce:
    """OpenMM's fastest force. It truncates without a shift, which changes no force."""
    force = openmm.NonbondedForce()
    force.setUseDispersionCorrection(False)
    for _ in range(slots):
        force.addParticle(0, 1, 1)
    return SlotForce(
        force, lambda slot, species: force.setParticleParameters(slot, 0, 1, int(species != ABSENT))
    )


def _any_pairs(fluid: Fluid, slots: int) -> SlotForce:
    """A term for each pair of species: a formula for `Mie`, or a spline for a `Table`."""
    force, terms = openmm.CustomNonbondedForce(""), []
    for first, second, pair in zip(*np.triu_indices(fluid.species), fluid.pairs, strict=True):
        if isinstance(pair, Mie):
            energy = pair(_Formula("r"), SimpleNamespace(clip=_clip))
        else:  # asinh straightens the steep core; beyond its end, OpenMM takes a spline to be zero
            knots = np.arcsinh(pair(np.linspace(0, pair.reach, _PAIR_KNOTS))).tolist()
            name = f"pair{first}{second}"
            force.addTabulatedFunction(name, openmm.Continuous1DFunction(knots, 0, pair.reach))
            energy = f"sinh({name}(r))"
        terms.append(f"delta(first-{first})*delta(second-{second})*{energy}")
    force.setEnergyFunction(
        "+".join(terms) + "; first=min(species1,species2); second=max(species1,species2)"
    )
    force.addPerParticleParameter("species")
    for _ in range(slots):
        force.addParticle([0])
    return SlotForce(force, lambda slot, species: force.setParticleParameters(slot, [species]))


def formula_force(potential: Potential, species: int, slots: int) -> SlotForce:
    """The force of an external ``potential`` on one ``species``."""
    force = openmm.CustomExternalForce(f"delta(species-{species})*{expression(potential)}")
    force.addPerParticleParameter("species")
    for slot in range(slots):
        force.addParticle(slot, [0])
    return SlotForce(force, lambda slot, kind: force.setParticleParameters(slot, slot, [kind]))


def table_force(
    energy: str, values: np.ndarray, cell: np.ndarray, species: int, slots: int
) -> SlotForce:
    """The force on one ``species`` of a periodic potential.

    ``energy`` is a formula in ``table``, a spline through ``values`` at the voxel centres of the
    ``cell``. This is a "bond" of one particle, since OpenMM's external force takes no tables.
    """
    to_voxels = np.linalg.inv(cell) * values.shape
    voxel = ",".join("({})*x1+({})*y1+({})*z1-0.5".format(*column) for column in to_voxels.T)
    force = openmm.CustomCompoundBondForce(
        1, f"delta(species-{species})*({energy}); table=spline({voxel})"
    )
    # A periodic spline needs a few points along each axis, and the first of them again at the end.
    values = np.tile(values, [-(-3 // size) for size in values.shape])
    closed = np.pad(values, (0, 1), "wrap")
    bounds = [bound for size in values.shape for bound in (0, size)]
    spline = openmm.Continuous3DFunction(*closed.shape, closed.ravel("F").tolist(), *bounds, True)
    force.addTabulatedFunction("spline", spline)
    force.addPerBondParameter("species")
    for slot in range(slots):
        force.addBond([slot], [0])
    return SlotForce(force, lambda slot, kind: force.setBondParameters(slot, [slot], [kind]))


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
