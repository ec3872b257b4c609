"""Writing output files atomically, and without replacing an existing file unless asked to."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]
TABLES = (".csv",)
SPECTRA = (*TABLES, ".jdx", ".dx", ".jcm")
PICTURES = (".png", ".svg", ".pdf")


def check_destination(path: PathLike, suffixes: Collection[str], overwrite: bool) -> None:
    """Raise unless ``path`` may be written. Commands call this before they start to work."""
    target = Path(path)
    if target.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file")
    if target.is_symlink() and not Path(os.path.realpath(path)).parent.is_dir():
        raise FileNotFoundError(
            f"{path} is a link into a folder that does not exist: choose another name"
        )
    if os.path.lexists(target) and not overwrite:
        raise FileExistsError(f"{path} already exists: choose another name, or use overwrite")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{path} is not an ordinary file: choose another name")


@contextmanager
def draft_of(path: PathLike, suffixes: Collection[str], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch file, which takes the place of ``path`` once the block succeeds.

    The scratch file is in a new temporary folder, so cleaning up cannot remove a user's files. If
    ``path`` is a symbolic link, the link stays and the file that it points to is written.
    """
    check_destination(path, suffixes, overwrite)
    target = Path(os.path.realpath(path))
    # Missing folders are made last, so that a failure leaves none behind.
    folder = next(parent for parent in target.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(f"cannot write {path} in {folder}: choose another folder")
    with tempfile.TemporaryDirectory(prefix=".spectra-", dir=folder) as scratch:
        draft = Path(scratch, Path(path).stem + Path(path).suffix.lower())
        yield draft
        check_destination(path, suffixes, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
