"""Writing that leaves either the whole result or nothing."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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


def is_finished(path: Path) -> bool:
    """Whether a long job has written ``path`` and tidied up. If not, it has work left."""
    traces = (Path(f"{path}.{ending}") for ending in ("partial", "checkpoint", "lock"))
    return path.exists() and not any(map(Path.exists, traces))


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes ``path`` if the block succeeds.

    A second writer at the same time is refused. What a killed one left is cleared away.
    """
    target = Path(os.path.abspath(path))  # noqa: PTH100  (resolve would follow a link)
    draft, old = (target.with_name(f".{role}-{target.name}") for role in ("draft", "old"))
    with _locked(draft.with_name(f"{draft.name}.lock"), path):
        _remove(draft, old)
        refuse_existing(path, overwrite)
        try:
            yield draft
            _flush(draft)
            refuse_existing(path, overwrite)
            if draft.is_dir() and target.is_dir():  # a rename cannot replace a full folder
                target.rename(old)
            draft.replace(target)
        except BaseException as error:
            if old.exists() and not target.exists():
                old.rename(target)
            if isinstance(error, OSError) and error.errno and not error.filename:
                error.filename = str(path)  # a full disk does not say which
            raise
        finally:
            _remove(draft, old)


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Be the only job that works towards ``path``. The claim ends with the process."""
    with _locked(Path(f"{os.path.abspath(path)}.lock"), path):  # noqa: PTH100
        yield


@contextmanager
def _locked(name: Path, path: PathLike) -> Iterator[None]:
    name.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(name, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"another running job is writing {path}") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            name.unlink()
        lock.release()


def _flush(draft: Path) -> None:
    """Without this, a node that loses power can keep the new name but not the contents."""
    for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())


def _remove(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
