"""The state of an unfinished job, as safetensors and JSON, so that reading it runs no code."""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..storage.arrays import to_numpy
from ..storage.atomic import PathLike, atomic_path

_SOONEST, _LATEST = 2.0, 30.0  # seconds between checkpoints


class Pace:
    """Says when a checkpoint is due: after a tenth of the time so far, but within 2 to 30 s."""

    def __init__(self) -> None:
        self._start = self._last = time.monotonic()

    def due(self) -> bool:
        now = time.monotonic()
        if due := now - self._last >= min(max((now - self._start) / 10, _SOONEST), _LATEST):
            self._last = now
        return due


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
            arrays[name] = to_numpy(node)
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
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise ValueError(
            f"{path} is damaged or is not a checkpoint: move it away, or choose another output"
        ) from None


def resume(
    path: Path, job: str, convert: Callable[[np.ndarray], Any] = np.asarray
) -> dict[str, Any]:
    """The checkpoint at ``path``, which must be of this ``job``. It is empty if there is none."""
    if not os.path.lexists(path):
        return {}
    state = read_checkpoint(path, convert) if path.is_file() else None
    if not isinstance(state, dict) or "job" not in state:
        raise FileExistsError(
            f"{path} is in the way of this job's checkpoint: move it away, or choose another output"
        )
    if state["job"] != job:
        raise FileExistsError(
            f"{path} is from an unfinished run with other data or settings: "
            "repeat that run to finish it, or choose another output"
        )
    return state


def discard_checkpoint(path: Path, job: str) -> None:
    """Remove ``path`` if it is a checkpoint of this ``job``. Any other file there stays."""
    with suppress(FileExistsError, FileNotFoundError, ValueError):
        if resume(path, job):
            path.unlink()
