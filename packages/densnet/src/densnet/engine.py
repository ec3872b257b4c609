"""Running a trained network: eagerly at first, and as compiled code once that pays.

Energy, forces and dipole are traced into one graph and compiled ahead of time, with every size left
open. So one build serves all molecules and batches, and later processes just load it.
"""

import hashlib
import logging
import os
import platform
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import platformdirs
import torch
from torch import Tensor

import gto_basis
import sim_data
from sim_data.cores import Cores

from .graph import Graph
from .nn.network import Network

# Work is counted in calls on one small molecule. A step is taken when the time that it saves
# about equals what it costs.
_ATOMS_PER_CALL = 500
_WORTH_LOADING = 400
_WORTH_BUILDING = 6500
_OLDEST_TORCH = "2.16"  # 2.11 builds code for this graph that writes past the end of an array

CORES = Cores(torch.get_num_threads, torch.set_num_threads, 4)  # more would wait for Python
_ATOMS_PER_THREAD = 100
_ONE_CORE_ATOMS = {False: 1000, True: 60}  # eager and compiled; above, torch's threads pay

Compiled = Callable[..., Sequence[Tensor]]
_log = logging.getLogger("densnet")


class Engine:
    """Calls a frozen `Network`. Its two routes agree to rounding error."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._compiled: Compiled | None = None
        self._failed = False
        self._work = 0.0
        self._always = False

    def choose(self, atoms: int, calls: int | None = None) -> bool:
        """Whether to use compiled code, which is loaded or built now if so.

        ``calls`` is the length of a job that is known in advance. Without it, one more call is
        added to a running count, so that a long loop of predictions also gets fast.
        """
        work = 1 + atoms / _ATOMS_PER_CALL
        self._work += work
        work = self._work if calls is None else work * calls
        if self._always:
            return True
        if work < _WORTH_LOADING or self._failed or self._obstacle():
            return False
        if self._compiled is None and (work >= _WORTH_BUILDING or self._path.exists()):
            try:
                self._load()
            except RuntimeError as error:
                self._failed = True
                _log.warning("densnet: going on without compiled code: %s", error)
        return self._compiled is not None

    def compile(self) -> None:
        """Use compiled code for every later call, or raise."""
        self._load()
        self._always = True

    def _obstacle(self) -> str | None:
        if self.network.sphere.to_grid.device.type != "cpu":
            return "only models on the CPU are compiled"
        return None if self.network.sizes.basis == "bonded" else "only the bonded basis is compiled"

    def _load(self) -> None:
        """Load the compiled network, building it first if it is not in the cache."""
        if obstacle := self._obstacle():
            raise RuntimeError(obstacle)
        if torch.__version__ < _OLDEST_TORCH:
            raise RuntimeError(f"compiling needs torch {_OLDEST_TORCH} or later")
        from torch._inductor import aoti_load_package

        try:
            with warnings.catch_warnings(action="ignore"):  # torch's notes on its own internals
                if not self._path.exists():
                    with sim_data.atomic_path(self._path, overwrite=True) as draft:
                        self._build(draft)
                self._compiled = aoti_load_package(str(self._path))
        except Exception as error:  # a missing or unsuitable compiler fails in many ways
            cause = str(error).strip().partition("\n")[0]
            raise RuntimeError(f"could not build or load {self._path}: {cause}") from error

    def __call__(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: bool
    ) -> Sequence[Tensor]:
        """What `Network.forward` returns; with ``dipoles``, three tensors."""
        atoms, threads = len(positions), CORES.count
        # Compiled code holds the interpreter, and is fused enough to gain from torch's own threads.
        count = 1 if compiled else min(threads, graph.molecules, 1 + atoms // _ATOMS_PER_THREAD)
        if positions.device.type != "cpu" or atoms / count > _ONE_CORE_ATOMS[compiled]:
            return self._run(graph, positions, dipoles, compiled)
        results = CORES.map(
            lambda part: self._run(part[0], positions[part[1]], dipoles, compiled),
            graph.split(count),
        )
        return [torch.cat(pieces) for pieces in zip(*results, strict=True)]

    @torch.no_grad()
    def _run(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: bool
    ) -> Sequence[Tensor]:
        if not (dipoles or compiled):
            return self.network(graph, positions)
        # One build serves both cases: with just two bonds, its dipoles cost next to nothing.
        bonds = self.network.density.bonds(graph, positions) if dipoles else graph.kinds[:2] * 0
        # Compiled code assumes that no open size is 0 or 1.
        if compiled and self._compiled and min(len(bonds), graph.senders.shape[1]) > 1:
            return self._compiled(graph.kinds, graph.senders, graph.padding, positions, bonds)
        return self.network(graph, positions, bonds)

    @cached_property
    def _path(self) -> Path:
        """Named for all that the code depends on, since nodes of a cluster share one home."""
        cpuinfo = Path("/proc/cpuinfo")
        lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
        features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
        machine = (platform.platform(), features, torch.__version__, self.network.sizes)
        digest = hashlib.sha256(repr(machine).encode())
        here, basis = Path(__file__), Path(gto_basis.__file__)
        sources = here, here.with_name("graph.py"), basis.with_name("expansion.py")
        for source in (*sources, *sorted(here.with_name("nn").glob("*.py"))):
            digest.update(source.read_bytes())
        for tensor in (*self.network.parameters(), *self.network.buffers()):
            digest.update(tensor.numpy(force=True).tobytes())
        folder = os.environ.get("DENSNET_CACHE") or platformdirs.user_cache_dir("densnet")
        return Path(folder, f"{digest.hexdigest()[:32]}.pt2")

    def _build(self, path: Path) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch._inductor.cpp_builder import get_cpp_compiler
        from torch.fx.experimental.proxy_tensor import make_fx

        get_cpp_compiler()  # fail before the slow tracing
        _log.warning("densnet: compiling this model, once; it takes a minute or two")

        def flat(
            kinds: Tensor, senders: Tensor, padding: Tensor, positions: Tensor, bonds: Tensor
        ) -> Sequence[Tensor]:
            graph = Graph(kinds, senders, kinds, padding, molecules=1, complete=False)
            return self.network(graph, positions, bonds)

        atoms, neighbours, bonds = 263, 11, 467  # primes, so that no two sizes are taken for one
        with torch.device("cpu"):
            example = (
                torch.zeros(atoms, dtype=torch.long),
                torch.zeros(atoms, neighbours, dtype=torch.long),
                torch.ones(atoms, neighbours, 1, dtype=torch.float32),
                torch.zeros(atoms, 3, dtype=torch.float64),
                torch.zeros(bonds, dtype=torch.long),
            )
        one, two = (dict.fromkeys(range(n), torch.export.Dim.DYNAMIC) for n in (1, 2))
        with torch.no_grad():
            traced = make_fx(flat, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*example)
            program = torch.export.export(traced, example, dynamic_shapes=(one, two, two, one, one))
            options = {"cpp.dynamic_threads": True}
            aoti_compile_and_package(program, package_path=str(path), inductor_configs=options)
