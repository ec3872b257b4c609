"""Pictures of spectra, with wavenumbers from high to low.

Each function draws on the matplotlib axes ``ax``, or on new ones, and returns them. With a ``path``
it also saves their figure, as .png, .svg or .pdf. pyplot is never used, so no display is needed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison import Comparison
from ..peaks.table import peak_curves
from ..spectrum import checked, standard_error, to_absorbance
from ..trajectories.series import as_array
from ..units import ABSOLUTE
from .destination import PICTURES, PathLike, draft_of

_WAVENUMBER = "wavenumber (cm^-1)"
_LABEL_GAP, _WEAKEST_NAMED = 0.015, 0.04  # of the range of wavenumbers; of the tallest peak
Scale = Callable[[np.ndarray], np.ndarray]


def _axes(ax: Axes | None, title: str | None, x_label: str, y_label: str) -> Axes:
    ax = ax or Figure(figsize=(9, 4.2), layout="constrained").add_subplot()
    if title:
        ax.set_title(title, parse_math=False)
    ax.set_xlabel(x_label.replace("^-1", "⁻¹"))
    ax.set_ylabel(y_label.replace("^-1", "⁻¹"), parse_math=False)
    ax.xaxis.set_inverted(x_label == _WAVENUMBER)
    ax.spines[["top", "right"]].set_visible(False)
    ax.margins(x=0, y=0.08)
    return ax


def _curve(
    ax: Axes, curve: xr.DataArray, label: str, scale: Scale = np.asarray, **style: Any
) -> None:
    x, y = curve[curve.dims[0]].values, curve.values
    label = " " * label.startswith("_") + label  # or matplotlib would hide it
    (line,) = ax.plot(x, scale(y), linewidth=1.2, label=label, zorder=3, **style)
    if (error := standard_error(curve)) is not None:
        ax.fill_between(
            x, scale(y - error), scale(y + error), color=line.get_color(), alpha=0.25, lw=0
        )


def _finished(ax: Axes, path: PathLike | None, overwrite: bool) -> Axes:
    if len(ax.get_legend_handles_labels()[0]) > 1:
        for text in ax.legend(frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    if path is not None:
        with draft_of(path, PICTURES, overwrite) as draft:
            figure = ax.figure.figure  # the whole figure, if the axes are in a subfigure
            assert isinstance(figure, Figure)
            figure.savefig(draft, dpi=200)
    return ax


def _y_label(spectrum: xr.DataArray) -> str:
    units = str(spectrum.attrs["units"])
    return f"intensity ({units})" if units in ABSOLUTE else units


def plot_spectrum(
    spectrum: xr.DataArray,
    path: PathLike | None = None,
    peaks: xr.Dataset | None = None,
    title: str | None = None,
    overwrite: bool = False,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    transmittance: bool = False,
    sticks: tuple[Any, Any] | None = None,
) -> Axes:
    """Draw a spectrum with its standard error as a band, and label any ``peaks``.

    A label gives the position, and the first motion of the ``assignment`` if the peaks have one.
    Fitted peaks also show their curves. ``sticks`` are the wavenumbers and intensities of lines,
    the strongest of which is drawn as tall as the spectrum. With ``transmittance``, a spectrum that
    is no absorbance is scaled so that its strongest band transmits 10%. The legend's ``label`` is
    by default the spectrum's title.
    """
    is_plain = peaks is None and sticks is None and not transmittance
    spectrum = checked(spectrum) if is_plain else to_absorbance(spectrum)
    x, y = spectrum.wavenumber.values, spectrum.values
    unit = 1 if spectrum.attrs["units"] == "absorbance" else y.max() or 1

    def scale(values: np.ndarray) -> np.ndarray:
        return 100 * 10 ** (-values / unit) if transmittance else values

    ax = _axes(ax, title, _WAVENUMBER, "transmittance (%)" if transmittance else _y_label(spectrum))
    _curve(ax, spectrum, label or spectrum.attrs.get("title") or "spectrum", scale)
    if sticks is not None:
        places, heights = map(as_array, sticks)
        heights = heights * (y.max() / (heights.max(initial=0) or 1))
        ax.vlines(places, scale(0 * heights), scale(heights), "0.45", lw=0.8, label="modes")
    if peaks is not None:
        for i, curve in enumerate(peak_curves(peaks, x) if "baseline" in peaks else ()):
            shown = np.where(curve > 0.01 * curve.max(), curve + peaks.baseline.values[i], np.nan)
            ax.plot(x, scale(shown), color="C1", linewidth=0.7, label=None if i else "fitted peaks")
        error = standard_error(spectrum)
        _label_peaks(ax, x, y if error is None else y + error, peaks, scale)
    return _finished(ax, path, overwrite)


def _label_peaks(ax: Axes, x: np.ndarray, y: np.ndarray, peaks: xr.Dataset, scale: Scale) -> None:
    """Write beyond the tips of the peaks, the tallest first, where there is room."""
    (base, tallest), longest = scale(np.array([y.min(), y.max()])), 0.0
    taken: list[float] = []
    for index in np.argsort(-peaks.height.values):
        position = peaks.position.values[index]
        if all(abs(position - other) > _LABEL_GAP * np.ptp(x) for other in taken):
            taken.append(position)
            top = y[np.abs(x - position) < 0.006 * np.ptp(x)].max(initial=np.interp(position, x, y))
            text = f"{position:.0f}"
            if "assignment" in peaks and top > _WEAKEST_NAMED * y.max():
                motion = str(peaks.assignment.values[index]).partition(" + ")[0]
                text += " " + motion.rstrip("0123456789%").replace("#", "\N{IDENTICAL TO}")
            side, tip = "bottom" if tallest > base else "top", float(scale(top))
            style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": side, "size": 8}
            ax.text(position, tip, f" {text} ", **style, parse_math=False)
            # A letter takes about a fiftieth of the plot's height.
            longest = max(longest, abs(tip - base) / max(1 - 0.02 * (len(text) + 3), 0.3))
    if taken and tallest != base:
        ax.set_ylim(**{"top": base + longest} if tallest > base else {"bottom": base - longest})
        if tallest < base:
            ax.set_yticks(range(0, 101, 20))


def plot_comparison(
    comparison: Comparison,
    path: PathLike | None = None,
    labels: Sequence[str] = ("spectrum", "reference"),
    title: str | None = None,
    overwrite: bool = False,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Overlay the two spectra of a comparison, and join the tops of their matched peaks."""
    pair, matches = (comparison.spectrum, comparison.reference), comparison.matches
    ax = _axes(
        ax, title or f"similarity {comparison.similarity:.3f}", _WAVENUMBER, _y_label(pair[0])
    )
    for spectrum, label, colour in zip(pair, labels, ("C0", "0.3"), strict=True):
        _curve(ax, spectrum, label, color=colour)
    ends = np.array([matches.position, matches.reference_position])
    tops = [np.interp(x, each.wavenumber, each) for x, each in zip(ends, pair, strict=True)]
    ax.plot(ends, np.array(tops), ".-", color="C1", linewidth=0.7, markersize=4)
    return _finished(ax, path, overwrite)


def plot_autocorrelation(
    correlation: xr.DataArray,
    path: PathLike | None = None,
    title: str | None = None,
    overwrite: bool = False,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the result of ``autocorrelation``, with its error band."""
    ax = _axes(ax, title, "lag (fs)", f"autocorrelation, {correlation.attrs['units']}")
    _curve(ax, correlation, "autocorrelation")
    return _finished(ax, path, overwrite)
