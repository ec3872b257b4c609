"""Pictures of spectra. They are drawn without pyplot, so no display or global state is touched."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison import Comparison
from ..peaks.table import peak_curves
from ..spectrum import checked, standard_error, to_absorbance
from .destination import PICTURES, PathLike, draft_of


def _axes(title: str | None, x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(9, 4.2), layout="constrained").add_subplot()
    axes.set_title(title or "", parse_math=False)
    axes.set_xlabel(x_label.replace("^-1", "⁻¹"))
    axes.set_ylabel(y_label.replace("^-1", "⁻¹"), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0, y=0.08)
    return axes


def _curve(axes: Axes, x: np.ndarray, curve: xr.DataArray, label: str, colour: str = "C0") -> None:
    y = curve.values
    axes.plot(x, y, color=colour, linewidth=1.2, label=label, zorder=3)
    if (error := standard_error(curve)) is not None:
        band = y - error, y + error
        axes.fill_between(x, *band, color=colour, alpha=0.25, lw=0, label="standard error")


def _save(axes: Axes, path: PathLike, overwrite: bool) -> None:
    if len(axes.get_legend_handles_labels()[0]) > 1:
        for text in axes.legend(frameon=False).get_texts():
            text.set_parse_math(False)
    with draft_of(path, PICTURES, overwrite) as draft:
        figure = axes.figure
        assert isinstance(figure, Figure)
        figure.savefig(draft, dpi=150)


def plot_spectrum(
    spectrum: xr.DataArray,
    path: PathLike,
    peaks: xr.Dataset | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> None:
    """Draw a spectrum with its error band and fitted ``peaks``, as .png, .svg or .pdf."""
    spectrum = checked(spectrum) if peaks is None else to_absorbance(spectrum)
    x, y = spectrum.wavenumber.values, spectrum.values
    axes = _axes(title, "wavenumber (cm^-1)", spectrum.attrs["units"])
    _curve(axes, x, spectrum, "spectrum")
    if peaks is not None:
        for i, curve in enumerate(peak_curves(peaks, x)):
            shown = np.where(curve > 0.01 * curve.max(), curve + peaks.baseline.values[i], np.nan)
            axes.plot(x, shown, color="C1", linewidth=0.7, label=None if i else "fitted peaks")
        error = standard_error(spectrum)
        _label_peaks(axes, x, y if error is None else y + error, peaks)
    _save(axes, path, overwrite)


def _label_peaks(axes: Axes, x: np.ndarray, y: np.ndarray, peaks: xr.Dataset) -> None:
    """Write positions above the peaks, the tallest first, where there is room."""
    taken: list[float] = []
    for position in peaks.position.values[np.argsort(-peaks.height.values)]:
        if all(abs(position - other) > 0.013 * np.ptp(x) for other in taken):
            taken.append(position)
            top = y[np.abs(x - position) < 0.006 * np.ptp(x)].max(initial=np.interp(position, x, y))
            axes.text(
                position, top, f"  {position:.0f}", rotation=90, ha="center", va="bottom", size=8
            )
    axes.set_ylim(top=y.max() + 0.14 * np.ptp(y) or None)


def plot_comparison(
    comparison: Comparison,
    path: PathLike,
    labels: tuple[str, str] = ("spectrum", "reference"),
    title: str | None = None,
    overwrite: bool = False,
) -> None:
    """Overlay the two spectra of a comparison, and join the tops of their matched peaks."""
    pair, matches = (comparison.spectrum, comparison.reference), comparison.matches
    title = title or f"similarity {comparison.similarity:.3f}"
    axes = _axes(title, "wavenumber (cm^-1)", pair[0].attrs["units"])
    for spectrum, label, colour in zip(pair, labels, ("C0", "0.3"), strict=True):
        # matplotlib hides labels that start with an underscore
        _curve(axes, spectrum.wavenumber.values, spectrum, f" {label}", colour)
    ends = np.array([matches.position, matches.reference_position])
    tops = [np.interp(x, each.wavenumber, each) for x, each in zip(ends, pair, strict=True)]
    axes.plot(ends, np.array(tops), ".-", color="C1", linewidth=0.7, markersize=4)
    _save(axes, path, overwrite)


def plot_autocorrelation(
    correlation: xr.DataArray, path: PathLike, title: str | None = None, overwrite: bool = False
) -> None:
    """Draw the result of ``autocorrelation``, with its error band."""
    axes = _axes(title, "lag (fs)", f"autocorrelation, {correlation.attrs['units']}")
    _curve(axes, correlation.lag.values, correlation, "autocorrelation")
    _save(axes, path, overwrite)
