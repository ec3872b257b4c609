"""Choosing the reader for a file."""

import re
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ase

from ...storage.atomic import PathLike
from ...storage.text import check_size, read_text
from ..mistakes import Mistake
from .force_fields import read_gro, read_mol2, read_pdb
from .gaussian import read_gaussian_input, read_gaussian_output
from .molfiles import read_molfile
from .orca import ORCA_COORDINATES, read_orca_input, read_orca_output
from .others import read_cube, read_turbomole, read_with_ase
from .wavefunctions import IODATA_KINDS, read_molden, read_wavefunction
from .xyz import read_xyz

Reader = Callable[[str], list[ase.Atoms]]

_MOST_BYTES = 2**30
_HEAD = 2**16  # bytes in which to look for a format's signature
_BY_SUFFIX: dict[str, Reader] = {
    **dict.fromkeys(("xyz", "extxyz", "allxyz"), read_xyz),
    **dict.fromkeys(("mol", "sdf", "sd", "mdl"), read_molfile),
    **dict.fromkeys(("pdb", "ent"), read_pdb),
    **dict.fromkeys(("gjf", "com", "gau"), read_gaussian_input),
    **dict.fromkeys(("cube", "cub"), read_cube),
    **{suffix: partial(read_wavefunction, kind=kind) for suffix, kind in IODATA_KINDS.items()},
    "mol2": read_mol2,
    "gro": read_gro,
    "molden": read_molden,
}
_BY_SIGNATURE: dict[str, Reader] = {
    r"\* O   R   C   A \*": read_orca_output,
    r"Entering Gaussian System|Gaussian, Inc\.": read_gaussian_output,
    r"(?i)\A\s*\[Molden Format\]": read_molden,
    r'"schema_name"\s*:\s*"qc_?schema': partial(read_wavefunction, kind="json_qcschema"),
    r"\A(.*\n){0,4}[ \d]{6}.*V[23]000": read_molfile,
    r"@<TRIPOS>MOLECULE": read_mol2,
    r"(?ms)\A\s*[$#].*^[ \t]*\$coord\b|\A\s*\$coord\b": read_turbomole,
    r"\A\s*\d+[ \t\r]*\n.*\n[ \t]*[A-Za-z]\w*([ \t]+[-+.\d]\S*){3}": read_xyz,
    r"(?s)\A(\s*%[^\n]*\n)*\s*#[^\n]*/.*\n\s*\n\s*-?\d+[ ,]+\d+\s*\n": read_gaussian_input,
}


def read_frames(path: PathLike) -> list[ase.Atoms]:
    """Every record of a geometry file, without checking that it is a supported molecule."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"no geometry file at {path}")
    check_size(path, _MOST_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # about settings and repeated sites
            return _parse(Path(path))
    except (ImportError, PermissionError, MemoryError):
        raise
    except Mistake as mistake:
        raise ValueError(mistake.about(path)) from None
    except Exception as error:  # each of the libraries' many readers fails in its own way
        cause = " ".join(str(error).split())[:200]
        if type(error) is not ValueError:
            cause = f"it is damaged or has an unknown layout ({type(error).__name__}: {cause[:80]})"
        raise ValueError(f"{path} cannot be read: {cause}") from None


def _parse(path: Path) -> list[ase.Atoms]:
    """Choose the reader by the file's suffix, or else by its content, or else leave it to ASE."""
    if not path.stat().st_size:
        raise Mistake("is empty, and so holds no geometry")
    suffix = path.suffix[1:].lower()
    if suffix in ("gz", "bz2", "xz"):
        return _parse_compressed(path)
    if reader := _BY_SUFFIX.get(suffix) or _by_signature(path):
        return reader(read_text(path, _MOST_BYTES))
    from ase.io.formats import UnknownFileTypeError, filetype, ioformats

    try:
        kind = filetype(str(path.absolute()))
    except UnknownFileTypeError:
        kind = ""
    if kind not in ioformats or not ioformats[kind].can_read:
        raise ValueError("its format is not known; save the geometry as XYZ, SDF or PDB")
    return read_with_ase(path, kind, _MOST_BYTES)


def _by_signature(path: Path) -> Reader | None:
    """The reader whose signature occurs near the start of the file, if there is one."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD)
    for signature, reader in _BY_SIGNATURE.items():
        if re.search(signature, head):
            return reader
    if ORCA_COORDINATES.search(head):
        return partial(read_orca_input, read_beside=partial(_named_xyz, path.parent))
    return None


def _named_xyz(folder: Path, name: str) -> list[ase.Atoms]:
    """Read the XYZ file that an ORCA input in ``folder`` refers to."""
    if not (folder / name).is_file():
        raise ValueError(f"its geometry is in {name[:80]}, which is not beside it")
    return read_xyz(read_text(folder / name, _MOST_BYTES))


def _parse_compressed(path: Path) -> list[ase.Atoms]:
    from ase.io.formats import open_with_compression

    with tempfile.TemporaryDirectory() as folder, open_with_compression(str(path), "rb") as packed:
        plain = Path(folder, path.stem)
        with plain.open("wb") as file:
            while block := packed.read(2**20):
                if file.tell() >= _MOST_BYTES:
                    raise ValueError(f"unpacked, it is past the limit of {_MOST_BYTES >> 20} MB")
                file.write(block)
        return _parse(plain)
