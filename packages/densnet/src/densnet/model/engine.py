"""The wrapper that makes a network fast: it chooses eager or compiled code, and uses threads.

The networks in `densnet.nn` are plain torch modules, which know about neither.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from sim_data.compute import Cores, Function

from ..nn.graph import Graph
from ..nn.network import Network
from .compiled import CompiledNetwork, run_build

# Work is counted in calls on one small molecule. This many more atoms cost as much as another call.
_ATOMS_PER_CALL = {"cpu": 500}
_ACCELERATOR_ATOMS_PER_CALL = 100_000
_CALLS_BEFORE_BACKGROUND_BUILD = 300
_CALLS_THAT_REPAY_A_BUILD = 6500  # compiled code then saves about as much time as the build takes

_CORES = Cores(4)  # more threads would contend for the GIL
_BATCH_ATOMS = {"cpu": 600}  # larger batches do not fit in the processor's cache
_ACCELERATOR_BATCH_ATOMS = 50_000
_POINTS_PER_THREAD = 20_000
_ATOMS_PER_THREAD = {"eager": 100, "compiled": 20}  # fewer atoms do not repay another thread
# Above this size, a single molecule gains from letting torch split each operation over the cores.
_LARGE_MOLECULE_ATOMS = {"eager": 1000, "compiled": 60}


class Engine:
    """Runs a `Network`. Eager and compiled code agree to within rounding error."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.training = False  # a build contains the weights, so none is used while they change
        self._compiled = CompiledNetwork(network)
        self._calls, self._always_compiled = 0, False

    def compile(self) -> None:
        """Use compiled code for every later call. Raise if it cannot be built."""
        self._compiled.build()
        self._always_compiled = True

    def compiled_for(self, graph: Graph, calls: int | None = None) -> Function | None:
        """The compiled code to use on this ``graph``, or None if the network should run eagerly.

        A job that announces enough ``calls`` to repay a build waits for one. A single call never
        waits, but many single calls start a build in the background.
        """
        if self._always_compiled:
            return self._compiled.find()
        if self.training or not self._compiled.automatic:
            return None
        if calls is None:
            self._calls += 1
        else:
            atoms = _ATOMS_PER_CALL.get(graph.species.device.type, _ACCELERATOR_ATOMS_PER_CALL)
            if calls * (1 + len(graph.species) / atoms) >= _CALLS_THAT_REPAY_A_BUILD:
                self._compiled.try_to_build()
        build = self._compiled.find()
        if build is None and self._calls > _CALLS_BEFORE_BACKGROUND_BUILD:
            self._compiled.build_in_background()
        return build

    def __call__(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None
    ) -> Sequence[Tensor]:
        """Each atom's energy and force and, with ``dipoles``, its contribution to the dipole."""
        if not positions.is_cpu:
            return self._run(graph, positions, dipoles, compiled)
        atoms, mode = len(positions), "compiled" if compiled else "eager"
        threads = min(_CORES.count, graph.molecules, 1 + atoms // _ATOMS_PER_THREAD[mode])
        parts_per_thread = max(1, round(atoms / threads / _BATCH_ATOMS["cpu"]))
        parts = graph.split(min(threads * parts_per_thread, graph.molecules))

        def run(part: tuple[Graph, slice]) -> Sequence[Tensor]:
            subgraph, rows = part
            return self._run(subgraph, positions[rows], dipoles, compiled)

        large = threads == 1 and atoms / graph.molecules > _LARGE_MOLECULE_ATOMS[mode]
        results = list(map(run, parts)) if large else _CORES.map(run, parts)
        return [torch.cat(pieces) for pieces in zip(*results, strict=True)]

    @torch.no_grad()
    def _run(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None
    ) -> Sequence[Tensor]:
        if not (dipoles or compiled):
            return self.network(graph, positions)
        # A build always computes dipoles. If they are not wanted, two dummy bonds make them cheap.
        bonds = self.network.bonds(graph, positions) if dipoles else graph.species[:2] * 0
        # Compiled code assumes that no dynamic size is 0 or 1.
        if compiled and min(len(bonds), graph.senders.shape[1]) > 1:
            outputs = run_build(compiled, graph, positions, bonds)
        else:
            outputs = self.network(graph, positions, bonds)
        energies, forces, _ = outputs
        return outputs if dipoles else (energies, forces)


def batch_atoms(device: torch.device) -> int:
    """How many atoms make an efficient batch on this ``device``."""
    return _BATCH_ATOMS.get(device.type, _ACCELERATOR_BATCH_ATOMS)


def map_points(
    function: Callable[[np.ndarray], Tensor], points: np.ndarray, device: torch.device
) -> Tensor:
    """Evaluate ``function`` at ``points`` [n, 3]. On the CPU, each core takes some of them."""
    if device.type != "cpu" or points.shape[1:] != (3,):  # the function refuses a wrong shape
        return function(points)
    threads = min(_CORES.count, 1 + len(points) // _POINTS_PER_THREAD)
    return torch.cat(_CORES.map(function, np.array_split(points, threads)))
