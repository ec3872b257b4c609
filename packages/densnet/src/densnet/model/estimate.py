"""A general model's estimate of its own error, which decides what it refuses.

The density network describes each atom by invariant features. The further these lie from those of
the training atoms of the same element, by the Mahalanobis distance d, the larger the error of the
atom's force. The estimate is a d^b, with a for each element and b fitted to held-out molecules.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from ase import units
from ase.data import chemical_symbols
from torch import Tensor

from ..nn.graph import Graph
from ..nn.network import Network
from .domain import Fault

KCAL = units.kcal / units.mol
# The highest expected force error of a frame, per A. An actual error is often half as large again.
LIMIT = 2.0 * KCAL
_ATOM_LIMIT = 4 * LIMIT  # for one atom, whose error a large molecule's mean would hide
_SHRINKAGE = 20  # atoms; an element with few of them borrows the others' covariance
_RIDGE = 1e-3  # of the mean variance
_PRIOR = 10.0  # atoms; an element with few held-out ones gets nearly the common factor a


@torch.no_grad()
def atom_features(network: Network, graph: Graph, positions: Tensor) -> np.ndarray:
    """The scalars, and the lengths of the vectors and tensors, that the density is made from."""
    parts = network.encode(graph, graph.vectors(positions))[0].split([1, 3, 5])
    lengths = [part.square().mean(dim=0).sqrt() for part in parts[1:]]
    return torch.cat([parts[0][0], *lengths], dim=1).double().numpy(force=True)


@dataclass(frozen=True, eq=False)
class ErrorEstimate:
    """Arrays over the model's elements. Errors are mean absolute ones of a force, in eV/A."""

    centres: np.ndarray
    whitening: np.ndarray
    factors: np.ndarray
    power: np.ndarray

    @classmethod
    def fit(
        cls,
        trained: tuple[np.ndarray, np.ndarray],
        held_out: tuple[np.ndarray, np.ndarray],
        errors: np.ndarray,
    ) -> Self:
        """Fit to atoms' (features, species), and to the ``errors`` of the held-out atoms."""
        features, species = trained
        groups = [features[species == each] for each in range(species.max() + 1)]
        centres = np.array([group.mean(axis=0) for group in groups])
        common = np.cov((features - centres[species]).T)
        ridge = _RIDGE * common.diagonal().mean() * np.eye(len(common))
        covariances = [
            ((group - centre).T @ (group - centre) + _SHRINKAGE * common)
            / (len(group) + _SHRINKAGE)
            for group, centre in zip(groups, centres, strict=True)
        ]
        whitening = np.linalg.inv(np.linalg.cholesky(covariances + ridge)) / len(common) ** 0.5
        distances = cls(centres, whitening, np.ones(len(groups)), np.ones(1))(*held_out)
        own = np.eye(len(groups))[held_out[1]]
        design = np.column_stack([own, np.ones(len(own)), np.log(distances)])
        design = np.vstack([design, _PRIOR**0.5 * np.eye(len(groups), len(groups) + 2)])
        targets = np.pad(np.log(errors + 1e-6), (0, len(groups)))
        *offsets, _, power = np.linalg.lstsq(design, targets)[0]
        power = max(power, 1.0)  # however well the held-out atoms did, a strange one is suspect
        shape = np.exp(offsets)[held_out[1]] * distances**power
        factors = np.exp(offsets) * (errors / shape).mean()
        return cls(centres, whitening.astype("f4"), factors, np.array([power]))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        prefix = "estimate."
        own = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        return cls(**own) if own else None

    def arrays(self) -> dict[str, Tensor]:
        return {f"estimate.{name}": torch.tensor(each) for name, each in vars(self).items()}

    def __call__(self, features: np.ndarray, species: np.ndarray) -> np.ndarray:
        """The expected error of each atom."""
        distances = np.empty(len(species))
        for each in np.unique(species):
            scaled = (features[species == each] - self.centres[each]) @ self.whitening[each].T
            distances[species == each] = np.linalg.norm(scaled, axis=1)
        return np.asarray(self.factors[species] * distances**self.power)


def unsure_frames(errors: np.ndarray, numbers: np.ndarray, frame: np.ndarray) -> dict[int, Fault]:
    """The frames whose atoms' expected ``errors`` are too large, or NaN."""
    means = np.bincount(frame, errors) / np.bincount(frame)
    faults = {}
    for index in np.unique(frame[~((means[frame] <= LIMIT) & (errors <= _ATOM_LIMIT))]).tolist():
        own = frame == index
        worst = int(np.nan_to_num(errors[own], nan=np.inf).argmax())
        faults[index] = Fault(
            "error",
            f"it expects a force error of {means[index] / KCAL:.1f} kcal/mol/A, and of "
            f"{errors[own][worst] / KCAL:.1f} at atom {worst} "
            f"({chemical_symbols[numbers[own][worst]]}), where its limits are {LIMIT / KCAL:g} and "
            f"{_ATOM_LIMIT / KCAL:g}",
        )
    return faults
