"""Averaging a field over the symmetries of its potential, which removes noise and adds no bias."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .potentials import Potential


class Operation(NamedTuple):
    """Permute the axes, mirror some through the box's centre, then shift some by half a side."""

    order: tuple[int, ...]
    mirrored: tuple[bool, ...]
    shifted: tuple[bool, ...]

    def apply(self, field: np.ndarray) -> np.ndarray:
        image = np.flip(field.transpose(self.order), tuple(np.flatnonzero(self.mirrored)))
        return np.roll(image, np.array(field.shape) // 2 * self.shifted, (0, 1, 2))


def find_symmetries(
    potentials: Sequence[Potential], shape: tuple[int, int, int]
) -> list[Operation]:
    """The operations that map both the grid and each potential onto themselves."""
    lengths, counts = np.array(potentials[0].lengths)[:, None], np.array(shape)
    points = np.random.default_rng(0).random((3, 4096)) * lengths
    energies = [potential(*points) for potential in potentials]
    flags = list(itertools.product((False, True), repeat=3))
    found = []
    for order, mirrored, shifted in itertools.product(
        itertools.permutations(range(3)), flags, flags
    ):
        axes = list(order)
        fits = (counts[axes] == counts).all() and (lengths[axes] == lengths).all()
        if not fits or (counts[list(shifted)] % 2).any():
            continue
        images = np.where(np.c_[list(mirrored)], -1, 1) * points[axes]
        images += np.c_[list(shifted)] * lengths / 2
        # A first test on a few points rejects most candidates cheaply.
        if all(
            np.allclose(potential(*images[:, :n]), energy[:n], 1e-7, 1e-7)
            for n in (16, None)
            for potential, energy in zip(potentials, energies, strict=True)
        ):
            found.append(Operation(order, mirrored, shifted))
    return found


def symmetrise(field: np.ndarray, operations: list[Operation]) -> np.ndarray:
    return sum((op.apply(field) for op in operations), np.zeros(field.shape)) / len(operations)
