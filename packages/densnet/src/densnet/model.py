"""A trained model: the networks and everything else that a prediction needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self, overload

import ase
import numpy as np
import torch
from ase.data import chemical_symbols
from torch import Tensor

import gto_basis
import sim_data
from sim_data.atomic import PathLike
from sim_data.tensors.devices import Device, Function, upload

from .domain import Domain, ExtrapolationError, Surroundings, survey
from .engine import BATCH_ATOMS, Engine
from .graph import Graph
from .nn.architecture import Architecture
from .nn.network import Network
from .prediction import Prediction

_FORMAT = ("densnet", 1)
_ACCELERATOR_BATCH_ATOMS = 50_000
_MOST_ATOMS = 20_000  # in one molecule


@dataclass(eq=False, repr=False)
class Model:
    """Predicts the electron density, and from it the energy, forces and dipole.

    Get one from `densnet.load` or `densnet.train`.

    Attributes:
        free_atoms: the spherical densities that the learned correction is added to.
        offsets: each element's constant share of the energy, in eV.
        card: the level of theory, training data, errors and an example geometry.
        extrapolate: whether to answer for geometries outside the ``domain``.
    """

    network: Network
    free_atoms: Mapping[int, gto_basis.FreeAtom]
    offsets: Tensor
    domain: Domain
    card: dict[str, Any] = field(default_factory=dict)
    extrapolate: bool = False

    def __post_init__(self) -> None:
        self.engine = Engine(self.network, self.save)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """A model travels to an executor's workers without its engine."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def elements(self) -> list[int]:
        """The atomic numbers that it knows."""
        return sorted(self.free_atoms)

    @property
    def device(self) -> torch.device:
        return self.network.density.embedding.device

    @property
    def cutoff(self) -> float:
        return self.network.sizes.cutoff

    def compile(self) -> Self:
        """Use compiled code from now on, which is built now unless it is in the cache."""
        self.engine.compile()
        return self

    def example(self) -> ase.Atoms:
        """The molecule that the model was mainly trained on, in its lowest-energy frame."""
        return ase.Atoms(**self.card["example"])

    @overload
    def predict(self, atoms: ase.Atoms) -> Prediction: ...
    @overload
    def predict(self, atoms: Sequence[ase.Atoms]) -> list[Prediction]: ...
    def predict(self, atoms: ase.Atoms | Sequence[ase.Atoms]) -> Prediction | list[Prediction]:
        """The prediction for one molecule, or a list of them for a list."""
        if isinstance(atoms, ase.Atoms):
            return self.predict([atoms])[0]
        molecules = list(atoms)
        names = ["the molecule"] if len(molecules) == 1 else []
        names = names or [f"molecule {index}" for index in range(len(molecules))]
        for molecule, name in zip(molecules, names, strict=True):
            sim_data.check_molecule(molecule, name)
            if len(molecule) > _MOST_ATOMS:
                raise ValueError(f"{name} is past the limit of {_MOST_ATOMS:,} atoms")
        predictions = []
        for part in self.batches(molecules):
            graph, positions = self.batch(molecules[part])
            if fault := self.fault(graph, positions):
                raise ExtrapolationError(
                    f"in {names[part][fault[0]]}, {fault[1]}, so this model (trained on "
                    f"{', '.join(self.card['formulas'])}) would give a wrong answer. Check the "
                    "geometry, or label such structures with `sim-data label` and run `densnet "
                    "train`; `densnet.load(..., extrapolate=True)` turns this check off"
                )
            compiled = self.engine.function() if self.engine.choose(graph) else None
            outputs = [
                each.numpy(force=True) for each in self.compute(graph, positions, True, compiled)
            ]
            if not all(np.isfinite(each).all() for each in outputs):
                raise ExtrapolationError("the model's output is not finite for this geometry")
            energies, forces, dipoles = outputs
            ends = np.cumsum([len(molecule) for molecule in molecules[part]])
            for molecule, energy, end, dipole in zip(
                molecules[part], energies, ends, dipoles, strict=True
            ):
                geometry = molecule.numbers.copy(), molecule.positions.copy()
                own = forces[end - len(molecule) : end]
                predictions.append(Prediction(float(energy), own, dipole, *geometry, self))
        return predictions

    def batch(self, molecules: Sequence[ase.Atoms], skin: float = 0.0) -> tuple[Graph, Tensor]:
        """The neighbour table of ``molecules``, and their positions [atoms, 3] on the device."""
        kinds = [self._kinds(molecule.numbers) for molecule in molecules]
        positions = [molecule.positions for molecule in molecules]
        graph = Graph.build(kinds, positions, self.cutoff + skin, self.device)
        return graph, upload(np.concatenate(positions), self.device, torch.float64)

    @torch.no_grad()
    def compute(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None = None
    ) -> list[Tensor]:
        """Energies, forces and, if wanted, dipoles of a `batch`: on the device, with no checks."""
        energies, forces, *shares = self.engine(graph, positions.contiguous(), dipoles, compiled)
        totals = graph.sum(energies + self.offsets[graph.kinds])
        return [totals, forces, *map(graph.sum, shares[:dipoles])]

    def survey(self, graph: Graph, positions: Tensor) -> Surroundings:
        kinds, senders, vectors = (
            each.numpy(force=True)
            for each in (graph.kinds, graph.senders, graph.vectors(positions))
        )
        return survey(np.array(self.elements)[kinds], senders, vectors, self.cutoff)

    def fault(self, graph: Graph, positions: Tensor) -> tuple[int, str] | None:
        """A molecule of a `batch` that is unlike the training data, and in what; or None."""
        if self.extrapolate or not (found := self.domain.fault(self.survey(graph, positions))):
            return None
        atom, symbol, why = found
        molecule = int(graph.molecule[atom])
        return molecule, f"atom {atom - int((graph.molecule < molecule).sum())} ({symbol}) {why}"

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as a folder of safetensors and JSON."""
        settings = {
            "architecture": asdict(self.network.sizes),
            "free_atoms": {number: asdict(atom) for number, atom in self.free_atoms.items()},
            "offsets": self.offsets.tolist(),
            "domain": asdict(self.domain),
            "card": self.card,
        }
        arrays = self.network.state_dict() | self.network.sphere.tables
        sim_data.write_model(path, *_FORMAT, settings, arrays, overwrite=overwrite)

    @classmethod
    def read(cls, path: PathLike, device: Device, dtype: torch.dtype) -> Self:
        settings, arrays = sim_data.read_model(path, *_FORMAT)
        try:
            return cls._from_stored(settings, arrays, device, dtype)
        except (KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged: its settings do not fit ({error})") from None

    @classmethod
    def _from_stored(
        cls,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        device: Device,
        dtype: torch.dtype,
    ) -> Self:
        free_atoms = {
            int(number): gto_basis.FreeAtom([gto_basis.Shell(**shell) for shell in atom["shells"]])
            for number, atom in settings["free_atoms"].items()
        }
        state = {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}
        with torch.device("cpu"), torch.random.fork_rng([]):  # leave the caller's seed alone
            network = Network(sorted(free_atoms), Architecture(**settings["architecture"]), state)
        network.load_state_dict({name: state[name] for name in network.state_dict()})
        network.to(device, dtype).requires_grad_(False)
        offsets, domain = (
            upload(settings["offsets"], device, torch.float64),
            Domain(**settings["domain"]),
        )
        return cls(network, free_atoms, offsets, domain, settings["card"])

    def __repr__(self) -> str:
        return f"<densnet.Model of {', '.join(self.card['formulas'])} on {self.device}>"

    def _kinds(self, numbers: np.ndarray) -> np.ndarray:
        if unseen := sorted(set(numbers.tolist()) - set(self.elements)):
            names = [
                ", ".join(chemical_symbols[n] for n in each) for each in (unseen, self.elements)
            ]
            raise ExtrapolationError(
                f"the model never saw the element {names[0]}: it was trained on {names[1]}"
            )
        return np.searchsorted(self.elements, numbers)

    def batches(self, molecules: Sequence[ase.Atoms]) -> Iterator[slice]:
        """Runs of ``molecules`` that suit one `batch` on this device."""
        limit = BATCH_ATOMS.get(self.device.type, _ACCELERATOR_BATCH_ATOMS)
        start = atoms = 0
        for end, molecule in enumerate(molecules, 1):
            atoms += len(molecule)
            if atoms >= limit or end == len(molecules):
                yield slice(start, end)
                start, atoms = end, 0
