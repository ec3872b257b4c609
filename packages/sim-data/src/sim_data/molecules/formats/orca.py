"""ORCA's input and output files."""

import io
import re
from collections.abc import Callable

import ase
from ase.units import Bohr

from .nuclei import from_nuclei, nucleus, set_printed_masses

ORCA_COORDINATES = re.compile(
    r"(?im)^[ \t]*\*\s*(xyz|int|internal|gzmt)(file)?\s+([-+]?\d+)\s+(\d+)([^*]*)|^[ \t]*%coords\b"
)
_MASS = re.compile(r"(?i)\sM\s*=?\s*([\d.]+)")
_TABLE = "CARTESIAN COORDINATES (ANGSTROEM)"
_FINISHED = "ORCA TERMINATED NORMALLY"


def read_orca_input(text: str, read_beside: Callable[[str], list[ase.Atoms]]) -> list[ase.Atoms]:
    """Read an ORCA input file, with one record for each job.

    ``read_beside`` reads a geometry file that the input names.
    ASE's own reader knows only ``*xyz``, and drops charge, multiplicity, masses and units.
    """
    frames: list[ase.Atoms] = []
    for job in re.split(r"(?i)\$new_job", re.sub(r"#.*", "", text)):
        if not (found := ORCA_COORDINATES.search(job)):
            continue
        kind, in_file, charge, multiplicity, body = found.groups()
        if kind is None:
            kind, charge, multiplicity, body = _coords_block(job[found.end() :])
        if not in_file:
            records = [_molecule(kind.lower(), body)]
            if re.search(r"(?im)^\s*!.*\bbohrs\b|\bunits\s+bohrs\b", job):
                records[0].positions *= Bohr
        elif name := body.partition("\n")[0].strip(' \t"'):
            records = read_beside(name)
        else:  # the geometry that the previous job ends with
            records = [atoms.copy() for atoms in frames[-1:]]
        for atoms in records:
            atoms.info.update(charge=int(charge), multiplicity=int(multiplicity))
        frames += records
    return frames


def _coords_block(block: str) -> tuple[str, str, str, str]:
    """The kind of coordinates, charge, multiplicity and rows in a ``%coords`` block."""
    patterns = r"ctyp\s+(\w+)", r"charge\s+([-+]?\d+)", r"mult\s+(\d+)", r"coords\s(.*?)\bend\b"
    kind, charge, multiplicity, rows = (
        found[1] if (found := re.search(rf"(?is)\b{pattern}", block)) else default
        for pattern, default in zip(patterns, ("xyz", "0", "1", ""), strict=True)
    )
    return kind, charge, multiplicity, rows


def _molecule(kind: str, body: str) -> ase.Atoms:
    """The atoms of a coordinate block of this ``kind``: xyz, int(ernal) or gzmt."""
    from ase.io.zmatrix import parse_zmatrix

    nuclei = []
    lines: list[str] = []
    for line in filter(str.strip, body.splitlines()):
        # A number in brackets names a fragment, and $ freezes a coordinate.
        plain = re.sub(r"\(\d+\)|\$|(?i:newgto.*)", " ", re.sub(r"\s+:", ":", _MASS.sub("", line)))
        label, *cells = plain.split()
        symbol, mass = nucleus("X" if label.upper() in ("DA", "XX") else label)
        nuclei.append((symbol, float(stated[1]) if (stated := _MASS.search(line)) else mass))
        if kind.startswith("int"):  # three reference atoms, then distance, angle and dihedral
            pairs = zip(cells[:3], cells[3:], strict=True)
            cells = [cell for pair in pairs for cell in pair][: 2 * len(lines)]
        elif kind != "gzmt":
            if len(cells) != 3:
                raise ValueError(f"{line.strip()[:50]!r} is not an element and three coordinates")
            cells = ["0", *cells]
        lines.append(" ".join(["H", *cells]))
    atoms = from_nuclei(nuclei, parse_zmatrix(lines).positions if lines else [])
    return atoms[atoms.numbers > 0]  # a dummy atom only helps to place the others


def read_orca_output(text: str) -> list[ase.Atoms]:
    """Read every step of an ORCA output file, job by job, since ASE keeps only the last job."""
    from ase.io import orca

    frames = []
    jobs = [job for job in re.split(r"\$+\s+JOB NUMBER.*", text) if _TABLE in job]
    for count, job in enumerate(jobs, 1):
        charge = re.search(r"Total Charge\s+Charge\s+\.+\s+(-?\d+)", job)
        multiplicity = re.search(r"Multiplicity\s+Mult\s+\.+\s+(\d+)", job)
        table = re.search(r"NO LB\s+ZA\s+FRAG\s+MASS.*\n((?:[ \t]*\d.*\n)+)", job)
        rows = [row.split() for row in table[1].splitlines()] if table else []
        if any(float(row[2].rstrip("*")) == 0 for row in rows):
            raise ValueError("it has ghost or dummy atoms, and only real atoms are supported")
        # ASE needs the number of atoms, which older versions print only in an optimisation.
        job = job.replace(_TABLE, f"Number of atoms ... {len(rows)}\n{_TABLE}") if rows else job
        ending = _FINISHED if count < len(jobs) and _FINISHED not in job else ""
        for atoms in orca.read_orca_output(io.StringIO(job + ending), slice(None)):
            if charge and multiplicity:
                atoms.info.update(charge=int(charge[1]), multiplicity=int(multiplicity[1]))
            if rows:
                set_printed_masses(atoms, [row[4] for row in rows])
            frames.append(atoms)
    return frames
