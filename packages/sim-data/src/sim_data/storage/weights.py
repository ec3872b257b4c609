"""Models on disk: safetensors and JSON, so reading runs no code."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .arrays import to_numpy
from .atomic import PathLike, atomic_path

_MOST_BYTES = 2**28
_FILES = "model.json", "weights.safetensors"


def models_in(folder: Path) -> list[str]:
    """The names of the models that a package ships in ``folder``."""
    return sorted(file.parent.name for file in folder.glob("*/model.json"))


def find_model(name: PathLike, shipped: Path) -> Path:
    """The folder of a model in ``shipped``, or at a path, which may be the output of `learn`."""
    if isinstance(name, str) and name.lower() in models_in(shipped):
        return shipped / name.lower()
    if not Path(name).exists():
        names = ", ".join(models_in(shipped))
        raise FileNotFoundError(f"{name} is neither a path nor a shipped model ({names})")
    return Path(name, "model") if Path(name, "model").is_dir() else Path(name)


def write_model(
    path: PathLike,
    kind: str,
    version: int,
    settings: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> None:
    """Write the folder ``path`` with ``model.json`` and ``weights.safetensors``.

    ``overwrite`` replaces the two files of a model that is there. Other files in its folder stay.
    """
    folder = Path(path)
    if overwrite and folder.exists() and not _holds_model(folder):
        raise FileExistsError(f"{path} is not a model, so it is not replaced: choose another name")
    blob = safetensors.numpy.save({name: to_numpy(array) for name, array in arrays.items()})
    settings = json.loads(json.dumps(settings))
    header = {"format": kind, "format_version": version, "sha256": _digest(settings, blob)}
    text = json.dumps({**header, "settings": settings}, indent=1) + "\n"
    contents = dict(zip(_FILES, (text.encode(), blob), strict=True))
    if overwrite and any(file.name not in _FILES for file in folder.glob("*")):
        with ExitStack() as stack:  # both files are whole before either is replaced
            for name, content in contents.items():
                stack.enter_context(atomic_path(folder / name, overwrite=True)).write_bytes(content)
        return
    with atomic_path(path, overwrite=overwrite) as draft:
        draft.mkdir()
        for name, content in contents.items():
            (draft / name).write_bytes(content)


def read_model(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays of a model folder, checked against its checksum."""
    folder = Path(path).parent if Path(path).is_file() else Path(path)
    if sum(file.stat().st_size for name in _FILES for file in folder.glob(name)) > _MOST_BYTES:
        raise ValueError(f"{path} is past the limit of {_MOST_BYTES >> 20} MB for a model")
    try:
        text, blob = ((folder / name).read_bytes() for name in _FILES)
        header = json.loads(text)
        found, newer = header["format"], header["format_version"] > version
        intact = header["sha256"] == _digest(header["settings"], blob)
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise ValueError(f"{path} is damaged or not a model: it has no {missing}") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: model.json is unreadable ({error})") from None
    if found != kind:
        raise ValueError(f"{path} is a {found} model, not a {kind} model")
    if newer:
        raise ValueError(f"{path} has format {header['format_version']}: upgrade {kind} to read it")
    if not intact:
        raise ValueError(f"{path} is damaged: its files do not match their checksum")
    return header["settings"], safetensors.numpy.load(blob)


def _holds_model(folder: Path) -> bool:
    """Whether ``folder`` holds one of our models. Other programs also write a ``model.json``."""
    with suppress(OSError, ValueError, TypeError):
        header = json.loads((folder / "model.json").read_bytes())
        return {"format", "format_version", "sha256"} <= set(header)
    return False


def _digest(settings: Mapping[str, Any], blob: bytes) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode() + blob).hexdigest()
