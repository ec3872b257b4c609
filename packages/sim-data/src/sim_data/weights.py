"""Models and training checkpoints on disk: safetensors and JSON, so reading runs no code."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from .atomic import PathLike, atomic_path


def write_model(
    path: PathLike,
    kind: str,
    version: int,
    settings: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> None:
    """Write the folder ``path`` with ``model.json`` and ``weights.safetensors``."""
    if overwrite and Path(path).exists() and not Path(path, "model.json").exists():
        raise FileExistsError(f"{path} is not a model, so it will not be replaced by one")
    blob = safetensors.numpy.save({name: _to_numpy(array) for name, array in arrays.items()})
    settings = json.loads(json.dumps(settings))
    header = {"format": kind, "format_version": version, "sha256": _digest(settings, blob)}
    with atomic_path(path, overwrite=overwrite) as draft:
        draft.mkdir()
        (draft / "weights.safetensors").write_bytes(blob)
        text = json.dumps({**header, "settings": settings}, indent=1)
        (draft / "model.json").write_text(text + "\n", encoding="utf-8")


def read_model(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays of a model folder, checked against its checksum."""
    folder = Path(path).parent if Path(path).is_file() else Path(path)
    try:
        header = json.loads((folder / "model.json").read_bytes())
        blob = (folder / "weights.safetensors").read_bytes()
        found, newer = header["format"], header["format_version"] > version
        intact = header["sha256"] == _digest(header["settings"], blob)
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise ValueError(f"{path} is damaged or not a model: it has no {missing}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: model.json is unreadable ({error})") from None
    if found != kind:
        raise ValueError(f"{path} is a {found} model, not a {kind} model")
    if newer:
        raise ValueError(f"{path} has format {header['format_version']}: upgrade {kind} to read it")
    if not intact:
        raise ValueError(f"{path} is damaged: its files do not match their checksum")
    return header["settings"], safetensors.numpy.load(blob)


def write_checkpoint(path: PathLike, state: Any) -> None:
    """Replace ``path`` by ``state``: nested dicts and lists of arrays, tensors and JSON values."""
    arrays: dict[str, np.ndarray] = {}

    def pack(node: Any) -> Any:
        if isinstance(node, Mapping):  # as pairs, since optimisers use integer keys
            return {"dict": [[key, pack(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return [pack(value) for value in node]
        if hasattr(node, "shape"):
            name = str(len(arrays))
            arrays[name] = _to_numpy(node)
            return {"array": name}
        return node

    tree = json.dumps(pack(state))
    with atomic_path(path, overwrite=True) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, metadata={"tree": tree}))


def read_checkpoint(path: PathLike, convert: Callable[[np.ndarray], Any] = np.asarray) -> Any:
    """What `write_checkpoint` stored, each array passed through ``convert``."""

    def unpack(node: Any) -> Any:
        if isinstance(node, list):
            return [unpack(value) for value in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return convert(file.get_tensor(node["array"]))
        return {key: unpack(value) for key, value in node["dict"]}

    try:
        with safetensors.safe_open(path, "numpy") as file:
            return unpack(json.loads(file.metadata()["tree"]))
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"checkpoint {path} is damaged ({error}): remove it to restart") from None


def _to_numpy(array: Any) -> np.ndarray:
    return np.asarray(array.numpy(force=True) if hasattr(array, "detach") else array, order="C")


def _digest(settings: Mapping[str, Any], blob: bytes) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode() + blob).hexdigest()
