"""MOL and SDF files, V2000 and V3000, which RDKit reads."""

import re
from typing import Any

import ase
import numpy as np
from ase.data import covalent_radii

from ..electrons import CHARGE_KEYS, SINGLET_VALUES
from ..mistakes import BOND_RATIOS, DRAWING, Mistake, evident_unit, is_flat
from .nuclei import from_nuclei, isotope_mass, require


def read_molfile(text: str) -> list[ase.Atoms]:
    """Read every record of a MOL or SDF file."""
    require("rdkit", "reading MOL and SDF files")
    from rdkit import Chem, rdBase

    records = [each for each in re.split(r"(?m)^\$\$\$\$.*\n?", text) if each.strip()]
    frames = []
    with rdBase.BlockLogs():
        for index, record in enumerate(records):
            supplier = Chem.SDMolSupplier()
            supplier.SetData(_with_header(record), sanitize=False, removeHs=False)
            if (molecule := next(supplier, None)) is None or record.count("M  END") > 1:
                raise ValueError(f"record {index} is not one whole connection table")
            frames.append(_checked(molecule, index if len(records) > 1 else None))
    return frames


def from_rdkit(molecule: Any, conformer: Any) -> ase.Atoms:
    """The atoms of an RDKit molecule, with its isotopes, placed as in ``conformer``."""
    nuclei = []
    for atom in molecule.GetAtoms():
        symbol, isotope = atom.GetSymbol() if atom.GetAtomicNum() else "X", atom.GetIsotope()
        nuclei.append(
            (symbol, isotope_mass(symbol, isotope) if isotope and symbol != "X" else None)
        )
    return from_nuclei(nuclei, conformer.GetPositions())


def _with_header(record: str) -> str:
    """Restore the three header lines, since pasting often drops or adds an empty one."""
    if found := re.search(r"(?m)^[ \d]{6}.*[Vv][23]000", record):
        header = ["", "", "", *record[: found.start()].splitlines()][-3:]
        record = "\n".join([*header, found[0].upper() + record[found.end() :]])
    return record.rstrip() + "\n\n$$$$\n"


def _checked(molecule: Any, index: int | None) -> ase.Atoms:
    """The atoms of record ``index``, with their charge and spin.

    A 2D drawing, or a molecule that lacks hydrogen atoms, raises a `Mistake`.
    """
    from rdkit import Chem

    atoms = from_rdkit(molecule, molecule.GetConformer())
    for key, value in molecule.GetPropsAsDict().items():
        if (name := re.sub(r"\W", "_", key.lower())) in (*CHARGE_KEYS, *SINGLET_VALUES):
            atoms.info[name] = value
    if charge := Chem.GetFormalCharge(molecule):
        atoms.info["charge"] = charge
    if unpaired := sum(atom.GetNumRadicalElectrons() for atom in molecule.GetAtoms()):
        atoms.info["multiplicity"] = unpaired + 1
    if charge or unpaired or not molecule.GetNumBonds():
        return atoms
    molecule.UpdatePropertyCache(strict=False)
    Chem.SanitizeMol(molecule, catchErrors=True)
    missing = sum(atom.GetTotalNumHs() for atom in molecule.GetAtoms())
    if _is_drawing(molecule, atoms, missing):
        raise Mistake(DRAWING, index)
    if missing:
        raise Mistake(
            f"lacks {missing} of the hydrogen atoms that its bonds imply. Add them in a molecule "
            "editor, or with `obabel -h`",
            index,
        )
    return atoms


def _is_drawing(molecule: Any, atoms: ase.Atoms, missing: int) -> bool:
    """Whether the record is a 2D drawing.

    The shape decides, because programs also mark a true geometry as 2D if it is planar.
    """
    if not is_flat(atoms) or (atoms.positions.any() and evident_unit(atoms) and not missing):
        return False
    i, j = np.array([[b.GetBeginAtomIdx(), b.GetEndAtomIdx()] for b in molecule.GetBonds()]).T
    radii = covalent_radii[atoms.numbers]
    ratios = np.linalg.norm(atoms.positions[i] - atoms.positions[j], axis=1) / (radii[i] + radii[j])
    return (
        not BOND_RATIOS[0] < ratios.min() <= ratios.max() < BOND_RATIOS[1]
        or any(a.GetSymbol() == "C" and a.GetDegree() > 3 for a in molecule.GetAtoms())
        or (missing > 0 and not molecule.GetConformer().Is3D())
    )
