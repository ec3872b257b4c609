"""Results as text tables."""

import math

import xarray as xr

from ..comparison import Comparison
from ..peaks.table import QUANTITIES


def _with_error(value: float, error: float) -> str:
    """A value and its error as text, with two digits of the error and at most five of the value."""
    size = max(error, abs(value) * 1e-3)
    if not 1e-6 < size < 1e7:
        return f"{value:.4g} +- {error:.2g}"
    decimals = max(0, 1 - math.floor(math.log10(size)))
    error = max(error, 10.0**-decimals) if error else 0.0  # never rounded down to zero
    return f"{value:.{decimals}f} +- {error:.{decimals}f}"


def _aligned(columns: list[list[str]]) -> str:
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("   ".join(row).rstrip() for row in zip(*padded, strict=True))


def _column(table: xr.Dataset, name: str) -> list[str]:
    cells = map(_with_error, table[name].values, table[f"{name}_error"].values)
    return [name.replace("_", " "), table[name].attrs.get("units", ""), *cells]


def format_peaks(peaks: xr.Dataset) -> str:
    """The result of ``fit_peaks`` as a table, with standard errors."""
    if not peaks.sizes["peak"]:
        return "no peaks found"
    columns = [_column(peaks, name) for name in QUANTITIES]
    if "fundamental" in peaks:
        cells = ("" if math.isnan(each) else f"{each:.0f}" for each in peaks.fundamental.values)
        columns.append(["fundamental", "cm^-1", *cells])
    if "assignment" in peaks:
        texts = ["assignment", "", *peaks.assignment.values]
        columns.append([text.ljust(max(map(len, texts))) for text in texts])
    return _aligned(columns)


def format_comparison(comparison: Comparison) -> str:
    """The result of ``compare`` as text: the similarity, and the matched and unmatched peaks."""
    x = comparison.spectrum.wavenumber.values
    lines = [f"similarity {comparison.similarity:.3f} from {x[0]:.0f} to {x[-1]:.0f} cm^-1"]
    if comparison.reference_scale != 1:
        lines.append(f"reference scaled to equal area, by {comparison.reference_scale:.4g}")
    if comparison.matches.sizes["peak"]:
        names = ("position", "reference_position", "position_difference", "area", "reference_area")
        lines.append(_aligned([_column(comparison.matches, name) for name in names]))
        lines.append(f"mean absolute error of positions: {comparison.position_mae:.1f} cm^-1")
    for side, peaks in (("spectrum", comparison.unmatched), ("reference", comparison.missing)):
        if peaks.sizes["peak"]:
            positions = ", ".join(f"{position:.0f}" for position in peaks.position.values)
            lines.append(f"only in the {side}: {positions} cm^-1")
    return "\n".join(lines)
