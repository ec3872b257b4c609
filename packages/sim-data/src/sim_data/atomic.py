"""Writing that leaves either the whole result or nothing."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

PathLike = str | os.PathLike[str]


def path_list(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def refuse_existing(path: PathLike, overwrite: bool = False) -> None:
    """Raise if ``path`` is taken. Long jobs call this first, so that they fail early."""
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} already exists: choose another name, or remove it")


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes ``path`` if the block succeeds."""
    target = Path(path).absolute()
    refuse_existing(path, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        refuse_existing(path, overwrite)
        if draft.is_dir() and target.is_dir():  # a rename cannot replace a full folder
            target.rename(Path(scratch, f"{target.name}.old"))
        draft.replace(target)


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Be the only job that works towards ``path``. The claim ends with the process."""
    name = Path(f"{Path(path)}.lock")
    name.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(name, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"another running job is writing {path}") from None
    try:
        yield
    finally:
        lock.release()
        if Path(path).exists():  # only now can no second job have work left to race for
            name.unlink(missing_ok=True)
