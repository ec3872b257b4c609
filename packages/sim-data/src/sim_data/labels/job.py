"""Running reference DFT calculations ("labels") on many geometries, into one Zarr store."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import ase
import numpy as np
import xarray as xr

from ..jobs.shards import write_shard
from ..molecules.geometries import check_molecule
from ..storage.atomic import PathLike
from .guess import Converged, Start
from .schema import BRIEF_LABELS, LABELS, Method

_MOST_ATOMS = 200


def label(
    molecules: ase.Atoms | Sequence[ase.Atoms],
    path: PathLike,
    method: Method | None = None,
    *,
    starts: Sequence[Start] | None = None,
    orbitals: bool = True,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Compute each molecule's orbitals, energy, forces and dipole by DFT; store them at ``path``.

    ``starts`` are initial densities for the SCF calculations, such as `densnet.starts` predicts.
    Without ``orbitals`` a shard is about ten times smaller, and has the density at some points.
    Repeating an interrupted call resumes from the labels already made. A geometry whose SCF does
    not converge is left out, and named in the attribute ``rejected``.
    """
    method = method or Method()
    frames = [molecules] if isinstance(molecules, ase.Atoms) else list(molecules)
    if not frames:
        raise ValueError("there are no molecules to label")
    for index, atoms in enumerate(frames):
        check_molecule(atoms, f"molecule {index}")
        if len(atoms) > _MOST_ATOMS:
            raise ValueError(
                f"molecule {index} is past the limit of {_MOST_ATOMS} atoms for a label"
            )
    elements = sorted({int(number) for atoms in frames for number in atoms.numbers})
    check_method(method, elements)
    origins = sorted({str(atoms.info.get("origin", "given")) for atoms in frames})
    geometries = [(atoms.numbers.tolist(), atoms.positions.tolist()) for atoms in frames]
    settings = asdict(method)
    # The default engine is left out of the job's identity, so that a shard that records no engine
    # still counts as finished.
    if method.engine == Method.engine:
        del settings["engine"]
    # An initial guess does not change a label, so it is not part of the identity. Imported orbitals
    # are checked, so they are part of it, through the fingerprint in their origin.
    imported = origins if any(isinstance(start, Converged) for start in starts or ()) else []
    return write_shard(
        path,
        LABELS if orbitals else BRIEF_LABELS,
        partial(_calculate, method=method),
        list(zip(geometries, starts or [None] * len(frames), strict=True)),
        identity=[settings, geometries, *imported, *["no orbitals"] * (not orbitals)],
        common=partial(_shared_data, elements, method, origins),
        workers=workers,
        executor=executor,
        progress=progress,
    )


def check_method(method: Method, numbers: Sequence[int]) -> None:
    """Raise an error unless PySCF is installed, with this functional and these elements' basis."""
    if not find_spec("pyscf"):
        raise ImportError("labelling needs PySCF: install sim-data with its [pyscf] extra")
    if method.d4 and not find_spec("pyscf.dispersion"):
        raise ImportError(
            "D4 dispersion needs pyscf-dispersion, which sim-data's [pyscf] extra installs on "
            "Linux only: label on Linux, or without D4"
        )
    from . import kohn_sham

    kohn_sham.check_functional(method)
    for number in set(numbers):
        kohn_sham.build([number], np.zeros((1, 3)), method)


def _shared_data(elements: list[int], method: Method, origins: list[str]) -> xr.Dataset:
    """What all labels of a shard share: the free atoms, the basis and the provenance."""
    from . import kohn_sham

    matrices = [kohn_sham.free_atom(number, method) for number in elements]
    size = max(map(len, matrices))
    padded = [np.pad(matrix, (0, size - len(matrix))) for matrix in matrices]
    meaning = {"units": "1", "long_name": "density matrices of the spherical free atoms"}
    programs = ["pyscf"] + ["pyscf-dispersion"] * method.d4
    return xr.Dataset(
        {"free_atoms": (("element", "row", "column"), padded, meaning)},
        coords={"element": elements, "xyz": ["x", "y", "z"]},
        attrs={
            "method": asdict(method),
            "basis": {str(number): kohn_sham.shells(number, method) for number in elements},
            "geometries": origins,
            "programs": {name: version(name) for name in programs},
        },
    )


def _calculate(task: tuple[tuple[list, list], Start], method: Method) -> dict[str, Any]:
    from .kohn_sham import calculate

    return calculate(ase.Atoms(*task[0]), method, task[1])
