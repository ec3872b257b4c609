"""One self-contained HTML page: a spectrum, the mode under each band, and the potential's map."""

import html
import json
from pathlib import Path
from string import Template

import ase
import numpy as np
import xarray as xr
from ase.units import Bohr

from ..model.trained import Model
from ..modes.ensemble import Ensemble
from ..modes.files import unit_displacements

_HERE = Path(__file__).parent
_MARGIN, _SPACING, _MOST_POINTS = 2.9, 0.3, 60_000  # of the grid for the map, in A
_LEVEL = 0.001  # of the density on the surface, in e/bohr^3


def write_page(
    path: Path,
    title: str,
    spectrum: xr.DataArray,
    peaks: xr.Dataset,
    ensemble: Ensemble,
    model: Model,
) -> None:
    """``peaks`` must have been through `Ensemble.assign`."""
    names = "position", "fundamental", "area", "area_error", "assignment", "modes"
    data = {
        "spectrum": [
            spectrum.wavenumber.values.round(1).tolist(),
            spectrum.values.round(4).tolist(),
        ],
        "peaks": json.loads(peaks[list(names)].to_dataframe().to_json(orient="records")),
        "conformers": list(map(_conformer, ensemble.modes, ensemble.populations)),
        "level": np.log(_LEVEL),
        **_maps(model, ensemble.geometries[0]),
    }
    texts = {
        name: (_HERE / file).read_text(encoding="utf-8")
        for name, file in {
            "page": "page.html",
            "script": "page.js",
            "viewer": "3Dmol-min.js",
        }.items()
    }
    page = Template(texts.pop("page")).substitute(
        texts,
        title=html.escape(title),
        model=html.escape(model.name),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    path.write_text(page, encoding="utf-8")


def _conformer(modes: xr.Dataset, population: float) -> dict[str, object]:
    return {
        "population": population,
        "symbols": list(ase.Atoms(modes.numbers.values).symbols),
        "positions": modes.positions.values.round(3).tolist(),
        "displacements": unit_displacements(modes).round(2).tolist(),
        "wavenumbers": modes.wavenumber.values.round(1).tolist(),
        "assignments": modes.assignment.values.tolist(),
    }


def _maps(model: Model, atoms: ase.Atoms) -> dict[str, object]:
    """The logarithm of the density and the potential in V, each as the text of a cube file."""
    low, sides = (
        atoms.positions.min(axis=0) - _MARGIN,
        np.ptp(atoms.positions, axis=0) + 2 * _MARGIN,
    )
    spacing = max(_SPACING, (sides.prod() / _MOST_POINTS) ** (1 / 3))
    shape = np.ceil(sides / spacing).astype(int) + 1
    points, found = low + spacing * np.indices(shape).reshape(3, -1).T, model.predict(atoms)
    rows = zip([1, *shape], np.vstack([low, spacing * np.eye(3)]) / Bohr, strict=True)
    header = "\n\n" + "".join("{} {:.5f} {:.5f} {:.5f}\n".format(n, *row) for n, row in rows)
    fields = {
        "density": np.log(found.density(points) * Bohr**3 + 1e-6),
        "potential": found.electrostatic_potential(points).clip(-9, 9),
    }
    cubes = {
        name: f"{header}1 0 0 0 0\n{' '.join(map('{:.2f}'.format, values))}\n"
        for name, values in fields.items()
    }
    on_surface = fields["potential"][abs(fields["density"] - np.log(_LEVEL)) < 0.3]
    return cubes | {"range": max(round(float(np.percentile(abs(on_surface), 98)), 1), 0.1)}
