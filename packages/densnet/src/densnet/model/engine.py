"""Running a trained network: eagerly, or as one compiled graph of energy, forces and dipole.

One build serves all molecules and batches.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

import gto_basis
from sim_data.compute import Cache, Cores, Function

from ..nn.graph import Graph
from ..nn.network import Network

# Work is counted in calls on one small molecule.
_ATOMS_PER_CALL = {"cpu": 500}
_WORTH_BUILDING_ASIDE = 300
_WORTH_WAITING = 6500  # the time that compiled code then saves about equals that of the build

CORES = Cores(4)  # more would wait for Python
BATCH_ATOMS = {"cpu": 600}  # larger batches fall out of the cache
# Eager and compiled: the atoms that are worth a thread, and above which one molecule is worth all.
_ATOMS_PER_THREAD = {False: 100, True: 20}
_ONE_CORE_ATOMS = {False: 1000, True: 60}

_BASIS = Path(gto_basis.__file__).with_name("expansion.py")
_CACHE = Cache("densnet", [Path(__file__).parents[1] / "nn", _BASIS])


class Engine:
    """Calls a `Network`. Its two routes agree to rounding error. ``save`` writes its model."""

    def __init__(self, network: Network, save: Callable[[Path], None]) -> None:
        self.network, self.save = network, save
        self.frozen = True  # a build holds the weights, so none is used during training
        self._weights = list(network.parameters())
        self._named: tuple[list[tuple[int, int]], Path] | None = None
        self._calls, self._always = 0, False

    def choose(self, graph: Graph, calls: int | None = None) -> bool:
        """Whether to use compiled code. Only a job of very many ``calls`` waits for a build."""
        if self._always:
            return True
        if not (self.frozen and self.network.sizes.basis == "bonded" and _CACHE.automatic):
            return False
        atoms, device = len(graph.species), graph.species.device.type
        if (calls or 0) * (1 + atoms / _ATOMS_PER_CALL.get(device, 10**5)) >= _WORTH_WAITING:
            try:
                self._build()
            except RuntimeError as error:
                _CACHE.give_up(error)
        self._calls += calls is None
        found = _CACHE.find(self._path)
        if not found and self._calls > _WORTH_BUILDING_ASIDE:
            place = str(graph.species.device), str(self.network.dtype).removeprefix("torch.")
            _CACHE.build_aside(self._path, self.save, "densnet.model.shipped:compile_saved", *place)
        return found is not None

    def compile(self) -> None:
        """Use compiled code for every later call, or raise."""
        if self.network.sizes.basis != "bonded":
            raise RuntimeError("only the bonded basis is compiled")
        self._build()
        self._always = True

    def function(self) -> Function | None:
        """The compiled network, if there is one for the present weights."""
        return _CACHE.find(self._path)

    def __call__(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None
    ) -> Sequence[Tensor]:
        """What `Network.forward` returns; with ``dipoles``, three tensors."""
        atoms = len(positions)
        if not positions.is_cpu:
            return self._run(graph, positions, dipoles, compiled)
        threads = min(CORES.count, graph.molecules, 1 + atoms // _ATOMS_PER_THREAD[bool(compiled)])
        rounds = max(1, round(atoms / threads / BATCH_ATOMS["cpu"]))
        parts = graph.split(min(threads * rounds, graph.molecules))

        def run(part: tuple[Graph, slice]) -> Sequence[Tensor]:
            return self._run(part[0], positions[part[1]], dipoles, compiled)

        large = threads == 1 and atoms / graph.molecules > _ONE_CORE_ATOMS[bool(compiled)]
        results = list(map(run, parts)) if large else CORES.map(run, parts)
        return [torch.cat(pieces) for pieces in zip(*results, strict=True)]

    @torch.no_grad()
    def _run(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None
    ) -> Sequence[Tensor]:
        if not (dipoles or compiled):
            return self.network(graph, positions)
        # One build serves both cases: with just two bonds, its dipoles cost next to nothing.
        bonds = self.network.bonds(graph, positions) if dipoles else graph.species[:2] * 0
        # Compiled code assumes that no open size is 0 or 1.
        if compiled and min(len(bonds), graph.senders.shape[1]) > 1:
            return compiled(graph.species, graph.senders, graph.padding, positions, bonds)
        return self.network(graph, positions, bonds)

    @property
    def _path(self) -> Path:
        stamp = [(weight.data_ptr(), weight._version) for weight in self._weights]
        if self._named is None or self._named[0] != stamp:
            self._named = stamp, _CACHE.path(self.network, self.network.sizes)
        return self._named[1]

    def _build(self) -> None:
        def flat(
            species: Tensor, senders: Tensor, padding: Tensor, positions: Tensor, bonds: Tensor
        ) -> Sequence[Tensor]:
            graph = Graph(species, senders, species, padding, molecules=1, complete=False)
            return self.network(graph, positions, bonds)

        atoms, neighbours, bonds = 263, 11, 467  # primes, so that no two sizes are taken for one
        with torch.device(self._weights[0].device):
            index = torch.arange(atoms)
            example = (
                index % len(self.network.density.embedding),
                (index[:, None] + 1 + torch.arange(neighbours)) % atoms,
                torch.zeros(atoms, neighbours, 1, dtype=torch.float32),
                torch.stack([index.sin(), index.cos(), index], dim=1).double(),  # a helix
                5 * torch.arange(bonds),
            )
        _CACHE.build(self._path, flat, example, [[0], [0, 1], [0, 1], [0], [0]])
