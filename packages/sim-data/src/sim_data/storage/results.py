"""A folder of results. A record lists the files written there, and only those are replaced."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .atomic import PRIVATE, PathLike, atomic_path, flush, scratch_path


def check_results(
    folder: PathLike, names: Iterable[str] = (), *, overwrite: bool = False, kind: str = "results"
) -> None:
    """Raise if `write_results` would refuse these ``names``. Call it before the long work."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} already exists and is not a folder: choose another name")
    if not overwrite and any(not each.name.startswith(PRIVATE) for each in folder.glob("*")):
        raise FileExistsError(f"{folder} already exists: choose another name, or remove it")
    record = _read_record(folder, kind)
    for name in names:
        known = record.get(name, [])
        if os.path.lexists(folder / name) and content_digest(folder / name) not in known:
            cause = "was edited after this program wrote it"
            cause = cause if name in record else "is not a result that this command recorded"
            raise FileExistsError(
                f"{folder / name} {cause}, so it is not replaced: "
                "move it away, or choose another folder"
            )


@contextmanager
def write_results(
    folder: PathLike, *, overwrite: bool = False, kind: str = "results"
) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files and folders then move into ``folder``.

    Their names and checksums are recorded in a hidden file there. Without ``overwrite``,
    ``folder`` must be new or empty. With it, the results on record are removed, so that none is
    left from an earlier run, and all else stays. If a new result needs the name of a file that is
    not on record, or that was edited, this raises and changes nothing. Each ``kind`` of job has its
    own record, and so never removes the results of another kind.
    """
    folder = Path(folder)
    check_results(folder, overwrite=overwrite)
    if not folder.exists():
        with atomic_path(folder) as draft:
            draft.mkdir()
            yield draft
            _write_record(draft, kind, _digests(draft))
        return
    with scratch_path(folder / "results") as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir(parents=True)
        old.mkdir()
        yield new
        flush(new)
        _replace_results(folder, new, old, overwrite, kind)


def content_digest(path: Path) -> str:
    """A checksum of a file, or of all the names and files in a folder. Links are not followed."""
    if path.is_symlink():
        return _json_digest(["link", str(path.readlink())])
    if path.is_dir():
        return _json_digest(_digests(path))
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace_results(folder: Path, new: Path, old: Path, overwrite: bool, kind: str) -> None:
    """Swap the results. Old and new are both on record meanwhile, in case the job is killed."""
    earlier, fresh = _read_record(folder, kind), _digests(new)
    present = {name: content_digest(folder / name) for name in {*earlier, *fresh}}
    changed = [name for name in fresh if [present[name]] != fresh[name]]
    check_results(folder, changed, overwrite=overwrite, kind=kind)
    stale = [name for name in earlier if name in changed or name not in fresh]
    if changed or stale:
        _write_record(folder, kind, {n: earlier.get(n, []) + fresh.get(n, []) for n in present})
    for name in stale:
        if present[name] in earlier[name]:
            (folder / name).rename(old / name)
    for name in changed:
        (new / name).rename(folder / name)
    if changed or earlier != fresh:
        _write_record(folder, kind, fresh)


def _json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _digests(folder: Path) -> dict[str, list[str]]:
    return {path.name: [content_digest(path)] for path in folder.iterdir()}


def _record_file(folder: Path, kind: str) -> Path:
    """The JSON file that maps each result's name to the digests of what was written under it."""
    return folder / f"{PRIVATE}{kind}.json"


def _read_record(folder: Path, kind: str) -> dict[str, list[str]]:
    """Read the record. A damaged one counts as empty, and names outside ``folder`` are ignored."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(_record_file(folder, kind).read_bytes())
        return {
            each.name: list(record[each.name]) for each in folder.iterdir() if each.name in record
        }
    return {}


def _write_record(folder: Path, kind: str, record: dict[str, list[str]]) -> None:
    with atomic_path(_record_file(folder, kind), overwrite=True) as draft:
        draft.write_text(json.dumps(record, indent=1, sort_keys=True), encoding="utf-8")
