"""A rigid solid, and the Lennard-Jones potential that a gas feels in it."""

from collections.abc import Mapping
from dataclasses import dataclass

import ase
import numpy as np

from sim_data import Framework

from .gases import Gas
from .parameters import check_parameters

Parameters = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Solid:
    """``atoms`` in a periodic cell, with each element's sigma (A) and epsilon (K).

    These mix with the parameters of a gas by the Lorentz-Berthelot rules. The potential is
    truncated and shifted at ``cutoff`` A, and is summed over all periodic images.
    """

    atoms: ase.Atoms
    parameters: Parameters
    cutoff: float = 12.0

    def __post_init__(self) -> None:
        if not 6 <= self.cutoff <= 30:
            raise ValueError(f"the cutoff must be from 6 to 30 A, got {self.cutoff}")
        elements = sorted(self.atoms.symbols.species())
        if missing := [element for element in elements if element not in self.parameters]:
            raise ValueError(
                f"the structure holds {', '.join(missing)}, for which no sigma and epsilon are "
                "given: add them to the atoms' parameters"
            )
        for element in elements:
            sigma, epsilon = self.parameters[element]
            check_parameters(element, sigma, epsilon, f"{sigma} and {epsilon}")

    def sigmas_and_epsilons(self) -> np.ndarray:
        own = [self.parameters[element] for element in self.atoms.get_chemical_symbols()]
        return np.reshape(own, (-1, 2)).T

    def framework(self, gas: Gas, unit: Gas | None = None) -> Framework:
        """The solid as this gas feels it, in units of its sigma and epsilon, or the ``unit``'s."""
        (sigmas, epsilons), unit = self.sigmas_and_epsilons(), unit or gas
        return Framework(
            self.atoms.cell[:] / unit.sigma,
            self.atoms.get_scaled_positions(),
            (sigmas + gas.sigma) / (2 * unit.sigma),
            np.sqrt(epsilons * gas.epsilon) / unit.epsilon,
            self.cutoff / unit.sigma,
        )
