"""The gas outside a solid: one real gas or a mixture, and its states in reduced units."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sim_data import Fluid, Mie
from sim_data.fields import LENNARD_JONES

from ..functionals.base import Functional
from ..functionals.two_grid import TwoGridFunctional
from ..functionals.validity import OutOfRangeError
from ..properties.bulk import Isotherm, has_phases
from ..properties.failures import Failure, attempt
from ..properties.mixtures import reservoir, uniform_mixture
from .gases import Gas, find_gas

Gases = Gas | str | Mapping[Gas | str, float]
_MOST_GASES = 3
_WIDEST_RATIOS = 1.2, 2.5  # of sigma and of epsilon; those of the built-in gases lie within
_SAME_PHASE = 0.05


@dataclass(frozen=True)
class Feed:
    """The ``gases`` and their mole ``fractions``."""

    gases: tuple[Gas, ...]
    fractions: np.ndarray

    @classmethod
    def of(cls, given: Gases) -> Self:
        """From a gas, a mapping of gases to mole fractions, or text like "Xe=0.2,Kr=0.8"."""
        if isinstance(given, Mapping):
            parts = list(given.items())
        else:
            parts = _parsed(given) if isinstance(given, str) and "=" in given else [(given, 1.0)]
        gases = tuple(find_gas(gas) if isinstance(gas, str) else gas for gas, _ in parts)
        fractions = np.array([fraction for _, fraction in parts], float)
        if not 1 <= len({gas.name for gas in gases}) == len(gases) <= _MOST_GASES:
            raise ValueError(f"a feed must hold 1 to {_MOST_GASES} gases, of different names")
        is_whole = any(math.isclose(fractions.sum(), whole, rel_tol=0.011) for whole in (1, 100))
        if not ((fractions > 0).all() and is_whole):
            raise ValueError(
                "the mole fractions of a feed must be positive, and add up to 1 or 100, "
                f"got {fractions.tolist()}"
            )
        constants = np.array([(gas.sigma, gas.epsilon) for gas in gases])
        if (constants.max(axis=0) / constants.min(axis=0) > _WIDEST_RATIOS).any():
            raise ValueError(
                "the gases of a mixture may differ by a factor of {} in sigma and {} in epsilon: "
                "for others, train a model with `cdft learn`".format(*_WIDEST_RATIOS)
            )
        return cls(gases, fractions / fractions.sum())

    @property
    def name(self) -> str:
        parts = zip(self.fractions, self.gases, strict=True)
        mixture = " + ".join(f"{100 * x:.4g}% {gas.name}" for x, gas in parts)
        return mixture if len(self.gases) > 1 else self.gases[0].name

    @property
    def unit(self) -> Gas:
        """The gas that sets the reduced units: as small as the smallest, as deep as the deepest."""
        sigma = min(gas.sigma for gas in self.gases)
        return Gas(sigma, max(gas.epsilon for gas in self.gases), self.name)

    def functional(self, model: Functional) -> Functional:
        """The functional of this feed, from a ``model`` of the pure Lennard-Jones fluid."""
        is_usable = model.slack if len(self.gases) == 1 else isinstance(model, TwoGridFunctional)
        if model.fluid != LENNARD_JONES or not is_usable:
            raise ValueError(
                f"the model {model.name} cannot stand for a real gas, which needs a model of any "
                "spacing for the pure Lennard-Jones fluid: use ljts"
            )
        if len(self.gases) == 1:
            return model
        assert isinstance(model, TwoGridFunctional)
        sigma, epsilon = self.unit.sigma, self.unit.epsilon
        pairs = [Mie(sigma=gas.sigma / sigma, epsilon=gas.epsilon / epsilon) for gas in self.gases]
        return model.mixed(Fluid.lorentz_berthelot(pairs))

    def reduced_temperature(self, fluid: Functional, kelvin: float) -> float:
        ends = np.take(fluid.trained.temperatures, [0, -1])
        low, high = self.unit.epsilon * ends
        if not low <= kelvin <= high:
            raise OutOfRangeError(
                f"{kelvin:g} K is outside the model's {low:.1f} to {high:.1f} K for {self.name}: "
                "choose a temperature within that range"
            )
        return float(np.clip(kelvin / self.unit.epsilon, *ends))

    def states(
        self, fluid: Functional, temperature: float, bars: Sequence[float] | np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray | Failure]]:
        """The total density at each pressure, and the chemical potentials or why there are none."""
        curve, subject = Isotherm(fluid, temperature, self.fractions), self.unit
        highest = subject.bar * temperature * curve.pressure[-1]
        too_high = OutOfRangeError(
            f"{self.name} at {temperature * subject.epsilon:g} K is denser than the model's range "
            f"above {highest:.4g} bar, even outside the solid: lower the pressure"
        )
        if not (served := np.less(bars, highest)).any():
            raise too_high
        bulk = np.full(len(bars), np.nan)
        bulk[served] = curve.density_at(np.compress(served, bars) / subject.bar)
        may_split = len(self.gases) > 1 and has_phases(fluid, temperature)
        states = zip(bulk, served, strict=True)
        return bulk, [
            attempt(self._levels, curve, rho, may_split) if ok else too_high for rho, ok in states
        ]

    def _levels(self, curve: Isotherm, density: float, may_split: bool) -> np.ndarray:
        fluid, temperature, densities = curve.fluid, curve.temperature, density * self.fractions
        if len(self.gases) == 1:
            return temperature * curve.at(densities)[0]
        state = attempt(uniform_mixture, fluid, densities * (1 - 1e-9), temperature)
        if isinstance(state, Failure) or (
            may_split
            and not np.allclose(
                reservoir(fluid, state.chemical_potentials, temperature)[0],
                densities,
                _SAME_PHASE,
                0,
            )
        ):
            raise OutOfRangeError(
                f"{self.name} would partly condense at this pressure, even outside the solid: "
                "lower the pressure, or give the composition of the vapour"
            )
        return state.chemical_potentials


def _parsed(text: str) -> list[tuple[Gas | str, float]]:
    part = r"([^\s=,;+]+)\s*=\s*(\d*\.?\d+(?:e-?\d+)?)\s*%?"
    if not re.fullmatch(rf"(\s*{part}\s*[,;+]?)+\s*", text, re.I):
        raise ValueError(f"a mixture must be written like xenon=0.2,krypton=0.8, got {text!r}")
    return [(name, float(fraction)) for name, fraction in re.findall(part, text, re.I)]
