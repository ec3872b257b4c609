"""Gases as Lennard-Jones particles, truncated and shifted at 2.5 sigma."""

import math
import re
from dataclasses import dataclass

from ase import units


@dataclass(frozen=True)
class Gas:
    """A Lennard-Jones gas, with ``sigma`` in A and ``epsilon`` in K."""

    sigma: float
    epsilon: float
    name: str = "gas"

    def __post_init__(self) -> None:
        if not (2 <= self.sigma <= 10 and 5 <= self.epsilon < math.inf):
            raise ValueError(
                "a gas needs a sigma of 2 to 10 A and an epsilon of 5 K or more, "
                f"got {self.sigma} and {self.epsilon}"
            )

    @property
    def bar(self) -> float:
        """The reduced unit of pressure, in bar."""
        return float(self.epsilon * units.kB / self.sigma**3 / units.bar)


# J. Vrabec, G. K. Kedia, G. Fuchs and H. Hasse, Mol. Phys. 104, 1509 (2006), for this cutoff.
GASES = {
    "Ar": Gas(3.3916, 137.90, "argon"),
    "Kr": Gas(3.6233, 191.52, "krypton"),
    "Xe": Gas(3.9450, 265.78, "xenon"),
    "CH4": Gas(3.7241, 175.06, "methane"),
    # One site, fitted to the vapour pressure and the liquid density at 77.355 K.
    "N2": Gas(3.6005, 117.24, "nitrogen"),
}
HELIUM = Gas(2.64, 10.9, "helium")  # the usual probe of pore volume
# The names of gases that one uncharged, classical site cannot stand for, and the reason.
_REFUSED = {
    ("carbon dioxide", "co2"): "its long shape and its quadrupole govern how it adsorbs",
    ("water", "h2o"): "its dipole and its hydrogen bonds govern how it adsorbs",
    ("hydrogen", "h2"): "it is so light that quantum effects change how it adsorbs",
}


def find_gas(name: str) -> Gas:
    """Find a gas by name or formula, or make one from ``SIGMA:EPSILON``."""
    for formula, gas in GASES.items():
        if name.strip().lower() in (formula.lower(), gas.name):
            return gas
    for names, reason in _REFUSED.items():
        if re.sub(r"[\W_]", "", name).lower() in (each.replace(" ", "") for each in names):
            raise ValueError(
                f"{names[0]} cannot be treated as one classical Lennard-Jones site, since "
                f"{reason}: simulate it with a molecular model, as RASPA does"
            )
    try:
        sigma, epsilon = map(float, name.split(":"))
    except ValueError:
        known = ", ".join(gas.name for gas in GASES.values())
        raise ValueError(
            f"the gas must be one of {known}, or SIGMA:EPSILON in A and K, got {name!r}"
        ) from None
    return Gas(sigma, epsilon)
