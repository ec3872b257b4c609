"""The ASE calculator."""

from collections.abc import Sequence
from typing import Any

import ase
from ase.calculators import calculator

from .prediction import Prediction
from .trained import Model

_CHARGES = {"hirshfeld": Prediction.hirshfeld_charges, "esp": Prediction.esp_charges}


class Calculator(calculator.Calculator):
    """Energy, forces and dipole from a `Model`, all three from one pass.

    ``atoms.get_charges()`` gives the ``charges`` of this kind: "hirshfeld", or "esp" for those
    fitted to the electrostatic potential.
    """

    implemented_properties = ["energy", "free_energy", "forces", "dipole", "charges"]  # noqa: RUF012

    def __init__(self, model: Model, *, charges: str = "hirshfeld", **options: Any) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must come from densnet.load, got {model!r}")
        if charges not in _CHARGES:
            raise ValueError(f'charges must be "hirshfeld" or "esp", got {charges!r}')
        super().__init__(**options)
        self.model, self._charges = model, _CHARGES[charges]
        self.parameters["model"] = model.name  # ASE writes these into trajectories and databases

    def calculate(
        self,
        atoms: ase.Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = calculator.all_changes,
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        self.results = {}  # so that a refusal leaves no earlier answer behind
        found = self.model.predict([self.atoms])[0]
        self.results = {
            "energy": found.energy,
            "free_energy": found.energy,
            "forces": found.forces,
            "dipole": found.dipole,
        }
        if "charges" in properties:
            self.results["charges"] = self._charges(found)
