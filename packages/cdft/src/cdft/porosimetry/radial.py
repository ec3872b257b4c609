"""The functional in one dimension: across a slit, or along the radius of a cylinder.

As on two grids, the density is rho = exp(u - V / T) with a smooth level u. Here u is a series of
cosines or of Bessel functions J0(k r), up to the highest wavenumber of the functional's kernels.
Each term is a sum of plane waves of one wavenumber, so its weighted densities are known exactly.
"""

import math

import numpy as np
import torch
from scipy import special

from ..functionals.base import Functional
from .walls import Pore

_MARGIN = 2.0  # of empty space behind the surface atoms, which with them covers the kernels' range
_SPACING, _FINE_SPACING = 0.2, 0.04  # of the points of the energy density, and of the density
_ORDERS = 4  # a kernel of degree 3 or less varies around the axis as cos(m angle), with m below 4


class RadialGrid:
    """The modes of one ``pore``, which are orthonormal, and two quadratures over it.

    Attributes:
        waves: The wavenumber of each mode.
        modes: The value of each mode at the fine points, as (fine points, modes).
        weighting: Each mode's weighted densities, as (points, rows, modes).
        rows: Which of the functional's weighted densities those are. Symmetry cancels the others.
    """

    def __init__(self, fluid: Functional, pore: Pore, temperature: float) -> None:
        assert fluid.band
        self.pore, self.length = pore, pore.radius + _MARGIN
        count = int(fluid.band * self.length / math.pi) + 1
        if pore.dimensions == 1:
            waves = math.pi * np.arange(count) / self.length
            norms = np.sqrt(self.length * (1 + (waves == 0)))
        else:
            waves = np.append(0, special.jn_zeros(1, count - 1)) / self.length
            norms = math.sqrt(math.pi) * self.length * special.j0(waves * self.length)
        points, self.weights = self._quadrature(_SPACING)
        fine, fine_weights = self._quadrature(_FINE_SPACING)
        external = pore.potential(fine) / temperature
        reached = external < max(external.min(), 0) + 40
        self.fine, self.fine_weights = fine[reached], fine_weights[reached]
        self.external = external[reached]
        shape = np.cos if pore.dimensions == 1 else special.j0
        self.modes = shape(np.outer(self.fine, waves)) / norms
        self.waves = waves
        self.constant = norms[0] * (waves == 0)  # the coefficients of u = 1
        weighting = self._weighted_modes(fluid, points, waves) / norms
        self.row_count = len(weighting)
        self.rows = np.flatnonzero(abs(weighting).max((1, 2)) > 1e-9)
        self.weighting = np.ascontiguousarray(weighting[self.rows].transpose(1, 0, 2))

    def _quadrature(self, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights that are exact for wavenumbers up to 2 pi / spacing."""
        count = math.ceil(self.length / spacing)
        if self.pore.dimensions == 1:
            step = self.length / count
            return step * (np.arange(count) + 0.5), np.full(count, 2 * step)
        zeros, band = special.jn_zeros(0, count), special.jn_zeros(1, count)[-1] / self.length
        return zeros / band, 4 * math.pi / (band * special.j1(zeros)) ** 2

    def _weighted_modes(self, fluid: Functional, r: np.ndarray, waves: np.ndarray) -> np.ndarray:
        """The weighted densities (rows, points, modes) along the x axis."""
        turns = 2 if self.pore.dimensions == 1 else 2 * _ORDERS
        angles = 2 * math.pi * np.arange(turns) / turns
        directions = np.stack([np.cos(angles), np.sin(angles), 0 * angles])
        with torch.no_grad():
            vectors = fluid.tensor(directions[:, :, None] * waves)
            spectra = fluid.spectra_at(vectors, _SPACING)[0].numpy(force=True)
        phases = np.outer(r, waves)
        if self.pore.dimensions == 1:
            return (spectra[:, :1] * np.exp(1j * phases)).real
        # The mean of cos(m angle) exp(i k r cos(angle)) over all angles is i^m J_m(k r).
        m = np.arange(_ORDERS)[:, None]
        series = (2 - (m == 0)) * 1j**m * np.cos(m * angles) / turns
        amplitudes = np.einsum("ma,rak->rmk", series, spectra).real
        return np.einsum("rmk,mpk->rpk", amplitudes, special.jv(m[..., None], phases))
