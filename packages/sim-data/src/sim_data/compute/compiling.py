"""Functions of a model, compiled ahead of time with dynamic shapes, and cached on disk.

Loading a build is quick, so a cached build is always used. Making one takes about a minute. Unless
the user asks for the build, a background process makes it while the main process runs eagerly.
"""

import hashlib
import io
import logging
import os
import pkgutil
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
import torch
from torch import Tensor, nn

from ..storage.atomic import atomic_path, exclusive
from .builds import is_intact, load_build, seal_build
from .devices import Function, agree

_ATEN = torch.ops.aten
_OLDEST_TORCH = "2.16"  # 2.11 builds code that writes past the end of an array


class Cache:
    """A package's builds. ``sources`` are the files and folders of the code that is compiled.

    For the package ``densnet``, DENSNET_CACHE moves the cache's folder, and DENSNET_COMPILE=0 keeps
    everything eager.
    """

    def __init__(self, package: str, sources: Iterable[Path]) -> None:
        self.package, self.sources = package, sources
        self._loaded: dict[Path, Function | None] = {}
        self._damaged: set[tuple[Path, int]] = set()
        self._builders: dict[Path, subprocess.Popen | None] = {}

    @property
    def automatic(self) -> bool:
        """Whether builds may be made and used although the user has not asked for them."""
        wanted = os.environ.get(f"{self.package.upper()}_COMPILE") != "0"
        return wanted and torch.__version__ >= _OLDEST_TORCH

    def path(self, model: nn.Module, *variant: Any) -> Path:
        """Where a build belongs: its name is a hash of everything that the code depends on.

        That includes the hardware, since the different nodes of a cluster share one home folder.
        """
        device = next(model.parameters()).device
        chip = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
        digest = hashlib.sha256(self._digest + repr((device, chip, variant)).encode())
        for tensor in (*model.parameters(), *model.buffers()):
            digest.update(tensor.numpy(force=True).tobytes())
        folder = os.environ.get(f"{self.package.upper()}_CACHE")
        return Path(folder or platformdirs.user_cache_dir(self.package), digest.hexdigest()[:32])

    def find(self, path: Path) -> Function | None:
        """The build, if there is one. A damaged build counts as missing, and so is made again."""
        if path not in self._loaded and os.access(path, os.R_OK) and self._is_intact(path):
            try:
                self._loaded[path] = load_build(path)
            except (RuntimeError, OSError, AttributeError) as error:
                self._loaded[path] = None
                self.give_up(f"{path} is unusable, so remove it ({_cause(error)})")
        return self._loaded.get(path)

    def build(
        self,
        path: Path,
        function: Function,
        example: Sequence[Tensor],
        axes: Sequence[Iterable[int]],
        one_thread: bool = False,
    ) -> Function:
        """Find the build or make it, with these ``axes`` of each argument dynamic; or raise.

        Code for ``one_thread`` is faster on it, since its sums need no atomic operations.
        """
        if torch.__version__ < _OLDEST_TORCH:
            raise RuntimeError(f"compiling needs torch {_OLDEST_TORCH} or later")
        if found := self.find(path):
            return found
        try:
            with exclusive(path, wait=True):
                if found := self.find(path):
                    return found
                with (
                    atomic_path(path, overwrite=True) as draft,
                    warnings.catch_warnings(action="ignore"),
                ):
                    self._compile(draft, function, tuple(example), axes, one_thread)
                    if not agree(load_build(draft)(*example), function(*example)):
                        raise RuntimeError("the compiled code gives another result")
                    seal_build(draft)
        except Exception as error:  # a missing or unsuitable compiler fails in many ways
            raise RuntimeError(f"could not build {path}: {_cause(error)}") from error
        self._loaded[path] = found = load_build(path)
        return found

    def build_aside(self, path: Path, save: Callable[[Path], None], *builder: str) -> None:
        """Start a background process that builds ``path``, unless one was already started.

        ``save`` writes what is to be compiled into a temporary folder. ``builder`` is the name
        ``module:function`` and further arguments, and the process calls that function on the
        folder. It runs on one core at the lowest priority, and ends when this process does.
        """
        if path in self._builders:
            return
        self._builders[path] = None
        try:
            save(folder := Path(tempfile.mkdtemp(), "model"))
            self._builders[path] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(folder), *builder],
                env=os.environ | {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        except OSError as error:
            self.give_up(error)

    def give_up(self, reason: object) -> None:
        """Log why the work continues without compiled code."""
        logging.getLogger(self.package).warning(
            "%s: going on without compiled code: %s", self.package, reason
        )

    def _is_intact(self, path: Path) -> bool:
        """Check a build's checksums. A damaged build is not read again until it is replaced."""
        try:
            version = path, path.stat().st_mtime_ns
        except OSError:  # another process is replacing it
            return False
        if version not in self._damaged and not is_intact(path):
            self._damaged.add(version)
        return version not in self._damaged

    @cached_property
    def _digest(self) -> bytes:
        cpuinfo = Path("/proc/cpuinfo")
        lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
        features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
        machine = sys.platform, platform.machine(), platform.libc_ver(), features, torch.__version__
        files = (file for each in self.sources for file in sorted(each.glob("*.py")) or [each])
        return hashlib.sha256(
            repr(machine).encode() + b"".join(map(Path.read_bytes, files))
        ).digest()

    def _compile(
        self,
        path: Path,
        function: Function,
        example: tuple[Tensor, ...],
        axes: Sequence[Iterable[int]],
        one_thread: bool,
    ) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch._inductor.cpp_builder import get_cpp_compiler
        from torch.fx.experimental.proxy_tensor import make_fx

        get_cpp_compiler()  # fail before the slow tracing
        logging.getLogger(self.package).warning("%s: compiling this model, once", self.package)
        shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes)
        with torch.no_grad():
            traced = make_fx(function, tracing_mode="symbolic", _allow_non_fake_inputs=True)(
                *example
            )
            # The export may choose other strides, on which a view that was traced would fail.
            for node in traced.graph.find_nodes(op="call_function", target=_ATEN.view.default):
                node.target = _ATEN.reshape.default
            traced.recompile()
            program = torch.export.export(traced, example, dynamic_shapes=shapes)
            options = {"cpp.threads": 1} if one_thread else {"cpp.dynamic_threads": True}
            archive = io.BytesIO()
            aoti_compile_and_package(program, package_path=archive, inductor_configs=options)
        zipfile.ZipFile(archive).extractall(path)  # once, so that no load has to unpack it


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _serve(folder: Path, name: str, *arguments: str) -> None:
    """The background process of `Cache.build_aside`. It exits when its parent's pipe closes."""

    def end_with_parent() -> None:
        os.read(0, 1)
        shutil.rmtree(folder.parent, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        pkgutil.resolve_name(name)(folder, *arguments)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), *sys.argv[2:])
