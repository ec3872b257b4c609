"""Spectra and tables as CSV and JCAMP-DX."""

import csv
import re
from pathlib import Path

import numpy as np
import xarray as xr

from ..spectrum import checked, standard_error
from .destination import SPECTRA, TABLES, PathLike, draft_of


def write_spectrum(spectrum: xr.DataArray, path: PathLike, overwrite: bool = False) -> None:
    """Write CSV (.csv, with the error band if there is one) or JCAMP-DX (.jdx, .dx, .jcm)."""
    spectrum = checked(spectrum)
    with draft_of(path, SPECTRA, overwrite) as draft:
        if draft.suffix in TABLES:
            _write_curve(spectrum.rename("intensity"), "wavenumber (cm^-1)", draft)
        else:
            text = _jcamp(spectrum, spectrum.attrs.get("title") or Path(path).stem)
            draft.write_text(text, encoding="ascii", errors="replace")


def write_autocorrelation(
    correlation: xr.DataArray, path: PathLike, overwrite: bool = False
) -> None:
    """Write the result of ``autocorrelation`` as CSV."""
    with draft_of(path, TABLES, overwrite) as draft:
        _write_curve(correlation, "lag (fs)", draft)


def write_peaks(peaks: xr.Dataset, path: PathLike, overwrite: bool = False) -> None:
    """Write fitted or matched peaks as CSV, one row per peak, with the units in the header."""
    titles = [
        name if v.dtype == object else f"{name} ({v.attrs.get('units', '1')})"
        for name, v in peaks.items()
    ]
    rows = zip(*(v.values.tolist() for v in peaks.values()), strict=True)
    cells = ([c if isinstance(c, str) else f"{c:.10g}" for c in row] for row in rows)
    with (
        draft_of(path, TABLES, overwrite) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        header = [" ".join(str(title).split()) for title in titles]
        csv.writer(file, lineterminator="\n").writerows([header, *cells])


def _write_curve(curve: xr.DataArray, axis: str, path: Path) -> None:
    units = curve.attrs["units"]
    columns = {axis: curve[curve.dims[0]].values, f"{curve.name} ({units})": curve.values}
    if (error := standard_error(curve)) is not None:
        columns[f"standard_error ({units})"] = error
    _write_columns(columns, path)


def _write_columns(columns: dict[str, np.ndarray], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(" ".join(name.split()) for name in columns)
        table, row = np.column_stack(list(columns.values())), ",".join(["%.10g"] * len(columns))
        for block in np.array_split(table, 1 + len(table) // 10_000):  # savetxt goes row by row
            file.write(f"{row}\n" * len(block) % tuple(block.ravel().tolist()))


def _record(label: str, value: object) -> str:
    """One JCAMP-DX header line. Line breaks, "##" and "$$" are altered, since they are syntax."""
    text = re.sub(r"([#$])(?=\1)", r"\1 ", " ".join(str(value).split()))
    return f"##{label}={text}"[:80]


def _jcamp(spectrum: xr.DataArray, title: str) -> str:
    x, y = spectrum.wavenumber.values, spectrum.values.astype(float)
    factor = float(f"{np.abs(y).max() / 1e9 or 1:.3g}")
    counts = np.rint(y / factor).astype(np.int64)
    step = (x[-1] - x[0]) / (len(x) - 1)
    header = {
        "TITLE": title,
        "JCAMP-DX": "4.24",
        "DATA TYPE": "INFRARED SPECTRUM",
        "ORIGIN": "md-spectra",
        "OWNER": spectrum.attrs.get("owner", ""),
        "XUNITS": "1/CM",
        "YUNITS": spectrum.attrs["units"].upper(),
        "XFACTOR": 1,
        "YFACTOR": f"{factor:.3G}",
        "FIRSTX": f"{x[0]:.12G}",
        "LASTX": f"{x[-1]:.12G}",
        "NPOINTS": len(x),
        "FIRSTY": f"{counts[0] * factor:.10G}",
    }
    if "resolution" in spectrum.attrs:
        header["RESOLUTION"] = f"{spectrum.attrs['resolution']:.6G}"
    if np.abs(x - np.linspace(x[0], x[-1], len(x))).max() < 1e-5 * step:
        header |= {"DELTAX": f"{step:.12G}", "XYDATA": "(X++(Y..Y))"}
        rows = [
            " ".join([f"{x[i]:.6f}", *map(str, counts[i : i + 5])]) for i in range(0, len(x), 5)
        ]
    else:
        header["XYPOINTS"] = "(XY..XY)"
        rows = [f"{a:.12G}, {b}" for a, b in zip(x, counts, strict=True)]
    return "\n".join([*(_record(*item) for item in header.items()), *rows, "##END=", ""])
