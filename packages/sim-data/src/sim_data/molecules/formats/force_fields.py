"""PDB, GRO and MOL2 files, whose atoms have force-field names such as CA or HO2."""

import io
import re

import ase
from ase.data import atomic_numbers
from ase.units import Bohr

from .nuclei import from_nuclei, named_nucleus, nucleus, set_nuclei
from .wavefunctions import load_text


def read_pdb(text: str) -> list[ase.Atoms]:
    """Read each model of a PDB file.

    ASE reads the coordinates and the cell. Charges and elements are read here, since ASE ignores
    charges and does not know deuterium.
    """
    from ase.io.proteindatabank import read_proteindatabank

    frames = []
    cell: list[str] = []
    for model in re.split(r"(?m)^(?:END|MODEL).*", text):
        lines = [line.ljust(80) for line in model.splitlines()]
        cell = [line for line in lines if line.startswith("CRYST1")] or cell
        if not (rows := [line for line in lines if line.startswith(("ATOM  ", "HETATM"))]):
            continue
        if len({row[16] for row in rows} - {" "}) > 1:
            raise ValueError("it has alternate locations for some atoms; keep one of them")
        nuclei = [
            nucleus(element)
            if (element := row[76:78].strip()).isalpha()
            else named_nucleus(row[12:16])
            for row in rows
        ]
        block = [*filter(_is_box, cell), *(row[:76] + " H" for row in rows)]
        atoms = set_nuclei(read_proteindatabank(io.StringIO("\n".join(block))), nuclei)
        charges = (re.fullmatch(r"(\d)([-+])|([-+]\d)", row[78:80]) for row in rows)
        if charge := sum(int(each[3] or each[2] + each[1]) for each in charges if each):
            atoms.info["charge"] = charge
        frames.append(atoms)
    return frames


def _is_box(cryst1: str) -> bool:
    """Whether a CRYST1 line describes a box. By convention, sides of 1 A or 0 mean no box."""
    if max(float(cryst1[start : start + 9]) for start in (6, 15, 24)) <= 1:
        return False
    if (group := cryst1[55:66].strip()).replace(" ", "") not in ("", "P1"):
        raise ValueError(
            f"it is a crystal of space group {group}; for its atoms alone, delete the CRYST1 line"
        )
    return True


def read_gro(text: str) -> list[ase.Atoms]:
    """Read each frame of a GROMACS file.

    ASE reads only one frame at a time. Elements are assigned here, since ASE would take CL for
    carbon.
    """
    from ase.io.gromacs import read_gromacs

    lines, frames, start = text.rstrip().splitlines(), [], 0
    while start < len(lines):
        end = start + int(lines[start + 1]) + 3
        if not start + 3 <= end <= len(lines):
            raise ValueError(f"line {start + 2} counts more atoms than follow")
        atoms = read_gromacs(io.StringIO("\n".join(lines[start:end])))
        frames.append(set_nuclei(atoms, [named_nucleus(n) for n in atoms.arrays["atomtypes"]]))
        start = end
    return frames


def read_mol2(text: str) -> list[ase.Atoms]:
    """Read each record of a MOL2 file with IOData.

    Elements are assigned here, since IOData would take an atom named CA for calcium.
    """
    frames: list[ase.Atoms] = []
    for record in text.split("@<TRIPOS>MOLECULE")[1:]:
        head, _, rest = record.partition("@<TRIPOS>ATOM")
        rows = [row.split()[:9] for row in rest.split("@<")[0].splitlines() if row.strip()]
        table = "".join(" ".join(row) + "\n" for row in rows)
        data = load_text(f"@<TRIPOS>MOLECULE{head}@<TRIPOS>ATOM\n{table}", "mol2")
        if data.natom != len(rows):
            raise ValueError(f"record {len(frames)} counts {data.natom} atoms, but has {len(rows)}")
        nuclei = []
        for _, name, _, _, _, kind, *_ in rows:
            element = kind.split(".")[0]  # only SYBYL atom types start with the element
            sybyl = element in atomic_numbers and not re.fullmatch(r"D\d*", name)
            nuclei.append(nucleus(element) if sybyl else named_nucleus(name))
        atoms = from_nuclei(nuclei, data.atcoords * Bohr)
        formal = sum(map(int, re.findall(r"(?m)^charge ([-+]?\d+)\s*$", rest)))
        if charge := formal or round(data.atcharges["mol2charges"].sum()):
            atoms.info["charge"] = charge
        if box := re.search(r"@<TRIPOS>CRYSIN\s+(.*)", rest):
            *sides_and_angles, group = map(float, box[1].split()[:7])
            if group != 1:
                raise ValueError(
                    f"it is a crystal of space group {group:g}; delete its CRYSIN record"
                )
            atoms.cell, atoms.pbc = sides_and_angles, True
        frames.append(atoms)
    return frames
