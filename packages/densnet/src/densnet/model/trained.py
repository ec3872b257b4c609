"""A trained model: the networks and everything else that a prediction needs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, overload

import ase
import numpy as np
import torch
from ase.data import chemical_symbols
from torch import Tensor

import gto_basis
import sim_data
from sim_data.compute import Device, Function, to_device
from sim_data.storage import PathLike

from ..nn.architecture import Architecture
from ..nn.graph import Graph
from ..nn.network import Network
from .coverage import Coverage, FormulaCoverage
from .domain import Domain, ExtrapolationError, Fault
from .engine import Engine, batch_atoms
from .estimate import ErrorEstimate, atom_features, unsure_frames
from .prediction import Prediction
from .radicals import open_shells
from .surroundings import Surroundings, survey

_FORMAT = ("densnet", 2)
_MOST_ATOMS = 20_000  # in one molecule
_EXAMPLE_STEPS = 250  # of the optimisation that finds the example's minimum
_LISTED_FORMULAS = 3
_NEXT_STEPS = {
    "bonding": "Check the geometry; for a new molecule, use `densnet learn`",
    "molecule": "Train a model for it with `densnet learn`",
    "contact": "Give one molecule at a time, or train on such pairs",
    "geometry": "Check the geometry, or train on such frames with `densnet train`",
    "error": "Check the geometry, or train a model for this molecule with `densnet learn`",
}


@dataclass(eq=False, repr=False)
class Model:
    """Predicts the electron density, and from it the energy, forces and dipole.

    Get one from `densnet.load` or `densnet.train`.

    Attributes:
        free_atoms: the spherical densities that the learned correction is added to.
        offsets: each element's constant contribution to the energy, in eV.
        card: the level of theory, training data, errors and an example geometry.
        extrapolate: whether to predict geometries outside the ``domain``.
        name: the shipped name or the path that it was loaded by. Every output records this.
        estimate: a general model's estimate of its error, which it has in place of a ``domain``.
    """

    network: Network
    free_atoms: Mapping[int, gto_basis.FreeAtom]
    offsets: Tensor
    domain: Domain
    card: dict[str, Any] = field(default_factory=dict)
    extrapolate: bool = False
    name: str = "unnamed"
    estimate: ErrorEstimate | None = None

    def __post_init__(self) -> None:
        self.engine = Engine(self.network)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """Leave the engine out when the model is sent to an executor's workers."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def elements(self) -> list[int]:
        """The atomic numbers that the model was trained on."""
        return sorted(self.free_atoms)

    @property
    def device(self) -> torch.device:
        return self.network.density.embedding.device

    @property
    def cutoff(self) -> float:
        return self.network.sizes.cutoff

    def compile(self) -> Self:
        """Use compiled code from now on. The code is built first, unless the cache has it."""
        self.engine.compile()
        return self

    def example(self) -> ase.Atoms:
        """The molecule that the model was mainly trained on, at a minimum of its energy.

        A model that is too poorly trained to have a minimum near its lowest training frame logs a
        warning, and gives that frame.
        """
        atoms = ase.Atoms(**self.card["example"])
        if "minimum" not in self.card:
            self.card["minimum"] = self._minimum()
        if self.card["minimum"]:
            atoms.positions = self.card["minimum"]
        else:
            logging.getLogger("densnet").warning(
                "densnet: the model %s has no minimum near its training data, so its example is a "
                "training frame. Train it for longer",
                self.name,
            )
        return atoms

    @overload
    def predict(self, atoms: ase.Atoms) -> Prediction: ...
    @overload
    def predict(self, atoms: Sequence[ase.Atoms]) -> list[Prediction]: ...
    def predict(self, atoms: ase.Atoms | Sequence[ase.Atoms]) -> Prediction | list[Prediction]:
        """The prediction for one molecule, or a list of them for a list."""
        if isinstance(atoms, ase.Atoms):
            return self.predict([atoms])[0]
        molecules = list(atoms)
        if len(molecules) == 1:
            names = ["the molecule"]
        else:
            names = [f"frame {index}" for index in range(len(molecules))]
        predictions = []
        for part, graph, positions, errors in self._checked_batches(molecules, names):
            compiled = self.engine.compiled_for(graph)
            outputs = [
                each.numpy(force=True) for each in self.compute(graph, positions, True, compiled)
            ]
            if not all(np.isfinite(each).all() for each in outputs):
                raise ExtrapolationError(
                    f"the model {self.name} gives NaN here: check the geometry"
                )
            energies, forces, dipoles = outputs
            ends = np.cumsum([len(molecule) for molecule in molecules[part]])
            for molecule, energy, end, dipole in zip(
                molecules[part], energies, ends, dipoles, strict=True
            ):
                geometry = molecule.numbers.copy(), molecule.positions.copy()
                own = slice(end - len(molecule), end)
                results = float(energy), forces[own], dipole
                known = None if errors is None else errors[own]
                predictions.append(Prediction(*results, *geometry, self, known))
        return predictions

    def check(self, molecules: Sequence[ase.Atoms], names: Sequence[str]) -> None:
        """Raise any error that `predict` would for these ``molecules``, using their ``names``."""
        for _ in self._checked_batches(molecules, names):
            pass

    def _checked_batches(
        self, molecules: Sequence[ase.Atoms], names: Sequence[str]
    ) -> Iterator[tuple[slice, Graph, Tensor, np.ndarray | None]]:
        """Each batch, with its atoms' `expected_errors` unless the model extrapolates."""
        for molecule, name in zip(molecules, names, strict=True):
            sim_data.check_molecule(molecule, name)
            if len(molecule) > _MOST_ATOMS:
                raise ValueError(
                    f"{name} is past the limit of {_MOST_ATOMS:,} atoms: use a part of it"
                )
        for part in self.batches(molecules):
            graph, positions = self.batch(molecules[part])
            errors = None if self.extrapolate else self.expected_errors(graph, positions)
            for index, fault in self.faults(graph, positions, errors).items():
                raise self.refusal(names[part][index], fault)
            yield part, graph, positions, errors

    def batch(self, molecules: Sequence[ase.Atoms], skin: float = 0.0) -> tuple[Graph, Tensor]:
        """The neighbour list of ``molecules``, and their positions [atoms, 3] on the device."""
        species = [self._species(molecule.numbers) for molecule in molecules]
        positions = [molecule.positions for molecule in molecules]
        graph = Graph.build(species, positions, self.cutoff + skin, self.device)
        return graph, to_device(np.concatenate(positions), self.device, torch.float64)

    @torch.no_grad()
    def compute(
        self, graph: Graph, positions: Tensor, dipoles: bool, compiled: Function | None = None
    ) -> list[Tensor]:
        """Energies, forces and optionally dipoles of a `batch`, on the device and unchecked."""
        energies, forces, *rest = self.engine(graph, positions.contiguous(), dipoles, compiled)
        totals = graph.sum(energies + self.offsets[graph.species])
        if not dipoles:
            return [totals, forces]
        (atomic_dipoles,) = rest
        return [totals, forces, graph.sum(atomic_dipoles)]

    def survey(self, graph: Graph, positions: Tensor) -> Surroundings:
        return survey(self._numbers(graph), graph, positions, self.cutoff)

    def expected_errors(self, graph: Graph, positions: Tensor) -> np.ndarray:
        """The mean absolute error that each atom's force should have, in eV/A; NaN if unknown."""
        if self.estimate is None:
            return np.full(len(positions), np.nan)
        features = atom_features(self.network, graph, positions)
        return self.estimate(features, graph.species.numpy(force=True))

    def faults(
        self, graph: Graph, positions: Tensor, errors: np.ndarray | None = None
    ) -> dict[int, Fault]:
        """Each molecule of a `batch` that is unlike the training data, by index, and why."""
        if self.extrapolate:
            return {}
        found = self.survey(graph, positions)
        if self.estimate is None:
            return self.domain.faults(found)
        errors = self.expected_errors(graph, positions) if errors is None else errors
        return unsure_frames(errors, found.numbers, found.frame) | open_shells(found)

    def fault(self, graph: Graph, positions: Tensor) -> tuple[int, str] | None:
        """The first molecule of a `batch` that is unlike the training data, and why; or None."""
        faults = self.faults(graph, positions).items()
        return next(((index, fault.description) for index, fault in faults), None)

    def refusal(self, subject: str, fault: Fault) -> ExtrapolationError:
        return ExtrapolationError(
            f"the model {self._described} cannot treat {subject}: {fault.description}. "
            f"{_NEXT_STEPS[fault.kind]}"
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as a folder of safetensors and JSON."""
        if "minimum" not in self.card:  # stored, so that `example` costs nothing after loading
            self.card["minimum"] = self._minimum()
        domain, coverage = self.domain, self.domain.coverage
        settings = {
            "architecture": asdict(self.network.sizes),
            "free_atoms": {number: asdict(atom) for number, atom in self.free_atoms.items()},
            "offsets": self.offsets.tolist(),
            "domain": {"types": domain.types, "limits": domain.limits},
            "coverage": asdict(coverage) if isinstance(coverage, Coverage) else None,
            "card": self.card,
        }
        arrays = self.network.arrays() | (self.estimate.arrays() if self.estimate else {})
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
        sizes = Architecture(**settings["architecture"])
        network = Network.from_arrays(sorted(free_atoms), sizes, arrays).to(device, dtype)
        offsets, card = to_device(settings["offsets"], device, torch.float64), settings["card"]
        stored = settings.get("coverage")
        estimate = ErrorEstimate.from_arrays(arrays)
        coverage = Coverage(**stored) if stored else None if estimate else FormulaCoverage(card)
        domain = Domain(**settings["domain"], coverage=coverage)
        return cls(network, free_atoms, offsets, domain, card, estimate=estimate)

    def __repr__(self) -> str:
        return f"<densnet.Model {self._described} on {self.device}>"

    @property
    def _described(self) -> str:
        formulas = list(self.card["formulas"])
        listed = ", ".join(formulas) if len(formulas) <= _LISTED_FORMULAS else None
        return f"{self.name} ({listed or f'{len(formulas)} formulas'})"

    def _minimum(self) -> list[list[float]] | None:
        from ..properties.harmonic import relax

        strict, frame = replace(self, extrapolate=False), ase.Atoms(**self.card["example"])
        try:
            positions = relax(strict, frame, steps=_EXAMPLE_STEPS).positions
        except (RuntimeError, ValueError):
            return None
        return list(positions.round(7).tolist())

    def _numbers(self, graph: Graph) -> np.ndarray:
        return np.take(self.elements, graph.species.numpy(force=True))

    def _species(self, numbers: np.ndarray) -> np.ndarray:
        if unseen := sorted(set(numbers.tolist()) - set(self.elements)):
            names = [
                ", ".join(chemical_symbols[n] for n in each) for each in (unseen, self.elements)
            ]
            raise ExtrapolationError(
                f"the model {self.name} never saw the element {names[0]}, only {names[1]}. "
                f"{_NEXT_STEPS['molecule']}"
            )
        return np.searchsorted(self.elements, numbers)

    def batches(self, molecules: Sequence[ase.Atoms]) -> Iterator[slice]:
        """Slices of ``molecules`` that each make an efficient `batch` on this device."""
        limit = batch_atoms(self.device)
        start = atoms = 0
        for end, molecule in enumerate(molecules, 1):
            atoms += len(molecule)
            if atoms >= limit or end == len(molecules):
                yield slice(start, end)
                start, atoms = end, 0
