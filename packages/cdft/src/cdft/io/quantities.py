"""The names and units of results, as tables and figures show them."""

import xarray as xr

# For results in Lennard-Jones units that carry no ``units`` attribute of their own.
REDUCED_UNITS = {
    "temperature": "epsilon",
    "chemical_potential": "epsilon",
    "pressure": "epsilon/sigma^3",
    "density": "sigma^-3",
    "bulk_density": "sigma^-3",
}
_TITLES = {
    "absolute": "absolute loading",
    "excess": "excess loading",
    "heat": "isosteric heat",
    "fraction": "mole fraction of B in the reservoir",
    "k": "wavenumber k",
    "c1": "direct correlation c₁",
    "c2": "direct correlation c₂",
    "potential": "external potential",
}
_SYMBOLS = {
    "epsilon": "\N{GREEK SMALL LETTER EPSILON}",
    "sigma": "\N{GREEK SMALL LETTER SIGMA}",
    "^-1": "⁻¹",
    "^-2": "⁻²",
    "^-3": "⁻³",
    "^2": "²",
    "^3": "³",
}


def unit_of(array: xr.DataArray) -> str:
    """The unit of an array, which is "1" for a pure number."""
    return str(array.attrs.get("units", REDUCED_UNITS.get(str(array.name), "1")))


def typeset(unit: str) -> str:
    """A unit with Greek letters and superscripts."""
    for plain, symbol in _SYMBOLS.items():
        unit = unit.replace(plain, symbol)
    return "Å" + unit[1:] if unit.rstrip("⁻¹²³") == "A" else unit


def axis_label(array: xr.DataArray) -> str:
    """The array's name in words, with its unit."""
    name, unit = str(array.name), unit_of(array)
    title = _TITLES.get(name, name.replace("_", " "))
    return title if unit == "1" else f"{title} ({typeset(unit)})"
