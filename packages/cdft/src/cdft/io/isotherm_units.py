"""A measured isotherm as its file states it, and its conversion to bar, mmol/g and K."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from ase.data import atomic_masses, atomic_numbers
from ase.formula import Formula

from sim_data.storage import squashed

from ..pores.gases import GASES

RELATIVE = "p/p0"
_BARS = {
    "bar": 1.0,
    "mbar": 1e-3,
    "pa": 1e-5,
    "hpa": 1e-3,
    "kpa": 1e-2,
    "mpa": 10.0,
    "atm": 1.01325,
    "torr": 1.01325 / 760,
    "mmhg": 1.01325 / 760,
    "psi": 0.0689476,
}
_IS_RELATIVE = r"(?:relative|rel|pressure|pp[0os]?|psat|at)+"
_MMOL_PER_CM3 = 1 / 22.414  # of an ideal gas at 273.15 K and 1 atm, which is called STP
# For each unit of the amount: the mmol, the cm^3 at STP or the mg that it holds.
_MOLES = {"mol": 1e3, "mmol": 1.0, "umol": 1e-3, "\N{GREEK SMALL LETTER MU}mol": 1e-3}
_VOLUMES = {"cm3": 1.0, "cm": 1.0, "cc": 1.0, "ml": 1.0, "l": 1e3, "dm3": 1e3, "m3": 1e6}
_MASSES = {"mg": 1.0, "g": 1e3, "kg": 1e6}
_AMOUNT = re.compile(f"({'|'.join(_MOLES | _VOLUMES | _MASSES)})(kg|g|mg)1?")
_LIQUID_LIKE = 3.0  # in cm^3/g; no pore volume is larger
_MOST_DISORDER = 0.1  # the share of a branch's steps that may run against its direction


@dataclass
class Record:
    """What a file says. The lists of ``branches`` and ``saturation`` pressures may be empty."""

    pressure_unit: str = ""
    loading_unit: str = ""
    gas: str = ""
    solid: str = ""
    temperature: str = ""
    pressures: list[float] = field(default_factory=list)
    loadings: list[float] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    saturation: list[float] = field(default_factory=list)

    def converted(self) -> xr.DataArray:
        """The isotherm as `read_isotherm` returns it."""
        pressures, loadings = np.array(self.pressures, float), np.array(self.loadings, float)
        if not len(pressures):
            raise ValueError("it holds no points")
        if (bad := ~(np.isfinite(pressures + loadings) & (pressures >= 0))).any():
            raise ValueError(
                f"point {bad.argmax() + 1} has the pressure {pressures[bad][0]:g} and the loading "
                f"{loadings[bad][0]:g}: correct or remove it"
            )
        unit, factor = pressure_unit(self.pressure_unit)
        if unit == RELATIVE and factor * pressures.max() > 1.1:
            raise ValueError(
                f"its relative pressures reach {factor * pressures.max():g}: check their unit"
            )
        coords: dict = {
            "pressure": ("pressure", factor * pressures, {"units": unit}),
            "branch": ("pressure", self.branches or _branches(pressures)),
        }
        if self.saturation and unit != RELATIVE:
            if len(self.saturation) != len(pressures) or not min(self.saturation) > 0:
                raise ValueError("give a positive saturation pressure for every point, or for none")
            saturation = factor * np.array(self.saturation)
            coords["saturation_pressure"] = "pressure", saturation, {"units": "bar"}
        gas = gas_name(self.gas)
        stated = {"gas": gas, "solid": self.solid, "temperature": _kelvin(self.temperature)}
        attrs = {"units": "mmol/g"} | {name: value for name, value in stated.items() if value}
        amounts = loadings * _mmol_per_gram(self.loading_unit, gas, loadings.max())
        return xr.DataArray(amounts, coords, "pressure", "loading", attrs)


def gas_name(text: str) -> str:
    """The name of a built-in gas, given that or its formula. Any other text stays as it is."""
    known = (g.name for formula, g in GASES.items() if squashed(text) in (formula.lower(), g.name))
    return next(known, text.strip())


def pressure_unit(text: str) -> tuple[str, float]:
    """Whether pressures in this unit become "bar" or "p/p0", and the factor that converts them."""
    word = re.sub("^(?:absolute|abs)", "", squashed(text))
    if re.fullmatch(_IS_RELATIVE, word):
        return RELATIVE, 0.01 if "%" in text else 1.0
    word = word.replace("pascal", "pa").replace("kilo", "k").replace("milli", "m")
    if word not in _BARS or "mPa" in text:
        raise ValueError(
            f"the unit of pressure is {repr(text) if text else 'not stated'}: give p/p0, bar, "
            "mbar, Pa, kPa, MPa, atm, torr or mmHg, in the file or with --pressure-unit"
        )
    return "bar", _BARS[word]


def loading_unit(text: str) -> tuple[str, str]:
    """The units of the amount and of the solid's mass."""
    word = re.sub("stp", "", squashed(text))
    if word in ("wt", "mass", "weight") and "%" in text:
        return "g", "100 g"
    if not (found := _AMOUNT.fullmatch(word)):
        raise ValueError(
            f"the unit of loading is {repr(text) if text else 'not stated'}: give mmol/g, mol/kg, "
            "cm3(STP)/g, mg/g or wt%, in the file or with --loading-unit"
        )
    return found[1], found[2]


def _mmol_per_gram(text: str, gas: str, highest: float) -> float:
    amount, mass = loading_unit(text)
    grams = _MASSES.get(mass, 1e5) / 1e3
    if amount in _MOLES:
        return _MOLES[amount] / grams
    if amount in _MASSES:
        return _MASSES[amount] / _molar_mass(gas) / grams
    if "stp" not in squashed(text) and highest * _VOLUMES[amount] / grams < _LIQUID_LIKE:
        raise ValueError(
            f"loadings of up to {highest:g} {text} could be volumes of gas or of liquid: write the "
            "unit as cm3(STP)/g, or convert a liquid's volume to mmol/g"
        )
    return _VOLUMES[amount] * _MMOL_PER_CM3 / grams


def _molar_mass(gas: str) -> float:
    formula = next((formula for formula, each in GASES.items() if each.name == gas), gas)
    with suppress(ValueError, KeyError):
        if counts := Formula(formula).count():
            return float(sum(n * atomic_masses[atomic_numbers[atom]] for atom, n in counts.items()))
    raise ValueError("a loading by mass needs the gas's formula: give it with --gas")


def _kelvin(text: str) -> float | None:
    if not re.search(r"\d", text):
        return None
    number, unit = re.split(r"(?<=[\d.,])(?![\d.,]|[eE][-+]?\d)", text.strip(), maxsplit=1)
    offset = {"": 0, "k": 0, "kelvin": 0, "c": 273.15, "degc": 273.15, "celsius": 273.15}
    with suppress(ValueError, KeyError):
        if 0 < (kelvin := float(number.replace(",", ".")) + offset[squashed(unit)]) < np.inf:
            return kelvin
    raise ValueError(f"the temperature is {text.strip()!r}: write it like 77.35 K")


def _branches(pressures: np.ndarray) -> list[str]:
    """Adsorption up to the highest pressure, and desorption after it."""
    turn, steps = int(pressures.argmax()), np.diff(pressures)
    against = np.concatenate([steps[:turn] < 0, steps[turn:] > 0])
    # A transducer's noise may reverse a step at the lowest pressures, but never a large one.
    large = abs(steps[against]) > 0.02 * pressures.max()
    if large.any() or against.sum() > max(_MOST_DISORDER * len(steps), 1):
        row = np.flatnonzero(against)[large.argmax()] + 1
        raise ValueError(
            f"the pressure {pressures[row]:g} of point {row + 1} is out of order, so the branches "
            "are in doubt: list the points as they were measured, or add a column 'branch'"
        )
    rising = turn + 1 if turn or len(pressures) == 1 else 0
    return ["adsorption"] * rising + ["desorption"] * (len(pressures) - rising)
