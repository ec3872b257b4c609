"""Densities and the electrostatic potential on a box of points: cube files, and a picture."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import ase
import numpy as np
import torch
from ase.io.cube import write_cube
from ase.units import Bohr, Hartree
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure

import sim_data
from sim_data.storage import PathLike

from ..model.prediction import Prediction
from ..model.trained import Model
from ..training.labels import Labels

Function = Callable[[np.ndarray], np.ndarray]

_MOST_POINTS = 300**3
_PIXELS = 150
_ATOMIC_UNITS = {"potential": (1 / Hartree, "hartree/e")}


def write_cubes(
    model: Model,
    atoms: ase.Atoms,
    folder: PathLike,
    *,
    spacing: float = 0.15,
    margin: float = 3.0,
    error: bool = False,
) -> list[Path]:
    """Write ``total``, ``deformation`` and ``potential`` cubes and ``slice.png`` to a new folder.

    The box reaches ``margin`` A past the atoms, with points ``spacing`` A apart. Values are in
    atomic units, as cube files have them. In the total and deformation densities, a voxel near a
    nucleus holds the mean over its volume, so that the total sums to the number of electrons.
    ``error`` adds a cube of the model's density minus that of a new PySCF calculation.
    """
    if not (0 < spacing < np.inf and 0 <= margin < np.inf):
        raise ValueError(
            f"spacing must be positive and margin not negative, got {spacing} A and {margin} A"
        )
    atoms = sim_data.isolated_molecule(atoms)
    prediction = model.predict(atoms)
    low, high = atoms.positions.min(axis=0), atoms.positions.max(axis=0)
    counts = np.ceil((high - low + 2 * margin) / spacing) + 1
    if counts.prod() > _MOST_POINTS:
        raise ValueError(
            f"a box of {counts.prod():.3g} points is past the limit of {_MOST_POINTS:,}: "
            f"use a wider spacing than {spacing:g} A, or a smaller margin"
        )
    shape = tuple(counts.astype(int))
    origin = (low + high - spacing * (counts - 1)) / 2
    points = origin + spacing * np.indices(shape).reshape(3, -1).T
    box = ase.Atoms(atoms.numbers, atoms.positions, cell=spacing * counts)
    source = ascii(model.name)[1:-1]  # a path may hold a line break, and the title is one line
    with sim_data.atomic_path(folder) as draft:
        functions: dict[str, Function] = {
            "total": prediction.density,
            "deformation": prediction.deformation_density,
            "potential": prediction.electrostatic_potential,
        }
        if error:
            functions["error"] = _error_density(prediction, atoms)
        corrections = _voxel_corrections(prediction, origin, spacing, shape)
        draft.mkdir()
        for name, function in functions.items():
            scale, unit = _ATOMIC_UNITS.get(name, (Bohr**3, "e/bohr^3"))
            with (draft / f"{name}.cube").open("w") as file:
                values = scale * function(points).reshape(shape) + corrections.get(name, 0)
                values = values.clip(min=0) if name == "total" else values
                write_cube(
                    file,
                    box,
                    values,
                    origin,
                    comment=f"densnet: {name}, in {unit}, from the model {source}",
                )
        figure = _draw_slice(functions, atoms, margin)
        figure.suptitle(f"model {model.name}", fontsize="small", parse_math=False)
        figure.savefig(draft / "slice.png", dpi=110)
    return sorted(Path(folder).iterdir())


def _voxel_corrections(
    prediction: Prediction, origin: np.ndarray, spacing: float, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """The corrections that turn point values near nuclei into voxel means, in e/bohr^3."""
    total, free = (
        field.voxel_correction(origin / Bohr, spacing / Bohr, shape).numpy(force=True)
        for field in (prediction.field, prediction.free_atoms)
    )
    return {"total": total, "deformation": total - free}


def _error_density(prediction: Prediction, atoms: ase.Atoms) -> Function:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "label.zarr")
        sim_data.label(atoms, store, sim_data.Method(**prediction.model.card["theory"]))
        labels = Labels.read(store)
        centres = torch.tensor(atoms.positions / Bohr, device=prediction.model.device)
        exact = labels.density(labels.items[0], centres)
    return lambda points: (
        prediction.density(points) - exact(points / Bohr).numpy(force=True) / Bohr**3
    )


def _draw_slice(functions: dict[str, Function], atoms: ase.Atoms, margin: float) -> Figure:
    """Plot each function in the plane that best fits the heavy atoms."""
    weights = np.where(atoms.numbers > 1, 1, 1e-3)
    centre = np.average(atoms.positions, axis=0, weights=weights)
    arms = atoms.positions - centre
    axes = np.linalg.eigh(arms.T * weights @ arms)[1].T[::-1]
    places, border = arms @ axes.T, max(margin, 1.0)
    u, v = (np.linspace(x.min() - border, x.max() + border, _PIXELS) for x in places.T[:2])
    points = (centre + u[:, None] * axes[0] + v[:, None, None] * axes[1]).reshape(-1, 3)
    scales = {
        "total": (LogNorm(1e-3, 1e2, clip=True), "total density / e A$^{-3}$"),
        "deformation": (SymLogNorm(0.03, vmin=-1, vmax=1), "deformation density / e A$^{-3}$"),
        "potential": (SymLogNorm(1, vmin=-10, vmax=10), "electrostatic potential / V"),
        "error": (SymLogNorm(1e-3, vmin=-0.03, vmax=0.03), "error against DFT / e A$^{-3}$"),
    }
    figure = Figure((3.8 * len(functions), 3.6), layout="constrained")
    for panel, name in zip(figure.subplots(1, len(functions)), functions, strict=True):
        values, (norm, title) = functions[name](points).reshape(_PIXELS, -1), scales[name]
        colours = "viridis" if name == "total" else "RdBu"
        frame = {
            "extent": (u[0], u[-1], v[0], v[-1]),
            "origin": "lower",
            "interpolation": "bilinear",
        }
        figure.colorbar(panel.imshow(values, colours, norm, **frame), shrink=0.7, format="%g")
        for symbol, (x, y, height) in zip(atoms.symbols, places, strict=True):
            panel.text(
                x, y, symbol, ha="center", va="center", alpha=1 if abs(height) < 0.4 else 0.3
            )
        panel.set(aspect="equal", title=title, xlabel="A")
    return figure
