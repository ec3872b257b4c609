"""Other formats that ASE reads, plus the charges, spins, units and isotopes that ASE ignores."""

import io
import re
from pathlib import Path

import ase
import numpy as np
from ase.units import Bohr

from ...storage.text import read_text
from .nuclei import isotope_mass

_CUBE_MARGIN = 0.75  # A; in a crystal or liquid, some atom is nearer than this to a face of the box
_INTEGER = r"\s*([-+]?\d+)"
# For each of ASE's formats, the patterns that find a charge or spin, by their key in `info`.
_STATEMENTS = {
    "turbomole": {
        "charge": rf"(?:\$chrg|\$eht.*charge\s*=){_INTEGER}",
        "unpaired": rf"(?:\$spin|\$eht.*unpaired\s*=){_INTEGER}",
    },
    "nwchem-in": {
        "charge": rf"^\s*charge{_INTEGER}",
        "multiplicity": rf"^\s*mult{_INTEGER}",
        "unpaired": rf"^\s*nopen{_INTEGER}",
        "spin": r"^\s*(doublet|triplet|quartet|quintet)\s*$",
    },
    "nwchem-out": {
        "charge": rf"^\s*charge\s+[:=]{_INTEGER}",
        "multiplicity": rf"Spin multiplicity:{_INTEGER}",
        "unpaired": rf"^\s*open shells\s+={_INTEGER}",
    },
    "gamess-us-out": {
        "charge": rf"CHARGE OF MOLECULE\s+={_INTEGER}",
        "multiplicity": rf"SPIN MULTIPLICITY\s+={_INTEGER}",
    },
    "cjson": {
        "charge": rf'"totalCharge"\s*:{_INTEGER}',
        "multiplicity": rf'"totalSpinMultiplicity"\s*:{_INTEGER}',
    },
}


def read_with_ase(path: Path, kind: str, most_bytes: int) -> list[ase.Atoms]:
    """Read every record of a file in ASE's format ``kind``."""
    from ase.io.formats import iread

    frames = list(iread(path, format=kind, do_not_split_by_at_sign=True))
    if kind not in _STATEMENTS:
        return frames
    return _with_statements(frames, read_text(path, most_bytes), kind)


def _with_statements(frames: list[ase.Atoms], text: str, kind: str) -> list[ase.Atoms]:
    """Copy any charge or spin that the file's ``text`` states into each frame's ``info``."""
    for key, pattern in _STATEMENTS[kind].items():
        if found := re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            for atoms in frames:
                atoms.info[key] = found[1] if found[1].isalpha() else int(found[1])
    return frames


def read_turbomole(text: str) -> list[ase.Atoms]:
    """Read a Turbomole ``coord`` file, with its unit, isotopes, charge and spin."""
    from ase.io import turbomole

    if re.search(r"\$periodic\s+[123]", text):
        raise ValueError(
            "it is periodic; if it holds one whole molecule, delete its $periodic line"
        )
    atoms = turbomole.read_turbomole(io.StringIO(re.sub(r"(?m)^\s*(#.*)?\n", "", text)))
    if re.search(r"(?i)\$coord[ \t]+ang", text):
        atoms.positions /= Bohr
    if not atoms.constraints[0].index.size:  # ASE adds a constraint even if no atom is fixed
        atoms.set_constraint()
    if substitutions := re.search(r"\$isosub\s([^$]*)", text):
        masses = atoms.get_masses()
        for place, value in (row.split() for row in substitutions[1].strip().splitlines()):
            masses[int(place) - 1] = isotope_mass(atoms.symbols[int(place) - 1], float(value))
        atoms.set_masses(masses)
    return _with_statements([atoms], text, "turbomole")


def read_cube(text: str) -> list[ase.Atoms]:
    """Read the atoms of a cube file.

    The format does not say whether the box is periodic. The box is dropped if it encloses all atoms
    with a margin, and is otherwise taken to be periodic.
    """
    from ase.io import cube

    header = text.split("\n", 4)[:4]
    atoms = cube.read_cube(io.StringIO(text), read_data=False)["atoms"]
    origin = Bohr * np.array(header[2].split()[1:4], dtype=float)
    if int(header[3].split()[0]) < 0:  # a negative count of voxels means that the unit is angstrom
        atoms.cell, atoms.positions, origin = (
            -atoms.cell[:] / Bohr,
            atoms.positions / Bohr,
            origin / Bohr,
        )
    if atoms.cell.rank == 3:
        fractions = atoms.cell.scaled_positions(atoms.positions - origin)
        depths = np.minimum(fractions, 1 - fractions) / atoms.cell.reciprocal().lengths()
        if depths.min(initial=np.inf) < _CUBE_MARGIN:
            return [atoms]
    return [ase.Atoms(atoms.numbers, atoms.positions)]
