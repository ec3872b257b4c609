"""Output files appear whole or not at all, and replace nothing unasked."""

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
        raise IsADirectoryError(f"{path} is a folder")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists: choose another name, or use overwrite")


@contextmanager
def draft_of(path: PathLike, suffixes: Collection[str], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch file, which takes the place of ``path`` once the block succeeds."""
    check_destination(path, suffixes, overwrite)
    folder = Path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spectra-", dir=folder) as scratch:
        draft = Path(scratch, "draft" + Path(path).suffix.lower())
        yield draft
        check_destination(path, suffixes, overwrite)
        draft.replace(path)
