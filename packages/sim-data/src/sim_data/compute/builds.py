"""Loading what AOTInductor has built, without the two seconds of imports of its own loader."""

import ctypes
import json
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path

import torch
from torch import Tensor

from ..storage.results import content_digest
from .devices import Function

_CHECKSUMS = "checksums.json"
_AT_ONCE = 16  # calls, from as many threads
_address = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def seal_build(folder: Path) -> None:
    """Record the checksums of a finished build's files."""
    digests = {path.name: content_digest(path) for path in folder.iterdir()}
    (folder / _CHECKSUMS).write_text(json.dumps(digests), encoding="utf-8")


def is_intact(folder: Path) -> bool:
    """Whether a build matches its checksums. Loading a truncated library kills the process."""
    try:
        digests = json.loads((folder / _CHECKSUMS).read_bytes())
        names = {path.name for path in folder.iterdir()} - {_CHECKSUMS}
        return bool(digests == {name: content_digest(folder / name) for name in names})
    except (OSError, ValueError):
        return False


def load_build(folder: Path) -> Function:
    """The function in an unpacked package. Its arguments must be contiguous."""
    libraries = list(folder.rglob("*.so"))
    if len(libraries) == 1 and not any(folder.rglob("*.cubin")):
        return _on_cpu(libraries[0])
    # A runner that is told it has one thread takes no lock, which a CUDA graph could not record.
    loader = torch._C._aoti.AOTIModelPackageLoader(str(folder), "model", True, 1, -1)
    return lambda *tensors: loader.run(list(tensors))


def _on_cpu(library: Path) -> Function:
    """Through its C interface: torch's runner holds the interpreter, and so stops other threads."""
    code, container, count = ctypes.CDLL(str(library)), c_void_p(), c_size_t()

    def call(name: str, *arguments: object) -> None:
        if getattr(code, f"AOTInductorModelContainer{name}")(*arguments):
            raise RuntimeError(f"the compiled code in {library.parent} failed")

    call("CreateWithDevice", byref(container), c_size_t(_AT_ONCE), b"cpu", None)
    call("GetNumOutputs", container, byref(count))

    def run(*tensors: Tensor) -> Sequence[Tensor]:
        handles = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors))
        inputs = (c_void_p * len(handles))(*(_address(each, None) for each in handles))
        outputs = (c_void_p * count.value)()
        call("Run", container, inputs, c_size_t(len(inputs)), outputs, count, None, None)
        results = [_capsule(each, None, None) for each in outputs]
        return torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs(results)

    return run
