"""Physical constants and unit names. The package works in fs, cm^-1, e A, amu and K."""

import math
import re

from scipy import constants

LIGHT_SPEED = constants.c * 1e-13  # cm/fs
BOLTZMANN = constants.k / constants.atomic_mass * 1e-10  # amu A^2 / (fs^2 K)
SECOND_RADIATION = 100 * constants.h * constants.c / constants.k  # h c / k in cm K
# The area of a harmonic band in km/mol, when |d mu / dQ|^2 is 1 e^2/amu.
BAND_STRENGTH = (constants.N_A * constants.e**2 / constants.atomic_mass) / (
    12e3 * constants.epsilon_0 * constants.c**2
)
GAUSSIAN_FWHM = math.sqrt(8 * math.log(2))  # in standard deviations
INTENSITY = "km/mol per cm^-1"
STATES = "modes per cm^-1"
ABSOLUTE = (INTENSITY, STATES)

_BOHR = constants.value("Bohr radius") * 1e10
_COULOMB_METRE = 1e10 / constants.e
_DIPOLE_UNITS = {
    "ea|eang|eangstroms?|eå": 1.0,
    "d|debyes?": 1e-21 / constants.c * _COULOMB_METRE,
    "au|atomic|atomicunits?|ebohr|ea0": _BOHR,
    "enm": 10.0,
    "cm": _COULOMB_METRE,
}
_TIME_UNITS = {
    "fs|fsec|femtoseconds?": 1.0,
    "ps|psec|picoseconds?": 1e3,
    "ns|nsec|nanoseconds?": 1e6,
    "[uμ]s|microseconds?": 1e9,
    "s|sec|seconds?": 1e15,
    "au|atomicunits?": constants.value("atomic unit of time") * 1e15,
}
_LENGTH_UNITS = {"a|ang|angstroms?|å": 1.0, "nm": 10.0, "bohr": _BOHR, "m": 1e10}


def _look_up(name: str, table: dict[str, float]) -> float | None:
    bare = re.sub(r"[\s*·._|-]", "", str(name).casefold())
    return next((size for names, size in table.items() if re.fullmatch(names, bare)), None)


def dipole_unit(name: str) -> float | None:
    """The size of a dipole unit in e A, or None if ``name`` is not one."""
    return _look_up(name, _DIPOLE_UNITS)


def time_unit(name: str) -> float | None:
    """The size of a time unit in fs, or None if ``name`` is not one."""
    return _look_up(name, _TIME_UNITS)


def require_dipole_unit(name: str) -> float:
    """The size of a dipole unit in e A."""
    if (size := dipole_unit(name)) is None:
        raise ValueError(f"unknown dipole unit {name!r}: use debye, eA, au, e*nm or C*m")
    return size


def require_time_unit(name: str) -> float:
    """The size of a time unit in fs."""
    if (size := time_unit(name)) is None:
        raise ValueError(f"unknown time unit {name!r}: use fs, ps, ns, s or au")
    return size


def require_velocity_unit(name: str) -> float:
    """The size of a velocity unit in A/fs."""
    length, _, time = str(name).partition("/")
    distance, duration = _look_up(length, _LENGTH_UNITS), time_unit(time)
    if distance is None or duration is None:
        raise ValueError(f"unknown velocity unit {name!r}: use A/fs, A/ps, nm/ps, m/s or bohr/au")
    return distance / duration


def positive(name: str, value: float) -> float:
    """``value`` as a float. Anything but a finite, positive number raises a ValueError."""
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, got {value}")
    return float(value)
