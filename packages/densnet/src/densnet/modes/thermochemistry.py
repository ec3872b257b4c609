"""A molecule as an ideal gas of rigid rotors and harmonic oscillators."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from ase import units

from .assignment import molecule_of
from .symmetry import is_linear, symmetry_counts

_SOFTEST = 100.0  # cm^-1
SADDLE = 20.0  # cm^-1; a smaller imaginary frequency is taken for rounding error


@dataclass(frozen=True)
class Thermochemistry:
    """Energies in eV above the potential's minimum, and the entropy and Cp in eV/K."""

    temperature: float
    zero_point_energy: float
    enthalpy: float
    entropy: float
    heat_capacity: float
    symmetry_number: int

    @property
    def free_energy(self) -> float:
        """The Gibbs energy."""
        return self.enthalpy - self.temperature * self.entropy


def thermochemistry(
    modes: xr.Dataset, temperature: float = 298.15, pressure: float = 1.0
) -> Thermochemistry:
    """From the harmonic result of `vibrations`, at a ``temperature`` in K and ``pressure`` in bar.

    In the entropy, modes below 100 cm^-1 count as 100 cm^-1, since an oscillator's would diverge.
    """
    from ase.thermochemistry import IdealGasThermo

    if not (0 < temperature < math.inf and 0 < pressure < math.inf):
        raise ValueError(
            f"the temperature and the pressure must be positive, got {temperature} and {pressure}"
        )
    if (modes.wavenumber < -SADDLE).any():
        raise ValueError("this geometry is no minimum, so it has no thermochemistry: optimise it")
    atoms, wavenumbers = molecule_of(modes), abs(modes.wavenumber.values).clip(1)
    shape: Any = "monatomic" if len(atoms) == 1 else "linear" if is_linear(atoms) else "nonlinear"
    number = symmetry_counts(atoms)[0]
    exact, floored = (
        IdealGasThermo(units.invcm * each, shape, atoms=atoms, symmetrynumber=number, spin=0)
        for each in (wavenumbers, np.maximum(wavenumbers, _SOFTEST))
    )
    with np.errstate(over="ignore"):  # a stiff mode is never excited in the cold
        cold, warm = (exact.get_enthalpy(temperature * f, verbose=False) for f in (0.999, 1.001))
        entropy = floored.get_entropy(temperature, 1e5 * pressure, verbose=False)
    zero_point, capacity = exact.get_ZPE_correction(), (warm - cold) / (0.002 * temperature)
    return Thermochemistry(temperature, zero_point, (cold + warm) / 2, entropy, capacity, number)
