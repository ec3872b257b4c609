"""Gaussian's input and output files."""

import io
import re

import ase
import numpy as np
from ase.units import Bohr

from .nuclei import Nucleus, from_nuclei, isotope_mass, nucleus, set_nuclei, set_printed_masses

_ELECTRONS = re.compile(r"\s*([-+]?\d+)[ \t,]+(\d+)[-+\d \t,]*(?:\n|$)")
_PARAMETERS = re.compile(r"\(([^)]*)\)")


def read_gaussian_input(text: str) -> list[ase.Atoms]:
    """Read a Gaussian input file, with one record for each job.

    ASE's own reader drops units and later jobs, and fails on frozen atoms, ``ModRedundant`` and
    the usual layout of a Z-matrix. So ASE is used only to turn each row into coordinates.
    """
    frames: list[ase.Atoms] = []
    for job in re.split(r"(?im)^\s*--link1--.*", text):
        job = re.sub(r"!.*", "", re.sub(r"(?m)^[ \t]*[!%].*\n", "", job)).strip()
        if not job:
            continue
        route, *sections = re.split(r"\n\s*\n", job)
        if not route.startswith("#"):
            raise ValueError("it has no route line, which starts with #")
        if "allch" not in route.lower() and not _is_untitled(sections):
            sections = sections[1:]
        stated = _ELECTRONS.match(sections[0]) if sections else None
        rows = sections[0][stated.end() :] if stated else ""
        if not re.search(r"(?i)geom\w*\s*[=(]\S*(check|chk)", route):
            if not rows:
                raise ValueError("it has no line of charge and multiplicity with atoms below it")
            atoms = _molecule(rows, sections[1:], route)
        elif frames:
            atoms = frames[-1].copy()
        else:
            raise ValueError("its geometry is in a checkpoint; give the .fchk or the output file")
        if stated:
            atoms.info.update(charge=int(stated[1]), multiplicity=int(stated[2]))
        if "readiso" in route.lower():
            _read_isotopes(atoms, sections)
        if rows or _electrons_and_masses(atoms) != _electrons_and_masses(frames[-1]):
            frames.append(atoms)
    return frames


def _is_untitled(sections: list[str]) -> bool:
    """Whether the job has no title section. A title of two numbers looks like a charge line."""
    return [bool(_ELECTRONS.match(each)) for each in sections[:2]] in ([True], [True, False])


def _electrons_and_masses(atoms: ase.Atoms) -> tuple[dict, list[float]]:
    """The charge, multiplicity and masses, which a job may change while it reuses a geometry."""
    return atoms.info, atoms.get_masses().tolist()


def _molecule(specification: str, later: list[str], route: str) -> ase.Atoms:
    """The atoms of a molecule specification. The ``later`` sections may define its variables."""
    from ase.io.zmatrix import parse_zmatrix

    specification, *variables = re.split(r"(?im)^\s*(?:variables|constants):?\s*$", specification)
    definition = r"(?m)^\s*([A-Za-z]\w*)[\s=,]+([-+]?\d*\.?\d+)\.?(?:[ \t].*)?$"
    values = dict(re.findall(definition, "\n".join([*variables, *later[:2]])))
    nuclei, rows, vectors = [], [], []
    for line in specification.strip().splitlines():
        label, *cells = _PARAMETERS.sub("", line).replace(",", " ").split()
        if label.lower() == "tv":
            vectors.append([float(cell) for cell in cells])
            continue
        symbol, mass = _nucleus(line)
        if len(cells) == 3 or (len(cells) == 4 and cells[0] in ("0", "-1")):  # -1 freezes an atom
            cells = ["0", *cells[-3:]]
        nuclei.append((symbol, mass))
        rows.append([label if label[0].isalpha() else symbol, *cells[:6]])
    units = re.search(r"(?i)\bunits?\s*[=(]+\s*(\([^)]*\)|[\w,]+)", route)
    named = units[1].lower() if units else ""
    places = {row[0].lower(): str(place) for place, row in enumerate(rows, 1)}
    lines = []
    for _, *cells in rows:  # ASE's parser is given atom numbers in place of atom labels
        if cells[:1] != ["0"]:
            cells[::2] = [places.get(cell.lower(), cell) for cell in cells[::2]]
        lines.append(" ".join(["H", *cells]))
    angles = "radians" if "rad" in named else "degrees"
    defined = {name: float(value) for name, value in values.items()}
    positions = parse_zmatrix(lines, angle_units=angles, defs=defined).positions
    scale = Bohr if re.search(r"au|bohr", named) else 1.0
    atoms = from_nuclei(nuclei, scale * positions)
    atoms.cell[: len(vectors)] = scale * np.reshape(vectors, (-1, 3))
    atoms.pbc[: len(vectors)] = True
    return atoms[atoms.numbers > 0]  # a dummy atom X only helps to place the others


def _nucleus(line: str) -> Nucleus:
    """The nucleus in a row of a molecule specification, such as ``H(Iso=2) 0.0 0.0 1.0``."""
    symbol, mass = nucleus(re.split(r"[\s,(]", line.strip())[0])
    isotope = re.search(r"(?i)\biso\s*=\s*([\d.]+)", line)
    return symbol, isotope_mass(symbol, float(isotope[1])) if isotope else mass


def _read_isotopes(atoms: ase.Atoms, sections: list[str]) -> None:
    """Set the masses from a ``ReadIsotopes`` section: a line of conditions, then one per atom."""
    for section in sections:
        masses = [line.strip() for line in section.strip().splitlines()[1:]]
        if len(masses) == len(atoms) and all(re.fullmatch(r"\d+\.?\d*", each) for each in masses):
            pairs = zip(atoms.symbols, map(float, masses), strict=True)
            set_nuclei(atoms, [(symbol, isotope_mass(symbol, mass)) for symbol, mass in pairs])
            return
    raise ValueError(
        f"it asks for ReadIsotopes, but has no list of {len(atoms)} masses, one per line"
    )


def read_gaussian_output(text: str) -> list[ase.Atoms]:
    """Read every step of a Gaussian output file, job by job, since ASE stops after one job."""
    from ase.io.gaussian import read_gaussian_out

    frames = []
    for job in re.split(r"(?m)^ Normal termination of Gaussian.*", text):
        stated = re.search(r"Charge\s*=\s*(-?\d+)\s+Multiplicity\s*=\s*(\d+)", job)
        masses = re.findall(r"has atomic number\s+\d+ and mass\s+([\d.]+)", job)
        masses = masses or " ".join(re.findall(r"(?m)^ AtmWgt=(.*)", job)).split()
        echo = re.split(r"\n\s*\n|Variables:", job[stated.end() :])[0] if stated else ""
        rows = echo.strip().splitlines() if "(iso" in echo.lower() else []
        for atoms in read_gaussian_out(io.StringIO(job), slice(None)):
            if stated:
                atoms.info.update(charge=int(stated[1]), multiplicity=int(stated[2]))
            if not atoms.numbers.all() and not re.search(r"\bBq\b", job):
                atoms = atoms[atoms.numbers > 0]  # the dummy atoms of a Z-matrix
            if len(masses) >= len(atoms):
                set_printed_masses(atoms, masses[-len(atoms) :])
            elif rows:  # a terse output shows the isotopes only where it repeats the input
                set_nuclei(atoms, [each for each in map(_nucleus, rows) if each[0] != "X"])
            frames.append(atoms)
    return frames
