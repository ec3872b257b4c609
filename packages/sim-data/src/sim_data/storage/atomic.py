"""Writing that leaves either the whole result or nothing.

Drafts and locks are hidden files whose names begin with ``.sim-data-``, so they are never taken
for a user's files. An output that is a symbolic link is written where the link points.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

PathLike = str | os.PathLike[str]
PRIVATE = ".sim-data-"


def path_list(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def refuse_existing(path: PathLike, overwrite: bool = False) -> None:
    """Raise if ``path`` is taken. Long jobs call this first, so that they fail early."""
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} already exists: choose another name, or remove it")


def beside(path: PathLike, ending: str) -> Path:
    """``NAME.ending``, next to the place where the output ``path`` is really written."""
    return Path(f"{destination(path) if Path(path).is_symlink() else Path(path)}.{ending}")


def is_finished(path: Path) -> bool:
    """Whether a long job has written ``path`` and removed its temporary files."""
    traces = beside(path, "partial"), beside(path, "checkpoint"), _private(path, "job", ".lock")
    return path.exists() and not any(map(Path.exists, traces))


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes ``path`` if the block succeeds.

    A second writer at the same time is refused, and a killed writer's draft is cleared away.
    ``overwrite`` replaces all of ``path``: use `write_results` for a folder that a user may share.
    """
    target, old = destination(path), _private(path, "old")
    with scratch_path(path) as draft:
        if old.exists() and not target.exists():  # a writer was killed between its two renames
            old.rename(target)
        _remove(old)
        refuse_existing(path, overwrite)
        try:
            yield draft
            flush(draft)
            refuse_existing(path, overwrite)
            if draft.is_dir() and target.is_dir():  # a rename cannot replace a full folder
                target.rename(old)
            draft.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            _remove(old)


@contextmanager
def scratch_path(path: PathLike) -> Iterator[Path]:
    """Yield a free, hidden path next to ``path``, with its suffix, and remove it afterwards."""
    draft = _private(path, "draft")
    with _locked(_private(path, "write", ".lock"), path):
        _remove(draft)
        try:
            yield draft
        except OSError as error:
            if error.errno and not error.filename:
                error.filename = str(path)  # a full disk does not say which file
            raise
        finally:
            _remove(draft)


@contextmanager
def exclusive(path: PathLike, *, wait: bool = False) -> Iterator[None]:
    """Be the only job that works towards ``path``. The claim ends with the process.

    A second job is refused, unless it is to ``wait`` for the first. Missing parent folders are
    made, and removed again if the job fails and leaves them empty.
    """
    with _locked(_private(path, "job", ".lock"), path, wait):
        yield


def flush(draft: Path) -> None:
    """Force a draft onto the disk. A power cut could otherwise keep its name but not its data."""
    for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())


def destination(path: PathLike) -> Path:
    """Where the output ``path`` is really written, after following symbolic links."""
    target = Path(os.path.realpath(path))
    if Path(path).is_symlink() and (target.is_symlink() or not target.parent.is_dir()):
        raise FileNotFoundError(
            f"{path} is a link to {target}, which cannot be reached: "
            "mend the link, or choose another name"
        )
    return target


def _private(path: PathLike, role: str, ending: str = "") -> Path:
    target = destination(path)
    return target.parent / f"{PRIVATE}{role}-{target.name}{ending}"


@contextmanager
def _locked(name: Path, path: PathLike, wait: bool = False) -> Iterator[None]:
    missing = [folder for folder in name.parents if not folder.exists()]
    lock = filelock.FileLock(name, blocking=wait)
    try:
        name.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(
            f"another running job is writing {path}: wait for it, or choose another name"
        ) from None
    except (FileExistsError, NotADirectoryError):
        raise NotADirectoryError(
            f"{path} cannot be written, since a file has its folder's name: choose another name"
        ) from None
    except PermissionError:
        raise PermissionError(
            f"there is no permission to write in {name.parent}: choose another output than {path}"
        ) from None
    try:
        yield
        missing = []  # the job succeeded, so its folders stay
    finally:
        with suppress(OSError):  # Windows removes it on release
            name.unlink()
        lock.release()
        with suppress(OSError):  # only empty folders can be removed
            for folder in missing:
                folder.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
