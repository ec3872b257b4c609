"""The folder ``NAME.partial``, in which an unfinished job keeps its numbered pieces."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..storage.atomic import PRIVATE, PathLike, atomic_path, beside

_PIECE = re.compile(r"\d{8}(\.npz|\.rejected)?")
_MARKER = re.compile(r"[0-9a-f]{64}")  # an empty file, named by the job's fingerprint


@contextmanager
def partial_folder(output: PathLike, job: str) -> Iterator[Path]:
    """Claim and yield ``OUTPUT.partial`` for the job with the `fingerprint` ``job``.

    Use it inside `exclusive`, and name the pieces ``00000000``, ``00000001`` and so on. A folder
    that another job has pieces in, or that sim-data did not make, is refused. If the block
    succeeds, the pieces and the folder are removed, but no file that someone else put there. If
    it fails, the pieces stay for the next attempt. If ``output`` exists, nothing is claimed.
    """
    folder = beside(output, "partial")
    if not Path(output).exists():
        _claim(folder, job)
    try:
        yield folder
        if (folder / job).exists():
            discard_pieces(folder)
    finally:
        with suppress(OSError):  # a folder that holds a user's files stays
            if (folder / job).exists() and not pieces(folder):
                for file in [*folder.glob(f"{PRIVATE}*"), folder / job]:
                    file.unlink()
            if not folder.is_symlink():
                folder.rmdir()


def pieces(folder: Path) -> list[Path]:
    """The numbered pieces in a claimed ``folder``, in order."""
    return sorted(file for file in folder.iterdir() if _PIECE.fullmatch(file.name))


def discard_pieces(folder: Path) -> None:
    """Remove the pieces from a claimed ``folder``, when resuming the job would be pointless."""
    for file in reversed(pieces(folder)):
        file.unlink()


def _claim(folder: Path, job: str) -> None:
    if not os.path.lexists(folder):
        with atomic_path(folder) as draft:
            draft.mkdir()
            (draft / job).touch()
    if (folder / job).exists():
        return
    names = [file.name for file in folder.glob("*")]
    markers = [name for name in names if _MARKER.fullmatch(name)]
    if not folder.is_dir() or (names and not markers):
        raise FileExistsError(
            f"{folder} was not made by this program, which needs that name for unfinished work: "
            "move it away, or choose another output"
        )
    if pieces(folder):
        raise FileExistsError(
            f"{folder} holds an unfinished job with other input or settings: "
            "repeat that job to finish it, or choose another output"
        )
    if markers:
        (folder / markers[0]).rename(folder / job)
    (folder / job).touch()
