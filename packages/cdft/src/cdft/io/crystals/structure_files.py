"""Structures in formats other than CIF. ASE reads them, and this module adds what ASE ignores."""

import io
import re
import warnings
from pathlib import Path

import ase
import numpy as np

from sim_data.molecules import read_frames
from sim_data.storage import PathLike

from .sites import atoms_of, check_occupancies, distinct_atoms, element_symbols
from .space_groups import possible_settings
from .unit_cells import fill_cell

# Lines that state symmetry which ASE does not apply, so that most atoms would be missing.
_UNREAD_SYMMETRY = {
    "res": r"^(SYMM.*|LATT\s+(?!-1\b)\S+)",
    "dmol-car": r"^PBC .*\((?!P ?1\)).*",
    "xsd": r'GroupName="(?!P1")[^"]*"',
}
_LAMMPS_ELEMENTS = r"^\s*Masses|^ITEM: ATOMS.* (element|mass)"


def read_records(path: PathLike, text: str) -> tuple[list[ase.Atoms], str]:
    """The structures in a file with this ``text``, and ASE's name for its format."""
    from ase.io.formats import UnknownFileTypeError, filetype

    try:
        kind = filetype(str(Path(path).absolute()))
    except UnknownFileTypeError:
        kind = ""
    # The rules for atom names in molecules would take a solid's CU for carbon.
    if not (read := {"proteindatabank": _pdb_records, "gromacs": _gro_records}.get(kind)):
        return read_frames(path), kind
    try:
        with warnings.catch_warnings(action="ignore"):
            return read(text), kind
    except Exception as error:  # ASE's readers fail in many ways
        raise ValueError(f"{path} cannot be read: {str(error)[:200]}") from None


def complete_structure(records: list[ase.Atoms], kind: str, text: str) -> ase.Atoms:
    """The one crystal among the `read_records` of ``text``, with all atoms of its cell."""
    if len(records) != 1:
        raise ValueError(f"it holds {len(records)} structures: save exactly one in a file")
    (atoms,) = records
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
    if kind.startswith("lammps") and not re.search(_LAMMPS_ELEMENTS, text, re.M):
        raise ValueError("it has atom types but no elements: add their masses, or save a CIF")
    atoms = ordered_atoms(atoms)
    if kind != "proteindatabank":
        return atoms
    name = re.findall(r"^CRYST1.*", text, re.M)[0][55:66].strip()  # which ASE does not apply
    labels = atoms.arrays["atomtypes"].tolist()
    atoms = fill_cell(atoms, labels, possible_settings(atoms.cell[:], name))
    atoms.set_array("site", None)
    return atoms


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


def _pdb_records(text: str) -> list[ase.Atoms]:
    from ase.io.proteindatabank import read_proteindatabank

    # Sides of 1 A are the format's way to say that there is no cell.
    box = re.findall(r"^CRYST1(?!(?: +1\.0+){3} ).*", text, re.M)[:1]
    records = []
    for model in re.split(r"(?m)^END.*", text):
        if rows := re.findall(r"^(?:ATOM  |HETATM).*", model, re.M):
            # ASE guesses elements from names, so it is told that every atom is hydrogen.
            lines = [*box, *(f"{row[:76]:76} H" for row in rows)]
            atoms = read_proteindatabank(io.StringIO("\n".join(lines)))
            records.append(_with_elements(atoms, [row[76:78].strip() for row in rows]))
    return records


def _gro_records(text: str) -> list[ase.Atoms]:
    from ase.io.gromacs import read_gromacs

    lines = text.rstrip().splitlines()
    size = int(lines[1]) + 3
    blocks = ("\n".join(lines[start : start + size]) for start in range(0, len(lines), size))
    frames = [read_gromacs(io.StringIO(block)) for block in blocks]
    return [_with_elements(atoms, [""] * len(atoms)) for atoms in frames]


def _with_elements(atoms: ase.Atoms, types: list[str]) -> ase.Atoms:
    symbols = element_symbols(atoms.arrays["atomtypes"].tolist(), types)
    atoms.arrays |= atoms_of(symbols, atoms.positions, atoms.cell[:]).arrays
    return atoms
