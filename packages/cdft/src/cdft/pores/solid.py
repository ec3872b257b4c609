"""A rigid solid's Lennard-Jones potential for a gas, on a periodic lattice of points."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import ase
import numpy as np
from scipy import fft

from .gases import Gas
from .parameters import check_parameters
from .parameters import read_parameters as read_parameters

Parameters = Mapping[str, tuple[float, float]]
# Between these distances, in sigma, an atom's potential switches from the fine to the coarse grid.
_NEAR = 1.0, 1.85


@dataclass(frozen=True)
class Solid:
    """``atoms`` in a rectangular cell, with each element's sigma (A) and epsilon (K).

    These mix with the parameters of a gas by the Lorentz-Berthelot rules. The potential is
    truncated and shifted at ``cutoff`` A, and is summed over all periodic images.
    """

    atoms: ase.Atoms
    parameters: Parameters
    cutoff: float = 12.0

    def __post_init__(self) -> None:
        if not 6 <= self.cutoff <= 30:
            raise ValueError(f"the cutoff must be from 6 to 30 A, got {self.cutoff}")
        elements = sorted(self.atoms.symbols.species())
        if missing := [element for element in elements if element not in self.parameters]:
            raise ValueError(
                f"the structure holds {', '.join(missing)}, for which no sigma and epsilon are "
                "given: add them to the atoms' parameters"
            )
        for element in elements:
            sigma, epsilon = self.parameters[element]
            check_parameters(element, sigma, epsilon, f"{sigma} and {epsilon}")

    def potential(self, gas: Gas, shape: Sequence[int]) -> np.ndarray:
        """The potential in K, at the voxel centres of a grid whose ``shape`` has even sizes.

        The contribution of distant atoms is smooth, so it is summed on every second point and
        Fourier-interpolated.
        """
        origin = self.atoms.cell.lengths() / shape / 2
        near, far = np.zeros(shape, np.float32), np.zeros(np.floor_divide(shape, 2), np.float32)
        for element in sorted(self.atoms.symbols.species()):
            own, strength = self.parameters[element]
            sigma, epsilon = (own + gas.sigma) / 2, math.sqrt(strength * gas.epsilon)
            centres = self.atoms.positions[self.atoms.symbols == element] - origin
            inner, outer = (edge * sigma for edge in _NEAR)
            for lattice, radius in ((near, min(outer, self.cutoff)), (far, self.cutoff)):
                part = _switched_potential(
                    sigma, epsilon, self.cutoff, inner, outer, lattice is near
                )
                self._add(lattice, centres, radius, part)
        for axis, size in enumerate(shape):
            spectrum = fft.rfft(far, axis=axis)
            # The Nyquist component is split between the positive and negative frequency.
            spectrum.swapaxes(0, axis)[-1] /= 2 - far.shape[axis] % 2
            far = 2 * fft.irfft(spectrum, size, axis=axis)
        return near + far

    def _add(self, lattice: np.ndarray, centres: np.ndarray, radius: float, part: Callable) -> None:
        sides = self.atoms.cell.lengths()
        for centre in centres:
            spans = []
            for x, side, count in zip(centre, sides, lattice.shape, strict=True):
                step = side / count
                first, last = math.ceil((x - radius) / step), math.floor((x + radius) / step) + 1
                spans.append((first, np.square(np.arange(first, last) * step - x, dtype="f")))
            (_, dx), (_, dy), (_, dz) = spans
            block = part(dx[:, None, None] + (dy[:, None] + dz))
            _add_wrapped(lattice, block, [first for first, _ in spans])


def _switched_potential(
    sigma: float, epsilon: float, cutoff: float, inner: float, outer: float, near: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """The near or the far part of one atom's potential, as a function of the squared distance."""
    last = (sigma / cutoff) ** 6

    def of_squares(squares: np.ndarray) -> np.ndarray:
        inverse = sigma**2 / squares.clip((0.4 * sigma if near else inner) ** 2, cutoff**2)
        sixth = inverse * inverse * inverse
        x = ((outer**2 - squares) / (outer**2 - inner**2)).clip(0, 1)
        share = x * x * x * (10 + x * (6 * x - 15))
        return (
            (sixth - last) * (sixth + (last - 1)) * (share if near else 1 - share) * (4 * epsilon)
        )

    return of_squares


def _add_wrapped(lattice: np.ndarray, block: np.ndarray, starts: Sequence[int]) -> None:
    """Add a ``block`` that begins at ``starts``, and may wrap around the lattice many times."""
    if not starts:
        lattice += block
        return
    axis, place = len(starts) - 1, starts[-1]
    target, source = lattice.swapaxes(0, axis), block.swapaxes(0, axis)
    while len(source):
        piece = target[place % len(target) :][: len(source)]
        taken, source, place = source[: len(piece)], source[len(piece) :], 0
        _add_wrapped(piece.swapaxes(0, axis), taken.swapaxes(0, axis), starts[:-1])
