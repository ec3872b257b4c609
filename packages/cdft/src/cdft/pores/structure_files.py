"""Structures in formats other than CIF: ASE reads them, and what it passes over is read here."""

import re

import ase
import numpy as np

from .sites import atoms_of, check_occupancies, distinct_atoms, element_symbols
from .space_groups import possible_settings
from .unit_cells import fill_cell

# Lines that state symmetry which ASE does not apply, so that most atoms would be missing.
_UNREAD_SYMMETRY = {
    "res": r"^(SYMM.*|LATT\s+(?!-1\b)\S+)",
    "dmol-car": r"^PBC .*\((?!P ?1\)).*",
    "xsd": r'GroupName="(?!P1")[^"]*"',
}
_LENGTH_KEYS = "unit", "units", "length_unit", "length_units"


def complete_structure(frames: list[ase.Atoms], kind: str, text: str) -> ase.Atoms:
    """The one crystal among the ``frames`` that ASE found in ``text``, whose format is ``kind``."""
    if len(frames) != 1:
        raise ValueError(f"it holds {len(frames)} structures: save exactly one in a file")
    (atoms,) = frames
    if kind in _UNREAD_SYMMETRY and (line := re.search(_UNREAD_SYMMETRY[kind], text, re.M)):
        raise ValueError(
            f"symmetry ({' '.join(line[0].split())[:70]}) is not read from this format: "
            "save the structure as a CIF, or in P1"
        )
    if atoms.cell.rank == 3 and not atoms.pbc.all():
        axes = " and ".join(np.array(list("abc"))[~atoms.pbc])
        raise ValueError(
            f"it is not periodic along {axes}, but a solid must repeat in all three directions: "
            'if the cell is meant to repeat, set pbc="T T T"'
        )
    for key, unit in atoms.info.items():
        if str(key).lower() in _LENGTH_KEYS and re.search(r"(?i)\b(bohr|nm|pm|au|a0)", str(unit)):
            raise ValueError(f"it states {key}={unit}: give the cell and positions in angstrom")
    if kind.startswith("lammps") and not re.search(
        "(?m)^Masses|ITEM: ATOMS.* (element|mass)", text
    ):
        raise ValueError("it has atom types but no elements: add their masses, or save a CIF")
    if kind == "proteindatabank" and atoms.cell.rank == 3:
        return _pdb_crystal(atoms, text)
    if kind == "gromacs":
        names = atoms.arrays["atomtypes"].tolist()
        atoms = atoms_of(element_symbols(names, [""] * len(names)), atoms.positions, atoms.cell[:])
    return ordered_atoms(atoms)


def ordered_atoms(atoms: ase.Atoms) -> ase.Atoms:
    """The distinct atoms, after refusing partial occupancy in the forms that ASE records."""
    if isinstance(sites := atoms.info.get("occupancy"), dict):
        pairs = [pair for site in sites.values() for pair in site.items()]
        pairs = [(symbol, share) for symbol, share in pairs if not isinstance(share, str)]
        check_occupancies([symbol for symbol, _ in pairs], [share for _, share in pairs])
    for name in ("occupancy", "occupancies"):
        # Many programs fill this column of a PDB file with zeros.
        if atoms.has(name) and atoms.arrays[name].any():
            atoms = atoms[atoms.arrays[name] != 0]
            check_occupancies(atoms.get_chemical_symbols(), atoms.arrays[name].tolist())
    if not atoms.numbers.all():
        raise ValueError("the structure holds a dummy atom X: give its element, or delete it")
    return distinct_atoms(atoms)


def _pdb_crystal(atoms: ase.Atoms, text: str) -> ase.Atoms:
    """ASE ignores the space group in CRYST1, and takes an atom named CA for calcium."""
    if (atoms.cell.lengths() == 1).all():
        raise ValueError("its CRYST1 line is the placeholder for no cell: give the crystal's cell")
    rows = re.findall(r"^(?:ATOM  |HETATM).*", text, re.M)
    symbols = element_symbols([r[12:16].strip() for r in rows], [r[76:78].strip() for r in rows])
    sites = atoms_of(symbols, atoms.positions, atoms.cell[:])
    sites.set_array("label", atoms.arrays["atomtypes"])
    if atoms.has("occupancy"):
        sites.set_array("occupancy", atoms.arrays["occupancy"])
    sites = ordered_atoms(sites)
    name = re.findall(r"^CRYST1.*", text, re.M)[0][55:66].strip()
    settings = possible_settings(atoms.cell[:], name)
    atoms = fill_cell(sites, sites.arrays.pop("label").tolist(), settings)
    atoms.set_array("site", None)
    return atoms
