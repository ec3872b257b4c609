"""The uniform fluid: its equation of state and phase diagram, all from phi(rho, T)."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..functionals.base import Functional
from ..functionals.validity import OutOfRangeError

_POINTS = 512
_NEWTON_STEPS = 3
_PURE = np.ones(1)  # the mole fractions of a pure fluid
_BALANCE = 1e-3  # the allowed difference in mu / T and p / T between coexisting phases
SOFT = 0.1  # below this (dp/drho) / T, dilute and dense states may compete in a pore


@dataclass(frozen=True)
class Coexistence:
    """Liquid and vapour in equilibrium."""

    temperature: float
    liquid_density: float
    vapour_density: float
    pressure: float
    chemical_potential: float


@dataclass(frozen=True)
class CriticalPoint:
    """The critical point, at which liquid and vapour become one phase."""

    temperature: float
    density: float
    pressure: float


def pressure(fluid: Functional, density: Any, temperature: Any) -> Any:
    """p = T (rho + rho phi' - phi), with the van der Waals loop. Arguments broadcast."""
    rho, t, phi, slope, _ = _checked_derivatives(fluid, density, temperature)
    return (t * (rho + rho * slope - phi))[()]


def chemical_potential(fluid: Functional, density: Any, temperature: Any) -> Any:
    """mu = T (ln rho + phi'), for a thermal wavelength of 1."""
    rho, t, _, slope, _ = _checked_derivatives(fluid, density, temperature)
    with np.errstate(divide="ignore"):
        return (t * (np.log(rho) + slope))[()]


def compressibility(fluid: Functional, density: Any, temperature: Any) -> Any:
    """1 / (rho dp/drho) at constant temperature; negative inside the spinodal."""
    rho, t, _, _, curvature = _checked_derivatives(fluid, density, temperature)
    with np.errstate(divide="ignore"):
        return (1 / (rho * t * (1 + rho * curvature)))[()]


def bulk_density(fluid: Functional, chemical_potential: float, temperature: float) -> float:
    """The density of the stable uniform phase at this chemical potential."""
    curve = Isotherm(fluid, temperature)
    if not math.isfinite(chemical_potential):
        raise ValueError(f"the chemical potential must be finite, got {chemical_potential}")
    target = chemical_potential / temperature
    if target > curve.mu[-1]:
        raise OutOfRangeError(
            f"a chemical potential of {chemical_potential:g} needs a density past the model's "
            f"{curve.density[-1]:.3g} at temperature {temperature:g}: keep it below "
            f"{curve.mu[-1] * temperature:.3g}"
        )
    phases = np.array([curve.on_branch(target, rows) for rows in curve.branches]).clip(1e-300)
    mus, pressures, stiffness = curve.at(phases)
    stable = int((pressures + phases * (target - mus)).argmax())  # the lower grand potential
    step = np.clip((target - mus[stable]) / max(stiffness[stable], 1e-6), -2e-3, 2e-3)
    return float(min(phases[stable] * math.exp(step), curve.density[-1]))


def density_at_pressure(fluid: Functional, pressure_: Any, temperature: float) -> Any:
    """The density of the stable uniform phase at each pressure."""
    return Isotherm(fluid, temperature).density_at(pressure_)[()]


def has_phases(fluid: Functional, temperature: float, margin: float = SOFT) -> bool:
    """Whether states may compete in a pore, since the species demix or one of them condenses.

    A species counts as condensing if its (dp/drho) / T falls below the ``margin``.
    """
    curves = (Isotherm(fluid, temperature, alone) for alone in np.eye(fluid.species))
    return any(curve.stiffness.min() < margin for curve in curves) or may_demix(fluid, temperature)


def may_demix(fluid: Functional, temperature: float) -> bool:
    """Whether the densest uniform mixture of any two species is nearly unstable."""
    unit, steps = np.eye(fluid.species), np.linspace(0.1, 0.9, 9)[:, None]
    lines = [steps * a + (1 - steps) * b for a, b in itertools.combinations(unit, 2)]
    if not lines:
        return False
    densities = fluid.trained.densest(temperature) * np.concatenate(lines) / fluid.volumes
    hessians = fluid.bulk_derivatives(densities.T, np.array([temperature]))[2].T
    roots = np.sqrt(densities)
    stiffness = unit + hessians * roots[:, None] * roots[:, :, None]
    return bool(np.linalg.eigvalsh(stiffness).min() < SOFT)


def energy_per_particle(fluid: Functional, density: np.ndarray, temperature: float) -> np.ndarray:
    """The potential energy of the uniform fluid, d phi / d(1 / T) / rho."""
    betas = np.array([0.999, 1.001]) / temperature
    warm, cold = (_derivatives(fluid, density, np.array([1 / beta]))[0] for beta in betas)
    return np.asarray((cold - warm) / np.diff(betas) / density)


def spinodal(fluid: Functional, temperature: float) -> tuple[float, float]:
    """The densities at which the vapour and the liquid lose their stability."""
    curve = Isotherm(fluid, temperature)
    vapour, liquid = (
        np.interp(0, curve.stiffness[[inside, outside]], curve.density[[inside, outside]])
        for inside, outside in curve.loop_ends()
    )
    return float(vapour), float(liquid)


def coexistence(fluid: Functional, temperature: float) -> Coexistence:
    """Liquid and vapour at equal pressure and chemical potential."""
    curve = Isotherm(fluid, temperature)
    (_, vapour_end), (_, liquid_start) = curve.loop_ends()

    mus = np.linspace(curve.mu[liquid_start], min(curve.mu[vapour_end], curve.mu[-1]), _POINTS)
    vapour, liquid = (
        np.interp(mus, curve.mu[rows], curve.pressure[rows])
        for rows in (slice(vapour_end + 1), slice(liquid_start, None))
    )
    if not (mus[0] < mus[-1] and liquid[0] < vapour[0] and liquid[-1] > vapour[-1]):
        raise _unresolved(curve)
    mu = float(np.interp(0, liquid - vapour, mus))
    phases = np.array([curve.estimate(mu, dense) for dense in (False, True)])
    for _ in range(_NEWTON_STEPS):  # on each branch, dp = rho dmu
        own, pressures, stiffness = curve.at(phases)
        mu = float(np.diff(phases * own - pressures)[0] / np.diff(phases)[0])
        saturation = float(pressures[0] + phases[0] * (mu - own[0]))
        phases = phases * np.exp(((mu - own) / stiffness.clip(1e-6)).clip(-0.01, 0.01))
    own = curve.at(phases)[0]
    highest = (curve.pressure + curve.density * (mu - curve.mu)).max()
    if abs(own - mu).max() > _BALANCE or highest > saturation + _BALANCE:
        raise _unresolved(curve)
    dense, dilute = np.minimum(phases[::-1], curve.density[-1]).tolist()
    return Coexistence(temperature, dense, dilute, saturation * temperature, mu * temperature)


def _unresolved(curve: "Isotherm") -> OutOfRangeError:
    if len(curve.branches) > 2:
        cause = "the model's isotherm has more than one loop there: choose a lower temperature"
    elif curve.stiffness.min() > -SOFT:
        cause = "that is too near the critical point: choose a lower temperature"
    else:
        cause = "the liquid is denser than the model's range: choose a higher temperature"
    return OutOfRangeError(
        f"coexistence at temperature {curve.temperature:g} cannot be resolved, since {cause}"
    )


def critical_point(fluid: Functional) -> CriticalPoint:
    """The point where the van der Waals loop closes; it has classical, mean-field exponents."""
    from scipy.optimize import brentq

    low, high = fluid.trained.temperatures[0], fluid.trained.temperatures[-1]
    if not Isotherm(fluid, low).has_loop or Isotherm(fluid, high).has_loop:
        raise OutOfRangeError(f"the model has no critical point between {low:g} and {high:g}")
    temperature = brentq(lambda t: Isotherm(fluid, t).stiffness.min(), low, high, xtol=1e-6)
    curve = Isotherm(fluid, temperature)
    density = float(curve.density[curve.stiffness.argmin()])
    return CriticalPoint(temperature, density, float(pressure(fluid, density, temperature)))


class Isotherm:
    """mu / T, p / T and the stiffness (dp/drho) / T, over the model's range of density.

    A mixture needs its mole ``fractions``, and is treated as one fluid of that fixed composition.
    """

    def __init__(
        self, fluid: Functional, temperature: float, fractions: np.ndarray = _PURE
    ) -> None:
        self.fluid, self.temperature, self.fractions = fluid, temperature, fractions
        _check_species(fluid, fractions)
        densest = fluid.trained.densest(temperature) / (fractions @ fluid.volumes)
        self.density = np.linspace(1e-3, 1, _POINTS) ** 2 * densest
        self.mu, self.pressure, self.stiffness = self.at(self.density)
        self.unstable = np.flatnonzero(self.stiffness < 0)
        self.has_loop, self.is_soft = len(self.unstable) > 0, self.stiffness.min() < SOFT
        ends = np.flatnonzero(np.diff(self.stiffness >= 0, prepend=False, append=False))
        self.branches = [slice(*pair) for pair in ends.reshape(-1, 2).tolist()]

    def at(self, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        phi, slope, curvature = _derivatives(
            self.fluid, rho, np.array([self.temperature]), self.fractions
        )
        return np.log(rho) + slope, rho + rho * slope - phi, 1 + rho * curvature

    def density_at(self, pressures: Any) -> np.ndarray:
        """The density of the stable phase at each pressure, which is not divided by T."""
        wanted, table, rho = np.divide(pressures, self.temperature), self.pressure, self.density
        if not ((wanted > 0) & (wanted <= table[-1] * (1 + 1e-12))).all():
            raise OutOfRangeError(
                f"at temperature {self.temperature:g}, pressures must be above 0 and at most "
                f"{self.temperature * table[-1]:.4g}"
            )
        # Of the branches that reach a pressure, the stable one has the lowest chemical potential.
        shape, wanted, options, mus = wanted.shape, wanted.ravel(), [], []
        for rows in self.branches:
            option = np.interp(wanted, table[rows], rho[rows])
            options.append(np.where((wanted < table[0]) & (rows.start == 0), wanted, option))
            own, reached, _ = self.at(options[-1])
            mus.append(own + (wanted - reached) / options[-1])
            if rows.stop < _POINTS:  # past its spinodal, a branch does not exist
                mus[-1] = np.where(wanted > table[rows][-1] * (1 + 1e-3), np.inf, mus[-1])
        found = np.choose(np.argmin(mus, axis=0), options)
        _, reached, stiffness = self.at(found)
        miss = ((reached - wanted) / (found * stiffness)).clip(-2e-3, 2e-3)
        return np.asarray((found * (1 - miss)).clip(max=rho[-1]).reshape(shape))

    def loop_ends(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The rows just inside and just outside the loop, at each of its ends."""
        if not self.has_loop:
            raise OutOfRangeError(
                f"liquid and vapour do not coexist at temperature {self.temperature:g}, which is "
                "above the critical point: choose a lower one"
            )
        if self.unstable[-1] == _POINTS - 1:
            raise OutOfRangeError(
                f"the liquid at temperature {self.temperature:g} is denser than the model's "
                f"{self.density[-1]:.3g}: choose a higher temperature"
            )
        first, last = int(self.unstable[0]), int(self.unstable[-1])
        return (first, first - 1), (last, last + 1)

    def estimate(self, mu: float, liquid: bool) -> float:
        """The density at this mu / T on the vapour or the liquid branch, or at its end."""
        return self.on_branch(mu, self.branches[-1 if liquid else 0])

    def on_branch(self, mu: float, rows: slice) -> float:
        dilution = 0 if rows.start else min(mu - self.mu[0], 0)
        return math.exp(np.interp(mu, self.mu[rows], np.log(self.density[rows])) + dilution)


def _checked_derivatives(fluid: Functional, density: Any, temperature: Any) -> list[np.ndarray]:
    rho, t = np.broadcast_arrays(np.asarray(density, float), np.asarray(temperature, float))
    if not (rho >= 0).all():
        raise ValueError(f"the density must be a number, 0 or more, got {rho.min()}")
    for value in np.unique(t):
        fluid.trained.check_uniform(rho[t == value].max(initial=0), value)
    return [rho, t, *(v.reshape(rho.shape) for v in _derivatives(fluid, rho.ravel(), t.ravel()))]


def _derivatives(
    fluid: Functional, density: np.ndarray, temperature: np.ndarray, fractions: np.ndarray = _PURE
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """phi and its first two derivatives in the total density, at fixed mole ``fractions``."""
    _check_species(fluid, fractions)
    phi, slopes, hessian = fluid.bulk_derivatives(np.outer(fractions, density), temperature)
    return phi, fractions @ slopes, np.einsum("i,ijp,j->p", fractions, hessian, fractions)


def _check_species(fluid: Functional, fractions: np.ndarray) -> None:
    if len(fractions) != fluid.species:
        raise ValueError(
            "this is for a pure fluid, but the model is of a mixture: use `solve`, `isotherm`, "
            "`selectivity` or `cdft.uniform_mixture`"
        )
