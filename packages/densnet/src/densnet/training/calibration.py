"""What is fitted to a network by least squares: the energy offsets and the error estimate."""

import numpy as np

from ..model.estimate import ErrorEstimate, atom_features
from ..model.trained import Model
from .labels import Labels
from .start import batches_of


def fit_offsets(model: Model, labels: Labels) -> None:
    """Set the constant for each element that best closes the gap to the labels' energies."""
    found = model.predict([item.atoms for item in labels.items])
    counts = [(item.atoms.numbers[:, None] == model.elements).sum(axis=0) for item in labels.items]
    gaps = [item.energy - each.energy for item, each in zip(labels.items, found, strict=True)]
    model.offsets = model.offsets + model.offsets.new_tensor(
        np.linalg.lstsq(np.array(counts), gaps, rcond=1e-9)[0]
    )


def fit_estimate(model: Model, labels: Labels, held_out: Labels) -> None:
    """Give a general model its estimate of its own error."""

    def atoms_of(some: Labels) -> tuple[np.ndarray, np.ndarray]:
        batches = list(batches_of(model, some))
        features = [atom_features(model.network, *batch) for batch in batches]
        species = [graph.species.numpy(force=True) for graph, _ in batches]
        return np.concatenate(features), np.concatenate(species)

    found = model.predict([item.atoms for item in held_out.items])
    misses = [each.forces - item.forces for each, item in zip(found, held_out.items, strict=True)]
    errors = abs(np.concatenate(misses)).mean(axis=1)
    model.estimate = ErrorEstimate.fit(atoms_of(labels), atoms_of(held_out), errors)
