"""Normal modes in the formats that molecular viewers animate."""

from pathlib import Path

import numpy as np
import xarray as xr
from ase.units import Bohr

import sim_data

from .assignment import molecule_of

_FRAMES, _AMPLITUDE = 16, 0.25  # in one period; and of the atom that moves most, in A


def unit_displacements(modes: xr.Dataset) -> np.ndarray:
    """Each mode's displacements, scaled so that the longest is 1."""
    shapes = modes.displacement.values
    return np.asarray(shapes / np.linalg.norm(shapes, axis=2).max(axis=1)[:, None, None])


def write_molden(modes: xr.Dataset, path: Path) -> None:
    """The harmonic wavenumbers, intensities and displacements, in atomic units."""
    atoms = molecule_of(modes)

    def rows(vectors: np.ndarray) -> list[str]:
        return ["{:12.6f}{:12.6f}{:12.6f}".format(*vector) for vector in vectors]

    places = list(zip(atoms, rows(atoms.positions / Bohr), strict=True))
    lines = ["[Molden Format]", "[Title]", f"harmonic modes from {modes.attrs.get('model')!a}"]
    lines += [
        "[Atoms] AU",
        *(f"{a.symbol:2} {a.index + 1:4} {a.number:3}{xyz}" for a, xyz in places),
    ]
    lines += ["[FREQ]", *(f"{value:.3f}" for value in modes.wavenumber.values)]
    lines += ["[FR-COORD]", *(f"{atom.symbol:2}{xyz}" for atom, xyz in places)]
    lines.append("[FR-NORM-COORD]")
    for number, shape in enumerate(modes.displacement.values, 1):
        lines += [f"vibration {number}", *rows(shape / np.linalg.norm(shape))]
    lines += ["[INT]", *(f"{value:.4f}" for value in modes.intensity.values), ""]
    path.write_text("\n".join(lines), encoding="ascii")


def write_animations(modes: xr.Dataset, folder: Path) -> None:
    """One XYZ file for each mode, which holds one period of its motion."""
    folder.mkdir()
    for number, shape in enumerate(unit_displacements(modes)):
        frames, wavenumber = [], float(modes.wavenumber[number])
        for phase in np.sin(np.linspace(0, 2 * np.pi, _FRAMES, endpoint=False)):
            frames.append(frame := molecule_of(modes))
            frame.set_array("masses", None)
            frame.positions += _AMPLITUDE * phase * shape
            frame.info = {
                "harmonic_wavenumber": round(wavenumber, 1),
                "model": modes.attrs.get("model"),
            }
        sim_data.write_molecules(folder / f"mode-{number:03}-{wavenumber:.0f}.xyz", frames)
