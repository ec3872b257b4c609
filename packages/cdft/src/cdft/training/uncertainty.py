"""Teaching a trained functional how wrong it is, from its imbalances on the training fields."""

import numpy as np
import torch
from torch import Tensor

from cace_grid import correlate
from sim_data.training import Soap

from ..functionals.two_grid import TwoGridFunctional
from .balance import imbalances
from .batches import Batches
from .prepared import Batch, Example

_MOST_FIELDS, _VOXELS = 6000, 128  # fields, and the voxels drawn from each
_MOST_STEPS, _BATCH, _RATE, _DECAY = 1500, 48, 0.01, 0.1
_SCATTER = 0.05  # how much the scatter of the imbalance counts beside its mean
_NOISE, _IMPOSSIBLE = 0.004, 10.0  # in mu / T: a simulation's own error, and an overfull cavity's


def fit_uncertainty(functional: TwoGridFunctional, batches: Batches, seed: int) -> None:
    """Fit `TwoGridFunctional.error_head` to each field's error, by a Laplace likelihood.

    It reads one field for each step of the training, so that a short run stays short.
    """
    rng, count = np.random.default_rng(seed), min(functional.provenance["steps"], _MOST_FIELDS)
    examples = (batches[index] for index in rng.permutation(len(batches))[:count].tolist())
    rows = [_row(functional, each) for each in examples]
    inputs, errors = map(torch.stack, zip(*rows, strict=True))
    weights = list(functional.error_head.requires_grad_().parameters())
    optimiser, steps = Soap(weights, _DECAY), min(_MOST_STEPS, len(rows))
    for step in range(steps):
        drawn = torch.from_numpy(rng.integers(len(rows), size=_BATCH))
        local = functional.local_error(inputs[drawn].transpose(0, 1).flatten(1))
        expected = (local.view(_BATCH, -1).mean(1).square() + _NOISE**2).sqrt()
        loss = (errors[drawn] / expected + expected.log()).mean()
        gradients = torch.autograd.grad(loss, weights)
        scale = 1 / torch.nn.utils.get_total_norm(gradients).clamp(min=1)
        optimiser.step([scale * each for each in gradients], _RATE * (1 - step / steps))
    functional.error_head.requires_grad_(False)


@torch.no_grad()
def _row(functional: TwoGridFunctional, example: Example) -> tuple[Tensor, Tensor]:
    """The head's inputs at voxels drawn by their density, and the field's error in mu / T."""
    imbalance = imbalances(functional, [Batch.of([example])])[0][0]
    weight = example.weight / (example.weight.sum() + 1e-12)
    means = (weight * imbalance).sum((1, 2, 3, 4), keepdim=True)
    first, last = (imbalance - means)[[0, -1]]  # the product of two halves leaves out their noise
    scatter = (weight * first * last).sum().clamp(min=0)
    error = (means.mean() ** 2 * (not example.canonical) + _SCATTER**2 * scatter + 1e-6).sqrt()
    if example.susceptibility == 0:  # no chemical potential gives this density
        error = error.clamp(min=_IMPOSSIBLE)
    weighted = correlate(example.densities.mean(0), functional.spectra(example.grid)).flatten(-3)
    return functional.error_inputs(
        weighted, functional.tensor([example.temperature]), _VOXELS
    ), error
