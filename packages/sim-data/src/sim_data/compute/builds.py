"""Checking and loading a build: a folder of code that torch's AOTInductor has compiled.

This is the only file that loads a build through torch's private interfaces. Torch's public loader
spends 1.5 s on imports in every process, and its code holds the GIL, so threads cannot run it side
by side. The private route is taken only on the versions of torch that it was tested with.
"""

import ctypes
import json
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path

import torch
from torch import Tensor

from ..storage.results import content_digest
from .devices import Function

_TESTED_TORCH = ("2.16.",)  # the beginnings of the version strings
_CHECKSUMS = "checksums.json"
_CONCURRENT_CALLS = 16  # how many threads may run one build at the same time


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
    """The compiled function in an unpacked package. Its arguments must be contiguous tensors."""
    libraries = list(folder.rglob("*.so"))
    on_cpu = len(libraries) == 1 and not any(folder.rglob("*.cubin"))
    # On a GPU the code runs single-threaded, since a CUDA graph could not record a lock.
    if not torch.__version__.startswith(_TESTED_TORCH):
        from torch._inductor import aoti_load_package

        runners = _CONCURRENT_CALLS if on_cpu else 1
        return aoti_load_package(str(folder), run_single_threaded=not on_cpu, num_runners=runners)
    if on_cpu:
        return _load_through_c_interface(libraries[0])
    loader = torch._C._aoti.AOTIModelPackageLoader(str(folder), "model", True, 1, -1)
    return lambda *tensors: loader.run(list(tensors))


def _load_through_c_interface(library: Path) -> Function:
    """Load the library with ctypes, which releases the GIL during each call."""
    code, container, count = ctypes.CDLL(str(library)), c_void_p(), c_size_t()
    address_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )

    def call(name: str, *arguments: object) -> None:
        if getattr(code, f"AOTInductorModelContainer{name}")(*arguments):
            raise RuntimeError(f"the compiled code in {library.parent} failed")

    call("CreateWithDevice", byref(container), c_size_t(_CONCURRENT_CALLS), b"cpu", None)
    call("GetNumOutputs", container, byref(count))

    def run(*tensors: Tensor) -> Sequence[Tensor]:
        handles = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors))
        inputs = (c_void_p * len(handles))(*(address_of(each, None) for each in handles))
        outputs = (c_void_p * count.value)()
        call("Run", container, inputs, c_size_t(len(inputs)), outputs, count, None, None)
        results = [new_capsule(each, None, None) for each in outputs]
        return torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs(results)

    return run
