"""Densities and the electrostatic potential on a box of points: cube files."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import ase
import numpy as np
import torch
from ase.io.cube import write_cube
from ase.units import Bohr, Hartree

import sim_data
from sim_data.storage import PathLike

from ..model.prediction import Prediction
from ..model.trained import Model
from ..training.labels import Labels
from .pictures import slice_figure, surface_figure

Function = Callable[[np.ndarray], np.ndarray]

_MOST_POINTS = 300**3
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
    """Write ``total``, ``deformation`` and ``potential`` cubes and two pictures to a new folder.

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
        figures = {
            "slice": slice_figure(functions, atoms, margin),
            "surface": surface_figure(prediction.surface(), atoms),
        }
        for name, figure in figures.items():
            title = f"{atoms.get_chemical_formula()}, model {model.name}"
            figure.suptitle(title, fontsize="small", parse_math=False)
            figure.savefig(draft / f"{name}.png", dpi=150)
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
