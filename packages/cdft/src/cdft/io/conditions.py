"""The state that a result is for: its gas, its solid, its temperature and so on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from sim_data.fields import LENNARD_JONES

from .quantities import REDUCED_UNITS, typeset

if TYPE_CHECKING:  # a command that needs no functional then loads no torch
    from ..functionals.base import Functional

NO_SOLID = "none"
_SUBSTANCES: tuple[str, ...] = "gas", "solute", "solid"
_SYMBOLS = {"temperature": "T", "chemical_potential": "μ", "particles": "N", "pressure": "p"}


@dataclass(frozen=True)
class Conditions:
    """``names`` says what the gas, the solid and any solute are. ``values`` have the ``units``."""

    names: Mapping[str, str]
    values: Mapping[str, Any]
    units: Mapping[str, str]

    @classmethod
    def reduced(cls, fluid: "Functional", solid: str = NO_SOLID, **values: Any) -> Self:
        """A state of the model's own fluid, in Lennard-Jones units. A value of None is left out."""
        gas = f"the fluid of {fluid.name}"
        if fluid.fluid == LENNARD_JONES:
            gas = "Lennard-Jones fluid (cut and shifted at 2.5)"
        given = {name: value for name, value in values.items() if value is not None}
        return cls({"gas": gas, "solid": solid}, given, REDUCED_UNITS)

    @classmethod
    def of(cls, result: xr.Dataset) -> Self:
        """What the attributes of a ``result`` state. With a real gas, the temperature is in K."""
        attrs: dict[str, Any] = (
            {"gas": result["gas"].values} if "gas" in result.dims else {}
        ) | result.attrs
        names = {key: _listed(attrs[key]) for key in _SUBSTANCES if key in attrs}
        values = {"temperature": attrs["temperature"]} if "temperature" in attrs else {}
        if "gas" in names:
            return cls(names, values, {"temperature": "K"})
        return cls(
            names | ({"gas": attrs["fluid"]} if "fluid" in attrs else {}), values, REDUCED_UNITS
        )

    def describe(self) -> str:
        """One line of plain text."""
        parts = [f"{key}: {name}" for key, name in self.names.items() if name != NO_SOLID]
        for name in self.values:
            parts.append(f"{name.replace('_', ' ')}: {self._with_unit(name)}")
        return ", ".join(parts)

    def title(self) -> str:
        """The title of a figure: the substances, and below them the values with their symbols."""
        fluid = " in ".join(self.names[key] for key in ("solute", "gas") if key in self.names)
        solid = self.names.get("solid", NO_SOLID)
        names = filter(None, (fluid, "" if solid == NO_SOLID else solid))
        values = (
            f"{_SYMBOLS.get(name, name.replace('_', ' '))} = {typeset(self._with_unit(name))}"
            for name in self.values
        )
        lines = " / ".join(names), ",  ".join(values)
        return "\n".join(filter(None, lines))

    def _with_unit(self, name: str) -> str:
        return f"{numbers(self.values[name])} {self.units.get(name, '')}".strip()


def numbers(values: Any) -> str:
    """One number, or one for each species, as text."""
    return " ".join(f"{value:.6g}" for value in np.ravel(values))


def _listed(names: Any) -> str:
    """One name, several names, or a feed that maps each name to its mole fraction."""
    if isinstance(names, Mapping):
        return " + ".join(f"{share:g} {name}" for name, share in names.items())
    return " + ".join(map(str, np.ravel(names)))
