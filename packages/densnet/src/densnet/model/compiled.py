"""A network's energies, forces and dipoles as one compiled function.

One build serves all molecules and batch sizes. It contains the weights, and needs nothing of a
model except its `Network`. Only the `Engine` uses this module.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

import gto_basis
import sim_data
from sim_data.compute import Cache, Function

from ..nn.architecture import Architecture
from ..nn.graph import Graph
from ..nn.network import Network

_FORMAT = ("densnet-network", 1)  # of the temporary copy that a background process compiles
_SOURCES = [Path(__file__).parents[1] / "nn", Path(gto_basis.__file__).with_name("expansion.py")]
_CACHE = Cache("densnet", _SOURCES)


class CompiledNetwork:
    """Finds or makes the build for a network's current weights."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._weights = list(network.parameters())
        self._cached_path: tuple[list[tuple[int, int]], Path] | None = None

    @property
    def automatic(self) -> bool:
        """Whether compiled code may be used although the user has not asked for it."""
        return self.network.sizes.basis == "bonded" and _CACHE.automatic

    def find(self) -> Function | None:
        """The build, if the cache has one."""
        return _CACHE.find(self._path)

    def build(self) -> None:
        """Make the build unless the cache has it. Raise `RuntimeError` if that fails."""
        if self.network.sizes.basis != "bonded":
            raise RuntimeError("only the bonded basis is compiled")

        def forward(
            species: Tensor, senders: Tensor, padding: Tensor, positions: Tensor, bonds: Tensor
        ) -> Sequence[Tensor]:
            # The network never reads `Graph.molecule`, so any tensor can stand in for it.
            graph = Graph(species, senders, species, padding, molecules=1, complete=False)
            return self.network(graph, positions, bonds)

        dynamic_axes = [[0], [0, 1], [0, 1], [0], [0]]
        _CACHE.build(self._path, forward, self._example_arguments(), dynamic_axes)

    def try_to_build(self) -> None:
        """Like `build`, but a failure is only logged, since eager code gives the same results."""
        try:
            self.build()
        except RuntimeError as error:
            _CACHE.give_up(error)

    def build_in_background(self) -> None:
        """Start a process that compiles a copy of the network, unless one was already started."""
        device, dtype = self._weights[0].device, str(self.network.dtype).removeprefix("torch.")
        builder = f"{__name__}:{_build_copy.__name__}"
        _CACHE.build_aside(self._path, self._write_copy, builder, str(device), dtype)

    def _write_copy(self, folder: Path) -> None:
        settings = {"elements": self.network.elements, "architecture": asdict(self.network.sizes)}
        sim_data.write_model(folder, *_FORMAT, settings, self.network.arrays())

    @property
    def _path(self) -> Path:
        """The build's place in the cache. The weights are hashed again only if they changed."""
        versions = [(weight.data_ptr(), weight._version) for weight in self._weights]
        if self._cached_path is None or self._cached_path[0] != versions:
            self._cached_path = versions, _CACHE.path(self.network, self.network.sizes)
        return self._cached_path[1]

    def _example_arguments(self) -> tuple[Tensor, ...]:
        # The sizes are distinct primes, so that the tracer takes no two of them to be related.
        atoms, neighbours, bonds = 263, 11, 467
        with torch.device(self._weights[0].device):
            index = torch.arange(atoms)
            return (
                index % len(self.network.elements),
                (index[:, None] + 1 + torch.arange(neighbours)) % atoms,
                torch.zeros(atoms, neighbours, 1, dtype=torch.float32),
                torch.stack([index.sin(), index.cos(), index], dim=1).double(),  # a helix
                5 * torch.arange(bonds),
            )


def _build_copy(folder: Path, device: str, dtype: str) -> None:
    """The task of the background process: compile the network that was written to ``folder``."""
    settings, arrays = sim_data.read_model(folder, *_FORMAT)
    sizes = Architecture(**settings["architecture"])
    network = Network.from_arrays(settings["elements"], sizes, arrays)
    CompiledNetwork(network.to(device, getattr(torch, dtype))).build()


def run_build(build: Function, graph: Graph, positions: Tensor, bonds: Tensor) -> Sequence[Tensor]:
    """Call a build with the arguments of `Network.forward`."""
    return build(graph.species, graph.senders, graph.padding, positions, bonds)
